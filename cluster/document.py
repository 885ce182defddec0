"""Reads untrusted YAML or JSON, within limits, and remembers the line of each value.

Values such as `no` and `010` stay as written, although YAML 1.1 would convert them.
"""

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
    """A file that cannot be read. The parts are kept, so that other readers can reword it."""

    def __init__(self, cause: str, line: int | None = None, fix: str = "") -> None:
        summary = f"Line {line} of the recipe: {cause}." if line else f"The recipe {cause}."
        super().__init__("recipe.format", summary, fix or "Correct it, and try again.")
        self.cause, self.line, self.fix = cause, line, fix


class Empty(Malformed):
    def __init__(self) -> None:
        super().__init__("is empty", None, "Check that it is the right file.")


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `010`, `12.10` and `1:30` as written, since they end up on a command line."""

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
        """Return the line of a value or, if it is not written, of the nearest one around it."""
        keys = tuple(map(plain_key, path))
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys)


def plain_key(key: object) -> str:
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


def read_document(text: str, max_bytes: int = MAX_BYTES) -> Document:
    if len(text) > max_bytes or len(text.encode(errors="replace")) > max_bytes:
        raise Malformed(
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
    """Parse with tabs turned into spaces. Refuse if their width would change the structure."""
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    text = _GAP.sub(r"\1 ", text).replace("\t#", " #")
    readings, problems = [], []
    for spaced in dict.fromkeys(_indented(text, width) for width in TAB_WIDTHS):
        try:
            readings.append(_parse(spaced))
        except Problem as problem:
            problems.append(problem)
    if not readings:
        raise problems[0]
    differing = [
        line for other in readings for _, line in other.lines.items() ^ readings[0].lines.items()
    ]
    if differing:
        cause = "tabs and spaces are mixed, so its depth is unclear"
        raise Malformed(cause, min(differing), "Indent with spaces.")
    return readings[0]


def _indented(text: str, width: int) -> str:
    return re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(width), text)


def _parse(text: str) -> Document:
    try:
        _check_limits(text)
        roots = [root for root in yaml.compose_all(text, _Loader) if root.tag != _TAG + "null"]
        if not roots:
            raise Empty
        root, *others = roots
        if others:
            line = others[0].start_mark.line + 1
            raise Malformed("a second document begins", line, "Keep one document a file.")
        if not isinstance(root, yaml.MappingNode):
            raise Malformed("expected fields, each written `name: value`", root.start_mark.line + 1)
        lines: dict[tuple[str, ...], int] = {}
        notes = tuple(_index(root, (), lines))
        fields = _Loader("").construct_document(root)
        data = {plain_key(key): value for key, value in fields.items()}
        return Document(data, lines, notes, text, root)
    except yaml.MarkedYAMLError as error:
        raise _explain(error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Malformed(
            "it holds a control character", line, "Save it as plain UTF-8 text."
        ) from None
    except (ValueError, LookupError, AttributeError):  # how PyYAML meets `!!int x` and its like
        raise Malformed(
            "has a value that does not fit its `!!` tag", fix="Remove the tag."
        ) from None


def _explain(error: yaml.MarkedYAMLError) -> Problem:
    cause, mark, fix = error.problem or "it is not YAML", error.problem_mark, ""
    if "'\\t'" in cause:
        cause, fix = "it has a tab where YAML allows only spaces", "Indent with spaces."
    elif error.context and error.context_mark:
        cause = f"{cause}, {error.context} that begins on line {error.context_mark.line + 1}"
    return Malformed(cause[:300], mark.line + 1 if mark else 1, fix)


def _check_limits(text: str) -> None:
    """Raise if the text would be too large or too deep with its aliases written out."""
    for line, values, characters, depth in expanded_sizes(text, _Loader):
        if depth > MAX_DEPTH:
            raise Malformed(f"it is nested deeper than the limit of {MAX_DEPTH}", line)
        if values > MAX_VALUES or characters > MAX_EXPANDED:
            limit = f"{MAX_VALUES:,} values or {MAX_EXPANDED // 1024} KB"
            raise Malformed(f"with its aliases written out it passes the limit of {limit}", line)


def expanded_sizes(text: str, loader: Any) -> Iterator[tuple[int, int, int, int]]:
    """Yield, while parsing, the line, the values and characters so far, and the depth there.

    An alias counts as what it stands for. Raise `Malformed` if that is itself or nothing.
    """
    sizes: dict[str, tuple[int, int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    values = characters = deepest = 0
    for event in yaml.parse(text, loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        depth = len(opened)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes or any(event.anchor == anchor for anchor, _, _ in opened):
                raise Malformed(f"the alias *{event.anchor} refers to itself or to nothing", line)
            more_values, more_characters, more_depth = sizes[event.anchor]
            values += more_values
            characters += more_characters
            depth += more_depth
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
            characters += len(event.value)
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
        yield line, values, characters, depth


def _index(
    node: yaml.Node, path: tuple[str, ...], lines: dict[tuple[str, ...], int]
) -> Iterator[str]:
    """Fill `lines`, and yield a note on each key that comes twice."""
    if isinstance(node, yaml.SequenceNode):
        for number, item in enumerate(node.value):
            lines[(*path, str(number))] = item.start_mark.line + 1
            yield from _index(item, (*path, str(number)), lines)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            name = str(key.value) if path else plain_key(key.value)
            line = key.start_mark.line + 1
            if name in seen:
                dotted = ".".join((*path, name))[:100]
                yield f"`{dotted}` is on lines {seen[name]} and {line}; the later one counts."
            seen[name] = lines[(*path, plain_key(name))] = line
            yield from _index(value, (*path, plain_key(name)), lines)
