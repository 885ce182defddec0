"""Cleans up text that people save or paste, and formats lists and counts for messages."""

import re
from collections.abc import Iterable

# Escape sequences, carriage returns and changes of writing direction.
# They would let a node's text redraw a screen.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"))
_FENCED = re.compile(r"\A(\s*)```\w*[ ]*$(.*)^```\s*\Z", re.DOTALL | re.MULTILINE)


def decode(raw: bytes) -> str:
    """Return the text of a file saved as UTF-8, as UTF-16 with a BOM, or as Windows-1252."""
    if not raw:  # the library would log a warning
        return ""
    from bs4 import UnicodeDammit  # late, since it is slow to import

    # Latin-1 takes any bytes, so the library never turns to guessing from statistics.
    # Such guesses misread short files: "jörg@spark1" comes out as Chinese.
    encodings = ["utf-8", "windows-1252", "latin-1"]
    return tidy(UnicodeDammit(raw, user_encodings=encodings).unicode_markup or "")


def tidy(text: str) -> str:
    """Drop the invisible characters that a paste brings along, and end every line with LF."""
    visible = text.translate(_INVISIBLE).replace("\u00a0", " ")
    return re.sub("\r\n?", "\n", visible)


def unfenced(text: str) -> str:
    """Remove a Markdown code fence from around the text. Each line keeps its number."""
    return _FENCED.sub(r"\1\2", text)


def listed(items: Iterable[object]) -> str:
    """Join items as in `a`, `a and b` or `a, b and c`."""
    words = [str(item) for item in items]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def last_line(text: str) -> str:
    """Return the last line that is not blank, where a tool usually says why it failed."""
    lines = text.strip().splitlines()
    return lines[-1].strip()[:300] if lines else ""
