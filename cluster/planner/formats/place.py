"""`Place`: a value in a cluster file with its line, so that every error can name the line."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from cluster.document import Document, plain_key
from cluster.results import Problem

T = TypeVar("T")

CORRECT_IT = "Correct the file. The manual's page on the planner describes its format."
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def unreadable(cause: str, line: int | None = None, fix: str = "") -> Problem:
    summary = f"Line {line} of the cluster file: {cause}." if line else f"The cluster file {cause}."
    return Problem("import.format", _UNSTORABLE.sub("\ufffd", summary), fix or CORRECT_IT)


@dataclass(frozen=True)
class Place:
    document: Document
    path: tuple[object, ...]
    value: object

    @property
    def is_empty(self) -> bool:
        return self.value is None or self.value == ""

    @property
    def label(self) -> str:
        return f"`{next((step for step in reversed(self.path) if isinstance(step, str)), '')[:60]}`"

    def fault(self, cause: str, fix: str = "") -> Problem:
        return unreadable(cause, self.document.line_of(*self.path) or 1, fix)

    def entries(self) -> dict[str, "Place"]:
        """Return a mapping's values, by their keys as written."""
        if self.is_empty:
            return {}
        if not isinstance(self.value, dict):
            raise self.fault(f"{self.label} must be a mapping, with one `name: value` a line")
        return {
            str(key): Place(self.document, (*self.path, str(key)), value)
            for key, value in self.value.items()
        }

    def __getitem__(self, name: str) -> "Place":
        by_key = {plain_key(key): place for key, place in self.entries().items()}
        return by_key.get(name) or Place(self.document, (*self.path, name), None)

    def allow(self, names: Collection[str]) -> None:
        """Raise if a mapping has a key other than these."""
        for key, place in self.entries().items():
            # Keys that start with x- hold YAML anchors.
            if plain_key(key) not in names and not key.startswith(("x-", "x_")):
                near = get_close_matches(plain_key(key)[:60], list(names), 1)
                fix = (
                    f"Did you mean `{near[0]}`?"
                    if near
                    else f"The fields here are {', '.join(names)}."
                )
                raise place.fault(f"{place.label} is not a field that Patchbay knows", fix)

    def items(self, most: int) -> list["Place"]:
        if self.is_empty:
            return []
        if not isinstance(self.value, list):
            raise self.fault(f"{self.label} must be a list, with `- ` before each entry")
        if len(self.value) > most:
            raise self.fault(f"{self.label} has {len(self.value)} entries, and the limit is {most}")
        return [
            Place(self.document, (*self.path, index), value)
            for index, value in enumerate(self.value)
        ]

    def text(self, most: int = 255) -> str:
        if not isinstance(self.value, str | int | float | None):
            raise self.fault(f"{self.label} must be text", "Put it in quotes.")
        text = "" if self.value is None else str(self.value).strip()
        if len(text) > most:
            raise self.fault(f"{self.label} is longer than the limit of {most:,} characters")
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if _UNSTORABLE.search(text):
            raise self.fault(f"{self.label} holds a control character")
        return text.lower() if isinstance(self.value, bool) else text

    def read(self, reader: Callable[[str], T], default: T | None = None, most: int = 255) -> T:
        """Return the value as `reader` parses it. With no default, it must be there."""
        text = self.text(most)
        if not text:
            if default is None:
                raise self.fault(f"{self.label} is missing")
            return default
        try:
            return reader(text.removesuffix(".0") if isinstance(self.value, float) else text)
        except Problem as problem:
            raise self.fault(problem.result.summary.rstrip("."), problem.result.fix) from None
