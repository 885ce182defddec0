"""The `switch` commands, which store, check and change switches."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from click import Choice, IntRange, argument, option

from cluster.results import Problem, Result
from cluster.text import listed
from web.core.cli import report, terminal, text
from web.core.cli.client import Client
from web.core.cli.commands import (
    Group,
    cluster_argument,
    dry_run_option,
    flag,
    force_option,
    yes_option,
)
from web.core.cli.report import Report, Row
from web.jobs.cli import OVERRIDE, override_option, run_job

switch = Group("switch", help="Store, check and change switches.")

name_argument = argument("name")
model_option = option("--model", type=Choice(["crs812", "other"]), help="The default is crs812.")
address_option = option(
    "--address", metavar="HOST[:PORT]", help="Where to log in to a CRS812, over HTTPS."
)
user_option = option("--user", metavar="NAME", help="The default is admin.")
password_option = flag("--password-stdin", help="Read its password from stdin.")


@switch.command()
@cluster_argument
@name_argument
@model_option
@address_option
@user_option
@password_option
@option("--fingerprint", metavar="SHA256", default="", help="Trust this certificate.")
@flag("--accept-certificate", help="Trust the certificate that it shows now.")
def add(
    cluster: str, name: str, fingerprint: str, accept_certificate: bool, **login: Any
) -> Report:
    """Store a switch."""
    body = _login_body(**login) | {"name": name, "fingerprint": fingerprint}
    if login["address"] and "password" not in body and terminal.can_ask():
        body["password"] = terminal.ask_password(f"Password of {name}: ")
    stored = _call("POST", cluster, body=body)
    if not stored["address"]:
        return _report(stored)
    preview = _preview(cluster)
    offered = _call("GET", cluster, name)["offered_certificate"]
    if offered and not fingerprint:
        try:
            if not accept_certificate:
                terminal.confirm(f"{name} shows the certificate {offered}. Is that its own?")
        except Problem:
            summary = f"{name} is stored, and its certificate is not accepted yet."
            fix = f"Compare it, then run: patchbay switch trust {cluster} {name} {offered}"
            problem = Problem("switch.certificate", summary, fix)
            return report.of_problem(problem, offered_certificate=offered)
        _call("POST", cluster, name, "certificate", body={"fingerprint": offered})
        preview = _preview(cluster)
    stored = _call("GET", cluster, name)
    return _report(stored) if stored["seen_at"] else preview


@switch.command()
@cluster_argument
@name_argument
@model_option
@address_option
@user_option
@password_option
def edit(cluster: str, name: str, **login: Any) -> Report:
    """Change how Patchbay logs in to a switch."""
    return _report(_call("PATCH", cluster, name, body=_login_body(**login)))


@switch.command()
@cluster_argument
@name_argument
@argument("fingerprint")
def trust(cluster: str, name: str, **body: str) -> Report:
    """Accept a switch's certificate."""
    return _report(_call("POST", cluster, name, "certificate", body=body))


@switch.command("list")
@cluster_argument
def list_switches(cluster: str) -> Report:
    """List the switches, with their ports or their checklists."""
    return _report(*Client().get_all("clusters", cluster, "switches"))


@switch.command()
@cluster_argument
@name_argument
@override_option
def remove(cluster: str, name: str) -> Report:
    """Forget a switch. The switch keeps its settings."""
    _call("DELETE", cluster, name, override=OVERRIDE.get())
    return _report(*Client().get_all("clusters", cluster, "switches"))


@switch.command()
@cluster_argument
@name_argument
@argument("port")
@argument("far", help="The cable's other end, such as spark1:0 or switch2:PORT.")
@override_option
def plug(cluster: str, name: str, **body: str) -> Report:
    """Record what is plugged into a port."""
    return _report(_call("POST", cluster, name, "ports", body=body | {"override": OVERRIDE.get()}))


@switch.command()
@cluster_argument
@name_argument
@argument("port")
@override_option
def unplug(cluster: str, name: str, port: str) -> Report:
    """Forget what is plugged into a port."""
    _call("DELETE", cluster, name, "ports", port=port, override=OVERRIDE.get())
    return _report(_call("GET", cluster, name))


