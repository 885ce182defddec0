"""Shuts nodes down, waits until they have halted, and waits for them to come back."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from cluster.nodes.facts.identity import BOOT_FILES, parse_boot
from cluster.nodes.facts.packages import installing
from cluster.nodes.facts.raw import Request
from cluster.results import Problem
from tasks.jobs.run import Run, raise_any
from tasks.maintenance import rebooting
from tasks.nodes.boots import boot_of
from tasks.power import absences, cut_safety
from tasks.power.outlet import Outlet
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable

SILENT_WITHIN_SECONDS = 300
HALT_SECONDS = 120  # after SSH has ended; systemd gives a service 90 to stop
SYNC_SECONDS = 120
STANDBY_WATTS = 10  # an idle unit draws over 20
AUTO_BOOT = (
    "Press its power button. In its UEFI, set Advanced, Power On Behavior, After Power Loss"
    " Behavior to Auto Boot."
)


def read_boots(run: Run, step: str, nodes: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Return the boots of the nodes that answer, and the silent nodes. Raise for a refusal."""
    boots, failed = run.attempt(step, boot_of, nodes)
    absences.note_answers(run.cluster, boots)
    raise_any(problem for problem in failed.values() if not isinstance(problem, Unreachable))
    return boots, list(failed)


def save_data(remote: Remote) -> None:
    remote.run(["sync"], timeout=SYNC_SECONDS)


def shut_down(run: Run, nodes: Collection[str], outlets: Mapping[str, Outlet]) -> dict[str, bool]:
    """Shut the nodes down, and return what `await_halt` does. One that fails stops no other."""
    return await_halt(run, request(run, nodes), outlets)


def request(run: Run, nodes: Collection[str], delay: int = 1) -> list[str]:
    """Shut the nodes down once none is installing. Report those that refuse, and return the rest.

    A timer lets the answer arrive before SSH ends.
    """

    def power_off(remote: Remote) -> None:
        timer = [f"--on-active={delay}", "--timer-property=AccuracySec=100ms"]
        with suppress(Unreachable):  # it may have begun all the same
            ran = remote.run(["systemd-run", "--quiet", *timer, "systemctl", "poweroff"], root=True)
            failure = f"{remote.name} would not shut down"
            remote.require(ran, "power.shutdown", failure, "Run there: sudo poweroff")

    cut_safety.await_installers(run, nodes)
    wanted = installing.REQUEST | Request(files=BOOT_FILES)
    reports = run.each("", lambda remote: remote.gather(wanted), nodes)
    run.cluster.mark_changed()
    by = str(run.job.started_by or "")
    for name, raw in reports.items():
        absences.note_off(run.nodes[name], by, parse_boot(raw), installing.work_of(raw))
    done, failed = run.attempt("Shut down", power_off, nodes)
    _report_still_running(run, failed)
    return list(done)


def await_halt(run: Run, nodes: Collection[str], outlets: Mapping[str, Outlet]) -> dict[str, bool]:
    """Wait until the nodes are silent and, if their plugs are to be cut, have halted.

    Return for each silent one whether it has: it has not if its plug still delivers power.
    """

    def has_halted(remote: Remote) -> bool:
        _await_silence(run, remote)
        outlet = outlets.get(remote.name)
        if outlet is None:
            return True
        watts = None
        deadline = time.monotonic() + HALT_SECONDS
        while time.monotonic() < deadline:
            watts = outlet.watts()
            if watts is not None and watts < STANDBY_WATTS:
                return True
            run.sleep(1 if watts is None else 0.3)
        return watts is None

    halted, failed = run.attempt("Halt", has_halted, nodes)
    _report_still_running(run, failed)
    return halted


def _report_still_running(run: Run, failed: Mapping[str, Problem]) -> None:
    absent = absences.of_cluster(run.cluster)
    for name, problem in failed.items():
        run.report(problem.result)
        if name in absent:
            absences.note_back(run.nodes[name], absent[name].boot)


def _await_silence(run: Run, remote: Remote) -> None:
    for _ in run.polls(SILENT_WITHIN_SECONDS, 0.3):
        try:
            boot_of(remote)
        except Unreachable:
            return
        except Problem:  # logins are refused while it goes down
            continue
    summary = f"{remote.name} still answers, {SILENT_WITHIN_SECONDS} s after it was to shut down."
    fix = "Run there: systemd-inhibit --list"
    raise Problem("power.shutdown", summary, fix, [remote.name])


def await_return(run: Run, boots: Mapping[str, str]) -> dict[str, str]:
    """Wait for the nodes to boot, record those that have, and return their present boot ids.

    `boots` are the old ones.
    """
    absent = absences.of_cluster(run.cluster)
    may_flash = any(absent[name].installing for name in boots if name in absent)
    minutes = rebooting.FIRMWARE_MINUTES if may_flash else rebooting.RETURN_MINUTES
    try:
        rebooting.await_return(run, boots, minutes, AUTO_BOOT)
    finally:
        with run.shielded():
            now, _ = run.attempt("", boot_of, boots)
            absences.note_answers(run.cluster, now)
            absences.note_missing(run.cluster, boots)
    return now


def await_links(run: Run) -> None:
    """Wait for the addresses that the cabled ports had, which come up after SSH answers."""
    away = absences.of_cluster(run.cluster)
    cables = (
        c for c in run.cluster.known_wiring().cables if not any(e.node in away for e in c.ends)
    )
    expected = {
        (end.node, address)
        for cable in cables
        for end in cable.ends
        for half, held in run.nodes[end.node].profile.get("addresses", {}).items()
        for address in (held if half.startswith(str(end.port)) else ())
    }
    nodes = {node for node, _ in expected}
    for _ in run.polls(rebooting.SETTLE_SECONDS, 0.5):
        links = rebooting.links_now(run, nodes)
        if expected <= {(node, link.split()[1]) for node in links for link in links[node]}:
            return
