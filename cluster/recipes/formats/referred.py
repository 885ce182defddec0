"""Defines the callback with which a format's reader opens other files that a recipe names."""

from collections.abc import Callable

# A file's text by the path that the recipe gives, if it is at hand.
Referred = Callable[[str], str | None]


def nothing(path: str) -> None:
    """Find no file, for a recipe that came alone."""
