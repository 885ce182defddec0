"""Finds values in pasted text by regular expressions, in which ^ and $ match at each line."""

import re
from typing import Any

NUMBER = r"\d{1,15}(?:\.\d{1,20})?"


def every(pattern: str, text: str) -> list[Any]:
    return re.findall(pattern, text, re.MULTILINE)


def first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def number(text: str | None) -> float | None:
    """Parse a number. A whole one is an int, so that JSON shows it as the tool did."""
    digits = (text or "").replace(",", "")
    if not re.fullmatch(r"\d+(\.\d+)?", digits):
        return None
    return float(digits) if "." in digits else int(digits)
