"""Writes a report as Markdown, for a forum post."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cluster.results import Result, causes_first
from cluster.text import counted
from cluster.validation.reports.report import Report

WORDS = {"fail": "Fault", "warn": "Warning", "unknown": "Unknown", "info": "Note"}
_SPECIAL = re.compile(
    r"[\\`*_\[\]<>|&~#!$@]|:(?=//|\w+:)|(?<=www)\.|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )"
)


def plain(text: str) -> str:
    """Return the text on one line, with all that Markdown, HTML or BBCode acts on escaped."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _prose(text: str) -> str:
    """Escape the text like `plain`, but keep `commands` as code, where nothing is markup."""
    pieces = re.split(r"((?<![`\\])`[^`<\[]+`(?!`))", " ".join(text.split()))
    return "".join(
        piece if index % 2 else _SPECIAL.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in ([*map(plain, head)], ["---"] * len(head), *([*map(plain, row)] for row in rows)):
        yield f"| {' | '.join(cells)} |"


def _findings(results: Sequence[Result]) -> Iterator[str]:
    shown = [result for result in causes_first(results) if result.status in WORDS]
    effects: dict[str, list[Result]] = {result.key: [] for result in shown if not result.caused_by}
    alone: list[Result] = []
    for result in shown:
        if result.caused_by in effects:
            effects[result.caused_by].append(result)
        else:
            alone.append(result)
    for result in alone:
        accepted = f" (Accepted: {plain(result.accepted)}.)" if result.accepted else ""
        fix = f" **Fix:** {_prose(result.fix)}" if result.fix else ""
        yield f"- **{WORDS[result.status]}:** {_prose(result.summary)}{accepted}{fix}"
        for effect in effects.pop(result.key, ()):
            yield f"  - Caused by this: {_prose(effect.summary)}"
    counts = Counter(result.status for result in results)
    skipped = f", {counts['skip']} skipped" if counts["skip"] else ""
    yield f"- {counted(counts['pass'], 'check')} passed{skipped}."


def render(report: Report) -> str:
    depth = "Full" if report.full else "Quick"
    simulated = " **These nodes are simulated.**" if report.simulated else ""
    size = f"{counted(len(report.nodes), 'node')} ({report.wiring.layout})"
    changes = [f"- {plain(change)}" for change in report.changes or ()]
    unchanged = "There was no baseline to compare with." if report.changes is None else "Nothing."
    speeds = [
        (str(cable), "not measured" if gbps is None else f"{gbps:.1f}")
        for cable, gbps in report.cables
    ]
    blocks = [
        [f"## Patchbay validation: {report.verdict}"],
        [f"{depth} validation of {size}, {report.at:%Y-%m-%d %H:%M} UTC.{simulated}"],
        ["### Changed since the baseline"],
        changes or [unchanged],
        ["### Findings"],
        _findings(report.results),
        ["### Cables"],
        _table(("Cable", "Gb/s, slower direction"), speeds) if speeds else ["None."],
        ["### Nodes"],
        _table(("", *report.nodes), ((label, *values) for label, values in report.traits)),
        ["Names, addresses outside the 200G network and serial numbers are replaced."],
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"
