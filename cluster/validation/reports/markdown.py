"""Writes a report as Markdown, for a forum post."""

import re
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


def _finding(result: Result, follows: bool) -> str:
    accepted = f" (Accepted: {plain(result.accepted)}.)" if result.accepted else ""
    if follows:
        return f"  - Caused by this: {_prose(result.summary)}"
    fix = f" **Fix:** {_prose(result.fix)}" if result.fix else ""
    return f"- **{WORDS[result.status]}:** {_prose(result.summary)}{accepted}{fix}"


def _findings(results: Iterable[Result]) -> Iterator[str]:
    ordered = causes_first(results)
    shown = [result for result in ordered if result.status in WORDS]
    causes = {result.key for result in shown if not result.caused_by}
    following = [result for result in shown if result.caused_by in causes]
    for result in shown:
        if result.caused_by not in causes:
            yield _finding(result, follows=False)
            yield from (
                _finding(each, follows=True) for each in following if each.caused_by == result.key
            )
            following = [each for each in following if each.caused_by != result.key]
    passed, skipped = (
        sum(result.status == status for result in ordered) for status in ("pass", "skip")
    )
    yield f"- {counted(passed, 'check')} passed" + (f", {skipped} skipped." if skipped else ".")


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
