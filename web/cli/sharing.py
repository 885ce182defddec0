"""The commands for a shared cluster: reservations, notes, who is running what, and the audit log."""

import json
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cluster.results import Problem, Result
from cluster.team import audit_file
from cluster.team.time_parsing import zones
from cluster.text import counted, listed
from web.cli import disk, report, text
from web.cli.client import Client
from web.cli.parser import add_command, name_list, within
from web.cli.report import Report

Row = dict[str, Any]

OVERRIDING = (
    "apply rollback validate launch stop reboot remove repair update storage bench reserve release"
)


def declare(commands: Any) -> None:
    hold = add_command(
        commands, "reserve", "sharing.reserve", "keep others off nodes until a time", "cluster"
    )
    hold.add_argument(
        "--nodes", metavar="A,B", type=name_list, action="extend", default=[], help="these, not all"
    )
    hold.add_argument(
        "--until", "--for", metavar="WHEN", required=True, help="like 2h, 18:00 or 'friday 9am'"
    )
    hold.add_argument("--note", metavar="TEXT", default="", help="what for")
    free = add_command(commands, "release", "sharing.release", "end a reservation", "cluster")
    free.add_argument("number", metavar="NUMBER", type=int, help="as `patchbay who` lists it")
    busy = add_command(
        commands, "who", "sharing.who", "show who is running what, and who has reserved which nodes"
    )
    busy.add_argument("cluster", metavar="CLUSTER", nargs="?", default="")
    seen = add_command(
        commands, "dismiss", "sharing.dismiss", "dismiss a notice, such as of an override"
    )
    seen.add_argument("number", metavar="NUMBER", type=int, help="as `patchbay who` lists it")
    write = add_command(
        commands, "note", "sharing.note", "show or write the notes on nodes and cables", "cluster"
    )
    write.add_argument(
        "subject", metavar="NODE[:PORT]", nargs="?", help="a node, or a port for its cable"
    )
    write.add_argument("text", metavar="TEXT", nargs="?", help="the new note; '' removes it")
    write.add_argument(
        "--based-on", metavar="VERSION", help="only if the note still has this version"
    )
    log = add_command(commands, "audit", "sharing.audit", "search or export the audit log")
    log.add_argument("cluster", metavar="CLUSTER", nargs="?", default="")
    log.add_argument(
        "--search", metavar="WORDS", default="", help="all of them, anywhere in an entry"
    )
    log.add_argument("--who", metavar="NAME", default="", help="only this person's")
    log.add_argument("--action", metavar="A", default="", help="such as node.edit, or node")
    log.add_argument("--since", metavar="WHEN", default="", help="like 7d, yesterday or 2026-03-01")
    log.add_argument("--until", metavar="WHEN", default="", help="likewise")
    log.add_argument(
        "--limit", metavar="N", type=within(1, 500), default=30, help="the newest N (%(default)s)"
    )
    log.add_argument(
        "--export", metavar="FILE", help="write all that match to FILE.csv or FILE.json"
    )
    for command in (hold, log):
        command.add_argument("--zone", metavar="ZONE", help="for times, in place of this machine's")
    for name in OVERRIDING.split():
        meaning = "as an admin, set others' reservations and models aside; it is recorded"
        commands.choices[name].add_argument(
            "--override", metavar="REASON", default="", help=meaning
        )


def reserve(args: Namespace) -> Report:
    body = {name: getattr(args, name) for name in ("nodes", "until", "note", "override")} | {
        "zone": _zone(args)
    }
    made = Client().call("POST", "clusters", args.cluster, "reservations", body=body)
    return _report([_reservation(made)], reservation=made)


def release(args: Namespace) -> Report:
    Client().call(
        "DELETE", "clusters", args.cluster, "reservations", args.number, override=args.override
    )
    return _report([f"Reservation {args.number} is released."])


