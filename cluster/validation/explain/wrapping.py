"""Joins the lines that a terminal or a mail program wrapped.

These are guesses, and the caller keeps the best reading.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from cluster.validation.explain.logs.crashes import would_be_hidden
from cluster.validation.explain.prefixes import has_prefix_like

EDGE_WIDTHS = range(40, 251)
WORD_WIDTHS = range(30, 133)
USUAL_WIDTHS = (40, 50, 60, 72, 80, 100, 120, 132)
CONVINCING = 3  # breaks; with fewer, a line that looks like a new one is left alone
BEYOND_DOUBT = 10  # breaks
MAX_JOINED = 100_000

Unwrap = Callable[[Sequence[str]], list[str]]

_BEGINS_A_LINE = re.compile(
    r" {0,8}(?:\[ *\d+\.\d+\] |\(\w+ pid=\d+\) |(?:INFO|WARNING|ERROR|DEBUG)(?::| \d\d-\d\d )"
    r"|Traceback \(most|  File \"|\d+\.\d\d\.\d{3}\.\d{3} [IWED] |[\w.-]{1,64}:\d+:\d+ \[\d+\] "
    r"|\[[EWI]\d{3,4} )"
)


def ways_to_read(text: str) -> tuple[Unwrap, ...]:
    """Return the ways to unwrap the text, the likeliest first.

    `list` leaves the lines as they are.
    """
    lengths = [len(line) for line in text.split("\n")]
    width = max(lengths)
    nearly_full = sum(width - 8 <= length < width for length in lengths)
    if lengths.count(width) > nearly_full:
        return at_the_edge, list, between_words
    return between_words, list, at_the_edge


def at_the_edge(lines: Sequence[str]) -> list[str]:
    """Undo a terminal's wrapping, which breaks a line in any place once it is full."""
    width = max(map(len, lines), default=0)
    if width not in USUAL_WIDTHS and (
        width not in EDGE_WIDTHS or sum(len(line) == width for line in lines) < 2
    ):
        return list(lines)
    glues = {width: "", width - 1: " "}  # a space in the last column is often lost in copying
    return _join(lines, [glues.get(len(line), glues.get(len(line.expandtabs()))) for line in lines])


def between_words(lines: Sequence[str]) -> list[str]:
    """Undo an editor's or a mail program's wrapping, which breaks lines between words."""
    width = max((len(line) for line in lines if " " in line.strip()), default=0)
    if width not in WORD_WIDTHS:
        return list(lines)
    return _join(lines, [_word_glue(before, line, width) for before, line in pairwise(lines)])


def _word_glue(before: str, line: str, width: int) -> str | None:
    word = line.partition(" ")[0]
    if not before.strip() or not word or len(before) + 1 + len(word) <= width:
        return None
    # A word that is broken anyway would have filled that line.
    if len(word) == width and len(before) < width:
        return None
    is_broken_word = len(before) >= width and len(before.rpartition(" ")[2] + word) > width
    return "" if is_broken_word or re.fullmatch(r"[A-Za-z]-", before[-2:]) else " "


def _join(lines: Sequence[str], glues: Sequence[str | None]) -> list[str]:
    """Join the wrapped lines.

    `glues` has what stood between each line and the next before wrapping, or None if they were two
    lines.
    """
    pairs = list(zip(glues, lines[1:], strict=False))
    few = sum(glue is not None for glue, _ in pairs) < CONVINCING
    joined = list(lines[:1])
    for glue, line in pairs:
        looks_new = re.match(r"\s*\[?[A-Z][a-z]+\b", line) or (glue and re.match(r"\w+: ", line))
        if glue is None or _begins_a_line(line, joined[-1]) or (few and looks_new):
            joined.append(line)
        else:
            joined[-1] += glue + line
    return joined


def _begins_a_line(line: str, previous: str) -> bool:
    if not line.strip() or _BEGINS_A_LINE.match(line) or len(previous) > MAX_JOINED:
        return True
    same_start = line[:4] == previous[:4] and len(set(line[:4])) > 1
    return same_start or has_prefix_like(line, previous) or would_be_hidden(line, previous)