@switch.command()
@cluster_argument
@name_argument
@flag("--lossless", help="Include flow control (PFC and ECN).")
def commands(cluster: str, name: str, lossless: bool) -> Report:
    """Print the commands that set up a CRS812 from its factory state."""
    script = _call("GET", cluster, name, "commands", lossless=lossless)["commands"]
    return report.of_results(document=script.rstrip("\n"))


@switch.command()
@cluster_argument
def check(cluster: str) -> Report:
    """Read the switches, and say what is wrong on them."""
    preview = _preview(cluster)
    if preview["verdict"] != "pass":
        return preview
    rows = preview["findings"] or preview["results"]
    return report.of_results(map(Result.from_json, rows), job=preview["job"])


@switch.command()
@cluster_argument
@option("--lossless", type=Choice(["on", "off"]), help="Also set flow control (PFC and ECN).")
@option(
    "--revert-after",
    metavar="SECONDS",
    type=IntRange(5, 600),
    help="How long a switch waits for confirmation before it undoes the change (default: 120).",
)
@dry_run_option
@yes_option
@force_option
@override_option
def apply(cluster: str, lossless: str | None, dry_run: bool, yes: bool, **params: Any) -> Report:
    """Show the change that the switches need, then make it."""
    preview = _preview(cluster, lossless == "on" if lossless else None)
    if preview["verdict"] != "pass":
        return preview
    diffs = preview["switch_diffs"]
    details = list(text.problems({"results": preview["findings"]}))
    details += [f"{diff['switch']}:\n{indent(diff['diff'], '    ')}" for diff in diffs]
    if dry_run or not diffs:
        return preview | {"document": "\n".join([*details, preview["results"][0]["summary"]])}
    if not yes:
        try:
            terminal.confirm(f"Make this change on {listed(preview['changed_switches'])}?", details)
        except Problem as problem:
            return report.of_problem(problem, switch_diffs=diffs, changed_switches=[])
    return run_job(cluster, "switch_apply", params | {"preview": preview["job"]})


def _call(method: str, cluster: str, *route: str, **more: Any) -> Row:
    return Client().call(method, "clusters", cluster, "switches", *route, **more)


def _login_body(password_stdin: bool, **values: str | None) -> dict[str, str]:
    if password_stdin:
        values["password"] = terminal.password_from_stdin()
    return {key: value for key, value in values.items() if value is not None}


def _preview(cluster: str, lossless: bool | None = None) -> Report:
    return run_job(cluster, "switch_preview", {"lossless": lossless})


def _report(*switches: Row) -> Report:
    lines = [line for row in switches for line in _switch_lines(row)]
    return report.of_results(switches=switches, document="\n".join(lines) or "No switch is stored.")


def _switch_lines(row: Row) -> Iterator[str]:
    login = f"at {row['address']}" if row["address"] else "no login"
    read = f", read {text.local_time(row['seen_at'])}" if row["seen_at"] else ""
    yield f"{row['name']}: {row['title']}, {login}{read}"
    if row["offered_certificate"]:
        yield f"  It shows a certificate that nobody has accepted: {row['offered_certificate']}"
    for port in row["ports"]:
        yield f"  {port['port']:<16}{_far_end(port):<24} {_link_state(port['seen'])}".rstrip()
    yield from (f"  [ ] {item}" for item in row["checklist"])


def _far_end(port: Row) -> str:
    if port["link"]:
        return "{switch} {port}".format_map(port["link"])
    return "{node} Port {port}".format_map(port["node"]) if port["node"] else "-"


def _link_state(seen: Row | None) -> str:
    if not seen:
        return ""
    if not seen["linked"]:
        return "no link" if seen["has_cable"] else "empty"
    chip = "offloaded" if seen["offloaded"] else "not offloaded"
    return f"{seen['gbps']:g}G, {seen['fec']}, l2mtu {seen['l2mtu']}, {chip}, {seen['role']}"
