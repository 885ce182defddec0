"""The type of function through which a format reads the other files that a recipe refers to."""

from collections.abc import Callable

# A file's text by the path that the recipe gives, if it is at hand.
Referred = Callable[[str], str | None]


def nothing(path: str) -> None:
    """Find no file, for a recipe that came alone."""
