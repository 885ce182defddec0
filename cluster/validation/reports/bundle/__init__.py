"""Bundles: files that hold all the raw facts of a validation, so that it can be judged again."""
