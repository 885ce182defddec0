"""Text as people save it, and words for messages."""

import codecs
import re
from collections.abc import Iterable

# Escape sequences, carriage returns and changes of writing direction would let a node's text redraw a screen.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"))
_FENCED = re.compile(r"\A(\s*)```\w*[ ]*$(.*)^```\s*\Z", re.DOTALL | re.MULTILINE)


def decode(raw: bytes) -> str:
    """Reads what editors write: UTF-8 or UTF-16 with or without a mark, or Windows-1252."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return tidy(raw.decode("utf-16", errors="replace"))
    try:
        return tidy(raw.decode("utf-8"))
    except UnicodeDecodeError:
        return tidy(raw.decode("cp1252", errors="replace"))


def tidy(text: str) -> str:
    """Drops what a paste brings along unseen, and ends lines one way."""
    return (
        text.translate(_INVISIBLE).replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")
    )


def unfenced(text: str) -> str:
    """Without the code fence of a chat or a bug report. Each line keeps its number."""
    return _FENCED.sub(r"\1\2", text)


def listed(items: Iterable[object]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    words = [str(item) for item in items]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def last_line(text: str) -> str:
    """Where a tool usually says why it failed."""
    return next((line.strip() for line in reversed(text.splitlines()) if line.strip()), "")[:300]
