"""Takes secrets out of text that is about to be stored or shown."""

import json
import re
import shlex
from urllib.parse import quote

from cluster.facts.netconfig import MASK

_HINTS = ("key", "_token", "-token", "password", "bearer", "hf_", "@")  # most lines need no closer look
_NAME = r"(?:api[_-]?keys?|(?:hf|hub|auth|access)[_-]token|secret(?:[_-]access)?[_-]key|password)"
_QUOTED = r"""\\?"[^"\\]{1,2000}\\?"|'[^']{1,2000}'"""
_BARE = r"""(?!(?:None|null|true|false|True|False)\b)[^\s'"\\,;&()\[\]{}$<*][^\s'"\\,;&()\[\]{}]*"""
_LIST = rf"\[(?:{_QUOTED})(?:, ?(?:{_QUOTED})){{0,50}}\]"
# Each has the words that lead up to a secret, which stay, and then the secret.
_SHAPES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""({_NAME}\\?['"]: ?|{_NAME}=|api[_-]?keys?: )({_LIST}|{_QUOTED}|{_BARE})""",
        rf"""(--[a-z-]{{0,20}}{_NAME}(?: +|['"], ?))(?!['"]?-)({_QUOTED}|{_BARE})""",
        r"(\bBearer )([\w.~+/=-]{12,})",
        r"()(\bhf_[A-Za-z0-9]{20,})",
        r"(://[^\s/:@]{1,200}:)([^\s/@]{1,200})(?=@)",
    )
]


def spellings(secret: str) -> set[str]:
    """As a program might print it: plain, in JSON, as Python's repr, in a URL, or quoted for a shell."""
    quoted = shlex.quote(secret)
    in_shell = quoted if quoted == secret else quoted[1:-1]
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe="", errors="replace"), in_shell}


def by_shape(line: str) -> str:
    """For keys that Patchbay was never told, such as one that an image sets. Engines print theirs as they start."""
    if any(map(line.lower().__contains__, _HINTS)):
        for shape in _SHAPES:
            line = shape.sub(_masked, line)
    return line


def _masked(found: re.Match[str]) -> str:
    lead, value = found[1], found[2]
    if value[0] not in "['\"\\":
        return lead + MASK
    return lead + re.sub(_QUOTED, _masked_in_quotes, value)


def _masked_in_quotes(found: re.Match[str]) -> str:
    mark = found[0][:2] if found[0][0] == "\\" else found[0][0]
    return mark + MASK + mark
