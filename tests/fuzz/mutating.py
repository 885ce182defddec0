"""Damages a real output in the ways that wires, locales, full disks and other versions do, and in
some worse ones.
"""

import json
import re

ODD_NUMBERS = (
    "0",
    "-1",
    "1e999",
    "nan",
    "inf",
    "9" * 30,
    "9" * 400,
    "9" * 5000,
    "²",
    "٣",
    "1.2.3",
    "1,5",
    ".",
    "0x1f",
)
ODD_WORDS = (
    *(
        "",
        " ",
        "\n",
        "\t",
        "\r\n",
        "\0",
        "\ufffd",
        "\ufeff",
        "\x1b[31m",
        "\x85",
        "\u2028",
        "İ",
        "N/A",
        "null",
        "~",
    ),
    *"{}[]()'\"\\:,-=#%*&!|>@/$`",
    *("${", "{{"),
    *(
        "[]",
        "{}",
        "&a ",
        "*a",
        "<<: ",
        "? ",
        "!!set ",
        "!!binary ",
        "---\n",
        "2026-13-45",
        "[" * 2000,
        "a" * 3000,
    ),
)
ODD_VALUES = (
    None,
    True,
    0,
    -1,
    1.5,
    10**400,
    float("inf"),
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    [[]],
    [0],
    {},
    {"a": {}},
)


def mutated(text, random):
    for _ in range(random.choice((1, 1, 2, 4))):
        text = random.choice(_WAYS)(text, random)
    return text


def mutated_value(value, random):
    """JSON with one part dropped, of another type, or garbled."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.08:
        is_text = isinstance(value, str) and random.random() < 0.5
        return mutated(value, random) if is_text else random.choice(ODD_VALUES)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if random.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated_value(copy[key], random)
    return copy


def mutated_bytes(raw, random):
    at = random.randrange(len(raw))
    return (
        raw[:at]
        + random.randbytes(random.randrange(4))
        + raw[at + random.choice((1, 2, 4, len(raw))) :]
    )


def _replacing(pattern, choices):
    def way(text, random):
        start, end = random.choice(
            [found.span() for found in re.finditer(pattern, text)] or [(0, 0)]
        )
        return text[:start] + random.choice(choices) + text[end:]

    return way


def _cut(text, random):
    start, end = sorted(random.randint(0, len(text)) for _ in range(2))
    return random.choice(
        (text[:start], text[start:], text[:start] + text[end:], text[:end] + text[start:])
    )


def _lines(text, random):
    lines = text.split("\n")
    line = lines.pop(random.randrange(len(lines)))
    for _ in range(random.randrange(3)):
        lines.insert(random.randint(0, len(lines)), line)
    return "\n".join(lines)


def _structure(text, random):
    try:
        return json.dumps(mutated_value(json.loads(text), random))
    except (ValueError, RecursionError):
        return _value(text, random)


_value = _replacing(
    r"(?<=: ).*", (*ODD_NUMBERS, "[]", "{}", "[[a]]", "{a: [b]}", "[{a: b}]", "true", "null", "''")
)
_WAYS = (
    *(
        _cut,
        _lines,
        _structure,
        _structure,
        _replacing(r"\d+", ODD_NUMBERS),
        _replacing(r"\d+", ODD_NUMBERS),
    ),
    *(_replacing(r"\w+", ODD_WORDS), _replacing(r"\W", ODD_WORDS), _replacing(r"\b", ODD_WORDS)),
)
