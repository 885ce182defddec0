"""Reads YAML or JSON from a stranger: within limits, without YAML 1.1's surprises, and remembering lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from cluster.results import Problem
from cluster.text import tidy, unfenced

MAX_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_VALUES = 5000
MAX_EXPANDED = 4 * MAX_BYTES
TAB_WIDTHS = (2, 4, 8)
_GAP = re.compile(r"^([ \t]*(?:- +)?[\w.-]+:|[ \t]*-) *\t[ \t]*", re.MULTILINE)
_TAG = "tag:yaml.org,2002:"


class Malformed(Problem):
    """Keeps its parts, so that the reader of another kind of file can word it anew."""

    def __init__(self, cause: str, line: int | None, fix: str) -> None:
        summary = f"Line {line} of the recipe: {cause}." if line else f"The recipe {cause}."
        super().__init__(
            "recipe.format", summary, fix or "Correct it; docs/recipes.md describes the format."
        )
        self.cause, self.line, self.fix = cause, line, fix


class Empty(Malformed):
    def __init__(self) -> None:
        super().__init__("is empty", None, "Check that it is the right file.")


def malformed(cause: str, line: int | None = None, fix: str = "") -> Problem:
    return Malformed(cause, line, fix)


class _Loader(yaml.SafeLoader):
    """Values end up as text on a command line, so `no`, `010`, `12.10` and `1:30` must stay as written."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_decimal(self, node: yaml.ScalarNode) -> float | str:
        return float(node.value) if str(float(node.value)) == node.value else str(node.value)


for _name, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "0|-?[1-9][0-9]{0,30}",
    "float": r"-?[0-9]+\.[0-9]+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "float", _Loader.construct_decimal)


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    lines: dict[tuple[str, ...], int]  # by the path to each key and item
    notes: tuple[str, ...]
    text: str  # as it was parsed, which the marks in `root` count in
    root: yaml.MappingNode

    def line_of(self, *path: object) -> int | None:
        """Of the nearest thing around it, if it is not written."""
        keys = tuple(map(plain_key, path))
        return next(
            (self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), None
        )


def plain_key(key: object) -> str:
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


def read_document(text: str, max_bytes: int = MAX_BYTES) -> Document:
    if len(text) > max_bytes or len(text.encode(errors="replace")) > max_bytes:
        raise malformed(
            f"is larger than the limit of {max_bytes // 1024} KB",
            fix="Check that it is the right file.",
        )
    text = unfenced(tidy(text)).rstrip("\x1a")
    uncommented = re.sub(r"(?m)^[ \t]*//.*$", "", text)
    if uncommented.lstrip().startswith("{"):
        text = uncommented.replace("\t", " ")  # JSON may be indented with tabs; YAML may not
    try:
        return _parse(text)
    except Problem:
        if "\t" not in text:
            raise
        return _with_spaces(text)


def _with_spaces(text: str) -> Document:
    """Tabs are taken for spaces if their width makes no difference to what belongs where."""
    text = _GAP.sub(r"\1 ", "\n".join(line.rstrip(" \t") for line in text.split("\n"))).replace(
        "\t#", " #"
    )
    readings, faults = [], []
    for spaced in dict.fromkeys(_indented(text, width) for width in TAB_WIDTHS):
        try:
            readings.append(_parse(spaced))
        except Problem as fault:
            faults.append(fault)
    if not readings:
        raise faults[0]
    differing = [
        line for other in readings for _, line in other.lines.items() ^ readings[0].lines.items()
    ]
    if differing:
        raise malformed(
            "tabs and spaces are mixed, so its depth is unclear",
            min(differing),
            "Indent with spaces.",
        )
    return readings[0]


def _indented(text: str, width: int) -> str:
    return re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(width), text)


def _parse(text: str) -> Document:
    try:
        _check_limits(text)
        roots = [root for root in yaml.compose_all(text, _Loader) if root.tag != _TAG + "null"]
        if not roots:
            raise Empty
        if len(roots) > 1:
            raise malformed(
                "a second document begins",
                roots[1].start_mark.line + 1,
                "Keep one document a file.",
            )
        if not isinstance(roots[0], yaml.MappingNode):
            raise malformed(
                "expected fields, each written `name: value`", roots[0].start_mark.line + 1
            )
        lines: dict[tuple[str, ...], int] = {}
        notes = tuple(_index(roots[0], (), lines))
        data = _Loader("").construct_document(roots[0])
        return Document(
            {plain_key(key): value for key, value in data.items()}, lines, notes, text, roots[0]
        )
    except yaml.MarkedYAMLError as error:
        raise _explain(error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise malformed(
            "it holds a control character", line, "Save it as plain UTF-8 text."
        ) from None
    except (ValueError, LookupError, AttributeError):  # how PyYAML meets `!!int x` and its like
        raise malformed(
            "has a value that does not fit its `!!` tag", fix="Remove the tag."
        ) from None


def _explain(error: yaml.MarkedYAMLError) -> Problem:
    cause, mark, fix = error.problem or "it is not YAML", error.problem_mark, ""
    if "'\\t'" in cause:
        cause, fix = "it has a tab where YAML allows only spaces", "Indent with spaces."
    elif error.context and error.context_mark:
        cause = f"{cause}, {error.context} that begins on line {error.context_mark.line + 1}"
    return malformed(cause[:300], mark.line + 1 if mark else 1, fix)


def _check_limits(text: str) -> None:
    """Measures what aliases would expand to, before anything is built."""
    sizes: dict[str, tuple[int, int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    values = characters = deepest = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        depth = len(opened)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes or any(event.anchor == anchor for anchor, _, _ in opened):
                raise malformed(f"the alias *{event.anchor} refers to itself or to nothing", line)
            more_values, more_characters, more_depth = sizes[event.anchor]
            values, characters, depth = (
                values + more_values,
                characters + more_characters,
                depth + more_depth,
            )
        elif isinstance(event, yaml.ScalarEvent):
            values, characters = values + 1, characters + len(event.value)
            sizes[event.anchor or ""] = 1, len(event.value), 0
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            sizes[anchor or ""] = (
                values - values_before,
                characters - characters_before,
                deepest - len(opened),
            )
        deepest = max(deepest, depth)
        if depth > MAX_DEPTH:
            raise malformed(f"it is nested deeper than the limit of {MAX_DEPTH}", line)
        if values > MAX_VALUES or characters > MAX_EXPANDED:
            limit = f"{MAX_VALUES:,} values or {MAX_EXPANDED // 1024} KB"
            raise malformed(f"with its aliases written out it passes the limit of {limit}", line)


def _index(
    node: yaml.Node, path: tuple[str, ...], lines: dict[tuple[str, ...], int]
) -> Iterator[str]:
    """Fills `lines`, and gives a note on each key that comes twice."""
    if isinstance(node, yaml.SequenceNode):
        for number, item in enumerate(node.value):
            lines[(*path, str(number))] = item.start_mark.line + 1
            yield from _index(item, (*path, str(number)), lines)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value) if path else plain_key(key.value), key.start_mark.line + 1
            if name in seen:
                yield (
                    f"`{'.'.join((*path, name))[:100]}` is on lines {seen[name]} and {line}; the"
                    " later one counts."
                )
            seen[name] = lines[(*path, plain_key(name))] = line
            yield from _index(value, (*path, plain_key(name)), lines)
