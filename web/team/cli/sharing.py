"""The commands for a shared cluster: reservations, notices, notes, and who is running what."""

import os

from click import argument, option

from cluster.team.time_parsing import zones
from cluster.text import listed
from web.core.cli import report, text
from web.core.cli.client import Client
from web.core.cli.commands import cluster_argument, command, nodes_option
from web.core.cli.report import Report, Row
from web.jobs.cli import OVERRIDE, override_option


def _local_zone() -> str:
    setting = os.getenv("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    name = setting.rpartition("zoneinfo/")[2]
    return name if name in zones() else "UTC"


number_argument = argument("number", type=int, help="As `patchbay who` lists it.")
zone_option = option(
    "--zone",
    callback=lambda ctx, param, zone: zone or _local_zone(),
    help="The time zone of the times that you give. The default is this machine's.",
)


@command()
@cluster_argument
@nodes_option()
@option(
    "--until", "--for", metavar="WHEN", required=True, help="Such as 2h, 18:00 or 'friday 9am'."
)
@option("--note", default="", help="What it is for.")
@zone_option
@override_option
def reserve(cluster: str, **body: object) -> Report:
    """Reserve nodes, so that others cannot use them."""
    body["override"] = OVERRIDE.get()
    row = Client().call("POST", "clusters", cluster, "reservations", body=body)
    return report.of_notes("sharing", [_describe_reservation(row)], reservation=row)


@command()
@cluster_argument
@number_argument
@override_option
def release(cluster: str, number: int) -> Report:
    """End a reservation."""
    Client().call("DELETE", "clusters", cluster, "reservations", number, override=OVERRIDE.get())
    return report.of_notes("sharing", [f"Reservation {number} is released."])


@command()
@argument("cluster", default="")
def who(cluster: str) -> Report:
    """Show who is running what, and who has reserved which nodes."""
    activity = Client().get("activity", cluster=cluster)
    lines = [
        f"{job['started_by'] or 'Patchbay'}: {job['title']} in {job['cluster']} (job {job['id']})"
        for job in activity["jobs"]
    ]
    lines += map(_describe_deployment, activity["deployments"])
    lines += map(_describe_reservation, activity["reservations"])
    lines = lines or ["Nothing is running, and no node is reserved."]
    notices = map("Notice {id}: {text}".format_map, activity["notices"])
    return report.of_notes("sharing", [*notices, *lines], **activity)


@command()
@number_argument
def dismiss(number: int) -> Report:
    """Dismiss a notice, such as that an admin overrode your reservation."""
    Client().call("DELETE", "me", "notices", number)
    return report.of_notes("sharing", [f"Notice {number} is dismissed."])


@command()
@cluster_argument
@argument("subject", required=False, help="A node, or NODE:PORT for the cable in that port.")
@argument("text", required=False, help="The new note. '' removes it.")
@option("--based-on", metavar="VERSION", help="Write it only if the note still has this version.")
def note(cluster: str, subject: str | None, **body: str | None) -> Report:
    """Show or write the notes on nodes and cables."""
    client = Client()
    route = ("clusters", cluster, "notes")
    if not subject:
        rows = client.get_all(*route)
    elif body["text"] is None:
        rows = [client.get(*route, subject)]
    else:
        rows = [client.call("PUT", *route, subject, body=body)]
    lines = list(map(_describe_note, rows)) or ["No node or cable has a note."]
    return report.of_notes("sharing", lines, notes=rows)


def _describe_deployment(row: Row) -> str:
    where = f"{listed(row['nodes'])} in {row['cluster']}"
    state = "" if row["state"] == "ready" else f": it is {row['state']}"
    return f"{row['owner'] or 'Patchbay'} serves {row['recipe']} on {where}{state}"


def _describe_reservation(row: Row) -> str:
    held = f"{row['holder']} holds {listed(row['nodes'])} in {row['cluster']}"
    reason = f": {row['note']}" if row["note"] else ""
    return f"{held} until {text.local_time(row['until'])} (reservation {row['id']}){reason}"


def _describe_note(row: Row) -> str:
    if not row["text"]:
        return f"{row['subject']} has no note."
    saved = f"{row['saved_by']}, {text.local_time(row['saved_at'])}"
    return f"{row['subject']} ({saved}): {row['text']}"
