"""Recognises secrets by name or shape, masks them, and expands references to stored ones."""

import re
from collections.abc import Iterable, Mapping

from cluster.redaction import MASK

MIN_LENGTH = 6  # to hunt for a shorter one in a text would garble the text
_NAME = re.compile(
    r"(^|[_.-])((?<!per[_-])token|secret|password|passwd|pass|(api|access)?key|credentials?)$", re.I
)
_VALUE = re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=://)[^\s/:@]{1,200}:[^\s/@]{1,200}(?=@)")


def is_secret(name: str) -> bool:
    return bool(_NAME.search(name))


def found_in(text: str) -> list[str]:
    """Return the secrets that show by their shape: a Hugging Face token, or a URL's login."""
    return _VALUE.findall(text)


def holds_secret(name: str, value: str) -> bool:
    return bool(value) and (is_secret(name) or bool(found_in(value)))


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


REFERENCE = re.compile(r"\$\{(\w+)(?::?[-?][^{}]*)?\}|\$([A-Za-z_]\w*)")


def referred_to(text: str) -> list[str]:
    """Return the names in `${NAME}`, `${NAME:-x}` and `$NAME`."""
    return list(dict.fromkeys(braced or bare for braced, bare in REFERENCE.findall(text)))


def expand(text: str, stored: Mapping[str, str]) -> str:
    """Replace references by stored secrets, in text that no shell will read.

    Others stay as written.
    """
    return REFERENCE.sub(lambda match: stored.get(match[1] or match[2], match[0]), text)
