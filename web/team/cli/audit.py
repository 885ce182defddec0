"""The `audit` command, which searches and exports the audit log."""

import json
from collections.abc import Iterator
from pathlib import Path

from click import IntRange, argument, option

from cluster.export import format_of
from cluster.team import audit_file
from cluster.text import counted
from web.core.cli import files, report, text
from web.core.cli.client import Client
from web.core.cli.commands import command
from web.core.cli.report import Report, Row
from web.team.cli.sharing import zone_option

MAX_PAGE = 500


@command()
@argument("cluster", default="")
@option("--search", "q", metavar="WORDS", default="", help="Only entries with all of these words.")
@option("--who", metavar="NAME", default="", help="Only this person's entries.")
@option("--action", default="", help="Only this action, such as node.edit or node.")
@option("--since", metavar="WHEN", default="", help="Such as 7d, yesterday or 2026-03-01.")
@option("--until", metavar="WHEN", default="", help="Written like --since.")
@option(
    "--limit",
    metavar="N",
    type=IntRange(1, MAX_PAGE),
    default=30,
    show_default=True,
    help="Show the newest N entries.",
)
@option("--export", metavar="FILE", help="Write every match to FILE.csv or FILE.json.")
@zone_option
def audit(limit: int, export: str | None, **filters: str) -> Report:
    """Search or export the audit log."""
    if export:
        return _export(Path(export).expanduser(), filters)
    entries = Client().get("audit", limit=limit, **filters)["entries"]
    lines = [line for entry in reversed(entries) for line in _entry_lines(entry)]
    return report.of_results(entries=entries, document="\n".join(lines) or "No entry matches.")


def _export(path: Path, filters: dict[str, str]) -> Report:
    format = format_of(path.name, "audit.format")
    entries = Client().get_all("audit", key="entries", limit=MAX_PAGE, **filters)
    files.write_new(str(path), "".join(audit_file.pieces([entries], format)).encode())
    summary = f"Wrote {counted(len(entries), 'row')} to {path}."
    return report.of_notes("sharing", [summary], file=str(path), count=len(entries))


def _entry_lines(entry: Row) -> Iterator[str]:
    """Yield an entry's lines. Values are quoted, so that none can pass for a line of the log."""
    who = entry["who"] or "Patchbay"
    if entry.get("token"):
        who += f" with {entry['token']}"
    target = " ".join(entry["target"].split())
    where = f" in {entry['cluster']}" if entry["cluster"] else ""
    yield f"{text.local_time(entry['at'])}  {who}  {entry['action']}  {target}{where}"
    for side in ("before", "after"):
        if entry[side]:
            yield f"    {side}: {json.dumps(entry[side], ensure_ascii=False)}"
