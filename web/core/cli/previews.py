"""Shows a previewed change to files on nodes, and makes it once the user agrees."""

from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import report, terminal, text
from web.core.cli.report import Output, Report, Row


def diff_lines(nodes: list[Row]) -> Iterator[str]:
    for node in nodes:
        for file in node["files"]:
            yield f"{node['node']} ({node['renderer']}): {file['action']} {file['path']}"
            yield indent(file["diff"].rstrip("\n"), "    ")
        yield from (f"{node['node']}: {sentence}" for sentence in node["live"])


def confirm_and_apply(
    preview: Report, apply: Callable[[], Report], dry_run: bool, yes: bool, **if_declined: Any
) -> Report | Output:
    """Call `apply` if the change is needed and wanted. The diffs are printed once."""
    if dry_run or preview["verdict"] != "pass" or not preview["needed_on"]:
        return text.with_sections(preview, diffs=diff_lines)
    if yes:
        return text.with_sections(apply(), diffs=diff_lines)
    details = [*diff_lines(preview["diffs"]), preview["results"][0]["summary"]]
    try:
        terminal.confirm(f"Make this change on {listed(preview['needed_on'])}?", details)
    except Problem as problem:
        declined = report.of_problem(problem, diffs=preview["diffs"], **if_declined)
        return declined if terminal.can_ask() else text.with_sections(declined, diffs=diff_lines)
    return apply()
