"""Writes and reads a bundle as a JSON file, which may be gzipped."""

import gzip
import io
import json
import zlib
from typing import NoReturn

from pydantic import ValidationError

from cluster import field_errors
from cluster.results import Problem
from cluster.text import decode, unfenced
from cluster.validation.reports.bundle.contents import FORMAT, VERSION, Bundle

MAX_BYTES = 16 << 20  # unpacked
_AGAIN = "Make it again with `patchbay bundle`."


def write(bundle: Bundle) -> str:
    text = json.dumps(bundle.to_json(), indent=1) + "\n"
    if len(text) > MAX_BYTES:
        raise _too_large("Share the validation's report instead.")
    return text


def read(raw: bytes) -> Bundle:
    try:
        data = json.loads(unfenced(decode(_unpacked(raw))), parse_constant=_no_number)
    except (ValueError, RecursionError):
        raise Problem(
            "bundle.format", "This is not a bundle, or it is cut short: it is not JSON.", _AGAIN
        ) from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Problem(
            "bundle.format", "This JSON is not a bundle. A report cannot be replayed.", _AGAIN
        )
    if data.get("version") != VERSION:
        summary = (
            f"The bundle has version {ascii(data.get('version'))[:20]},"
            f" and this Patchbay reads {VERSION}."
        )
        raise Problem(
            "bundle.version", summary, "Replay it with the Patchbay that made it, or a later one."
        )
    try:
        json.dumps(data, ensure_ascii=False).encode()  # half a character could not be printed
        return Bundle.from_json(data)
    except ValidationError as error:
        cause = field_errors.describe(error.errors()[:1]).rstrip(".")
    except (Problem, ValueError, LookupError, OverflowError, RecursionError) as error:
        cause = str(error)
    raise Problem("bundle.damaged", f"The bundle is damaged ({cause[:300]}).", _AGAIN)


def _no_number(word: str) -> NoReturn:
    """Refuse NaN and infinity. NaN is below no threshold, so it would pass every check."""
    raise ValueError(word)


def _unpacked(raw: bytes) -> bytes:
    if raw.startswith(b"\x1f\x8b") and len(raw) <= MAX_BYTES:
        try:
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise Problem(
                "bundle.damaged", "The bundle's compression is damaged or cut short.", _AGAIN
            ) from None
    if len(raw) > MAX_BYTES:
        raise _too_large(_AGAIN)
    return raw


def _too_large(fix: str) -> Problem:
    return Problem(
        "bundle.size", f"The bundle is larger than the limit of {MAX_BYTES >> 20} MB.", fix
    )
