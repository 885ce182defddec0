"""Packs all that a validation judged into one file, and judges such a file again."""
