"""Pure: all that a validation judged, as one file, and that file judged again."""
