"""Fills the `{name}` placeholders of a command, as recent sparkrun does."""

import re
from collections.abc import Mapping

from cluster.results import Problem

MAX_PASSES = 10
MAX_LENGTH = 20_000

_NAME = r"(?<!\$)\{([A-Za-z_][\w.-]*)\}"  # `${NAME}` is the shell's
_PLAIN = re.compile(_NAME)
_ESCAPED = re.compile(r"\{\{|\}\}|" + _NAME)


class Filler:
    """Fills placeholders with values, which may hold placeholders themselves.

    A text with `{{` anywhere doubles its literal braces. In any other, `}}` just ends some JSON.
    """

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._filled: dict[str, str] = {}
        self.unknown: list[str] = []

    def used(self, name: str) -> bool:
        return name in self._filled

    def fill(self, text: str, within: tuple[str, ...] = ()) -> str:
        length = len(text)
        _check_length(length)

        def replace(match: re.Match[str]) -> str:
            nonlocal length
            piece = self._value(match[1], within) if match[1] else match[0][0]
            length += len(piece) - len(match[0])
            _check_length(length)
            return piece

        return (_ESCAPED if "{{" in text else _PLAIN).sub(replace, text)

    def _value(self, name: str, within: tuple[str, ...]) -> str:
        if name not in self._values:
            self.unknown.append(name)
            return f"{{{name}}}"
        if name in within or len(within) >= MAX_PASSES:
            summary = (
                f"The default `{name}` refers to itself, or is nested more than {MAX_PASSES} deep."
            )
            raise Problem("recipe.command", summary, "Give it a plain value.")
        if name not in self._filled:
            self._filled[name] = self.fill(self._values[name], (*within, name))
        return self._filled[name]


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        summary = f"The command is longer than {MAX_LENGTH:,} characters."
        raise Problem("recipe.command", summary, "Shorten it.")


def without_escapes(text: str) -> str:
    """Return the text with single braces, unless it would then be filled differently."""
    if "{{" not in text:
        return text
    plain = _ESCAPED.sub(lambda match: match[0] if match[1] else match[0][0], text)
    names = [name for name in _ESCAPED.findall(text) if name]
    return plain if "{{" not in plain and _PLAIN.findall(plain) == names else text
