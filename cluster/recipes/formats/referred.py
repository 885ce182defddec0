"""How a format reaches the files that a recipe refers to."""

from collections.abc import Callable

Referred = Callable[
    [str], str | None
]  # a file's text by the path that the recipe gives, if it is at hand


def nothing(path: str) -> None:
    """For a recipe that came alone."""
