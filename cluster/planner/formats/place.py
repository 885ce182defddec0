"""A value in a file that knows its line, so that every refusal can name it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from cluster.document import Document, plain_key
from cluster.results import Problem

T = TypeVar("T")

CORRECT_IT = "Correct it; docs/planner.md describes the format."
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
        """Of a mapping, by its keys as they are written."""
        if self.is_empty:
            return {}
        if not isinstance(self.value, dict):
            raise self.fault(f"{self.label} must be a mapping, with one `name: value` a line")
        return {
            str(key): Place(self.document, (*self.path, str(key)), value)
            for key, value in self.value.items()
        }

    def __getitem__(self, name: str) -> "Place":
        found = {plain_key(key): place for key, place in self.entries().items()}
        return found.get(name) or Place(self.document, (*self.path, name), None)

    def allow(self, names: Collection[str]) -> None:
        for key, place in self.entries().items():
            if plain_key(key) not in names and not key.startswith(
                ("x-", "x_")
            ):  # those hold anchors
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
        if _UNSTORABLE.search(
            text := text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        ):
            raise self.fault(f"{self.label} holds a control character")
        return text.lower() if isinstance(self.value, bool) else text

    def read(self, reader: Callable[[str], T], default: T | None = None, most: int = 255) -> T:
        """With no default, the value must be there."""
        text = self.text(most)
        if not text:
            if default is None:
                raise self.fault(f"{self.label} is missing")
            return default
        try:
            return reader(text.removesuffix(".0") if isinstance(self.value, float) else text)
        except Problem as problem:
            raise self.fault(problem.result.summary.rstrip("."), problem.result.fix) from None
