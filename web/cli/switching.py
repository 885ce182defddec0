"""The commands that store, check and change switches."""

from argparse import Namespace
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from cluster.results import Problem, Result
from cluster.text import listed
from web.cli import report, terminal, text
from web.cli.client import Client
from web.cli.jobs import run_job
from web.cli.report import Report


def _call(args: Namespace, method: str, *route: str, **more: Any) -> dict[str, Any]:
    return Client().call(method, "clusters", args.cluster, "switches", *route, **more)


def _login(args: Namespace) -> dict[str, str]:
    values = {"model": args.model, "address": args.address, "user": args.user}
    if args.password_stdin:
        values["password"] = terminal.password_from_stdin()
    return {key: value for key, value in values.items() if value is not None}


def add(args: Namespace) -> Report:
    body = _login(args) | {"name": args.name, "fingerprint": args.fingerprint}
    if args.address and "password" not in body and terminal.can_ask():
        body["password"] = terminal.ask_password(f"Password of {args.name}: ")
    switch = _call(args, "POST", body=body)
    if not switch["address"]:
        return _report([switch])
    found = _preview(args)
    offered = _call(args, "GET", args.name)["offered_certificate"]
    if offered and not args.fingerprint:
        if not args.accept_certificate:
            try:
                terminal.confirm(f"{args.name} shows the certificate {offered}. Is that its own?")
            except Problem:
                fix = (
                    f"Compare it, then run: patchbay switch trust {args.cluster} {args.name}"
                    f" {offered}"
                )
                summary = f"{args.name} is stored, and its certificate is not accepted yet."
                return report.of_problem(
                    Problem("switch.certificate", summary, fix), offered_certificate=offered
                )
        _call(args, "POST", args.name, "certificate", body={"fingerprint": offered})
        found = _preview(args)
    switch = _call(args, "GET", args.name)
    return _report([switch]) if switch["seen_at"] else found


def edit(args: Namespace) -> Report:
    return _report([_call(args, "PATCH", args.name, body=_login(args))])


def trust(args: Namespace) -> Report:
    return _report(
        [_call(args, "POST", args.name, "certificate", body={"fingerprint": args.fingerprint})]
    )


def show(args: Namespace) -> Report:
    return _report(Client().every("switches", "clusters", args.cluster, "switches"))


def remove(args: Namespace) -> Report:
    _call(args, "DELETE", args.name, override=args.override)
    return show(args)


def plug(args: Namespace) -> Report:
    body = {"port": args.port, "far": args.far, "override": args.override}
    return _report([_call(args, "POST", args.name, "ports", body=body)])


def unplug(args: Namespace) -> Report:
    _call(args, "DELETE", args.name, "ports", port=args.port, override=args.override)
    return _report([_call(args, "GET", args.name)])


def commands(args: Namespace) -> Report:
    script = _call(args, "GET", args.name, "commands", lossless=args.lossless)["commands"]
    return report.of_results(document=script.rstrip("\n"))


def _preview(args: Namespace, lossless: str | None = None) -> Report:
    return run_job(
        Client(), args.cluster, "switch_preview", {"lossless": lossless and lossless == "on"}
    )


def check(args: Namespace) -> Report:
    preview = _preview(args)
    if preview["verdict"] != "pass":
        return preview
    found = [*map(Result.from_json, preview["findings"])] or [
        *map(Result.from_json, preview["results"])
    ]
    return report.of_results(found, job=preview["job"])


def apply(args: Namespace) -> Report:
    preview = _preview(args, args.lossless)
    if preview["verdict"] != "pass":
        return preview
    reasons = [*text.problems(preview | {"results": preview["findings"]})]
    diffs = [
        f"{diff['switch']}:\n{indent(diff['diff'], '    ')}" for diff in preview["switch_diffs"]
    ]
    if args.dry_run or not diffs:
        return preview | {
            "document": "\n".join([*reasons, *diffs, preview["results"][0]["summary"]])
        }
    if not args.yes:
        if terminal.can_ask():
            terminal.say("\n".join([*reasons, *diffs]))
        try:
            terminal.confirm(f"Make this change on {listed(preview['changed_switches'])}?")
        except Problem as problem:
            return report.of_problem(
                problem, switch_diffs=preview["switch_diffs"], changed_switches=[]
            )
    params = {"preview": preview["job"], "revert_after": args.revert_after, "force": args.force}
    return run_job(Client(), args.cluster, "switch_apply", params)


def _report(switches: list[dict[str, Any]]) -> Report:
    lines = [line for switch in switches for line in _lines(switch)] or ["No switch is stored."]
    return report.of_results(switches=switches, document="\n".join(lines))


def _lines(switch: dict[str, Any]) -> Iterator[str]:
    read = f", read {text.moment(switch['seen_at'])}" if switch["seen_at"] else ""
    yield (
        f"{switch['name']}: {switch['title']},"
        f" {'at ' + switch['address'] if switch['address'] else 'no login'}{read}"
    )
    if switch["offered_certificate"]:
        yield f"  It shows a certificate that nobody has accepted: {switch['offered_certificate']}"
    for row in switch["ports"]:
        far = "{node} Port {port}".format(**row["node"]) if row["node"] else ""
        far = "{switch} {port}".format(**row["link"]) if row["link"] else far
        seen, state = row["seen"], ""
        if seen and seen["linked"]:
            chip = "offloaded" if seen["offloaded"] else "not offloaded"
            state = (
                f"{seen['gbps']:g}G, {seen['fec']}, l2mtu {seen['l2mtu']}, {chip}, {seen['role']}"
            )
        elif seen:
            state = "no link" if seen["has_cable"] else "empty"
        yield f"  {row['port']:<16}{far or '-':<24} {state}".rstrip()
    yield from (f"  [ ] {item}" for item in switch["checklist"])