def who(args: Namespace) -> Report:
    found = Client().call("GET", "activity", cluster=args.cluster)
    lines = [
        *(
            f"{_by(one['started_by'])}: {one['title']} in {one['cluster']} (job {one['id']})"
            for one in found["jobs"]
        ),
        *(
            f"{_by(one['owner'])} serves {one['recipe']} on {listed(one['nodes'])} in"
            f" {one['cluster']}" + ("" if one["state"] == "ready" else f": it is {one['state']}")
            for one in found["deployments"]
        ),
        *map(_reservation, found["reservations"]),
    ]
    told = [f"Notice {one['id']}: {one['text']}" for one in found["notices"]]
    return _report([*told, *(lines or ["Nothing is running, and no node is reserved."])], **found)


def dismiss(args: Namespace) -> Report:
    Client().call("DELETE", "me", "notices", args.number)
    return _report([f"Notice {args.number} is dismissed."])


def note(args: Namespace) -> Report:
    client, route = Client(), ("clusters", args.cluster, "notes")
    if not args.subject:
        notes = client.every("notes", *route)
    elif args.text is None:
        notes = [client.call("GET", *route, args.subject)]
    else:
        notes = [
            client.call(
                "PUT", *route, args.subject, body={"text": args.text, "based_on": args.based_on}
            )
        ]
    lines = [
        (
            f"{row['subject']} ({row['saved_by']}, {text.moment(row['saved_at'])}): {row['text']}"
            if row["text"]
            else f"{row['subject']} has no note."
        )
        for row in notes
    ]
    return _report(lines or ["No node or cable has a note."], notes=notes)


def audit(args: Namespace) -> Report:
    only = {name: getattr(args, name) for name in ("cluster", "who", "action", "since", "until")}
    only |= {"q": args.search, "zone": _zone(args)}
    if args.export:
        return _export(Path(args.export).expanduser(), only)
    entries = Client().call("GET", "audit", limit=args.limit, **only)["entries"]
    lines = [line for entry in reversed(entries) for line in _entry(entry)]
    return report.of_results(entries=entries, document="\n".join(lines) or "No entry matches.")


def _export(file: Path, only: dict[str, str]) -> Report:
    form = file.suffix.lower().removeprefix(".")
    if form not in audit_file.FORMATS:
        raise Problem(
            "audit.format",
            f"{file.name} does not end in .csv or .json.",
            "Its ending chooses the format.",
        )
    entries = Client().every("entries", "audit", limit=500, **only)
    disk.write_new(str(file), "".join(audit_file.pieces([entries], form)).encode())
    return _report(
        [f"Wrote {counted(len(entries), 'row')} to {file}."], file=str(file), count=len(entries)
    )


def _entry(entry: Row) -> Iterator[str]:
    """Values are quoted, so that none can pass for a line of the log."""
    where = f" in {entry['cluster']}" if entry["cluster"] else ""
    target = " ".join(entry["target"].split())
    by = _by(entry["who"]) + (f" with {entry['token']}" if entry.get("token") else "")
    yield f"{text.moment(entry['at'])}  {by}  {entry['action']}  {target}{where}"
    for side in ("before", "after"):
        if entry[side]:
            yield f"    {side}: {json.dumps(entry[side], ensure_ascii=False)}"


def _by(name: str | None) -> str:
    return name or "Patchbay"


def _reservation(row: Row) -> str:
    held = (
        f"{row['holder']} holds {listed(row['nodes'])} in {row['cluster']} until"
        f" {text.moment(row['until'])}"
    )
    return f"{held} (reservation {row['id']})" + (f": {row['note']}" if row["note"] else "")


def _zone(args: Namespace) -> str:
    if args.zone:
        return str(args.zone)
    own = (os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")).rpartition(
        "zoneinfo/"
    )[2]
    return own if own in zones() else "UTC"


def _report(lines: Iterable[str], **more: Any) -> Report:
    return report.of_results((Result("sharing", "info", (), line) for line in lines), **more)
