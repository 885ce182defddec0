"""Changes the network of several nodes together: all confirm, or all roll back.

`tasks.agent.guard` is the part that runs on each node.
"""

import secrets
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cluster.models.jobs import Job
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.kind import nothing_to_recover
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Run
from tasks.remote import agent_client, login
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable

ROLLBACK_SECONDS = 90
APPLY_SECONDS = 40  # for the change to take effect, or half the deadline if that is more
CONFIRM_SECONDS = 1.5  # held in reserve, so that no node's deadline falls among the confirmations
RESTORE_SECONDS = 20
INSPECT_SECONDS = 5
ROLLBACK_STATES = ("undoing", "restored", "unrestored")
ROLLED_BACK = "it rolled back by itself, because it restarted or got no confirmation in time"


class TargetState(NamedTuple):
    state: dict[str, Any]
    expected: dict[str, str | None]  # what these files must still hold


class NetworkChangeOutput(JobOutput):
    change: str = ""  # the name under which the nodes keep their old state
    changed: list[str] = []


def change_network(
    run: Run[NetworkChangeOutput],
    wanted: Mapping[str, TargetState],
    seconds: int = ROLLBACK_SECONDS,
    test_links: Callable[[float], list[Result]] = lambda deadline: [],
) -> bool:
    """Apply the states, and return True once every node has confirmed.

    Otherwise report why not, and roll the nodes back. `test_links` returns the new network's
    faults, and may try until the deadline.
    """
    change = secrets.token_hex(8)
    run.output.change = change
    run.output.changed = list(wanted)
    run.save_output()
    armed_at = time.monotonic()
    deadline = armed_at + min(seconds - CONFIRM_SECONDS, max(APPLY_SECONDS, seconds / 2))
    confirmed = touched = False

    def arm(remote: Remote) -> None:
        state, expected = wanted[remote.name]
        remote.call(
            "guard.arm",
            True,
            change=change,
            wanted=state,
            expected=expected,
            seconds=seconds,
            code=agent_client.sources(),
        )
        remote.log(
            "saved its network;"
            f" it rolls back by itself in {seconds} s, or at its next boot, unless confirmed"
        )

    try:
        with run.shielded():  # or an undo could overtake the arming
            run.each("Prepare rollback", arm, wanted)
        run.check()
        touched = True
        run.each("Apply", lambda remote: _apply(run, remote, change, deadline), wanted)
        run.each("Reconnect", lambda remote: _reconnect(run, remote, change, deadline), wanted)
        faults = test_links(deadline)
        if faults:
            # If a node has rolled back meanwhile, that is the cause, and not a cable.
            run.each("", lambda remote: _check_applied(run, remote, change, deadline), wanted)
            run.report(*faults)
            return False
        run.check()
        with run.shielded():
            run.each("Confirm", lambda remote: _confirm(remote, change), wanted)
        confirmed = True
    except Problem as problem:
        if not touched:
            raise
        run.report(*problem.results)
    finally:
        if not confirmed:
            run.output.changed = []
            with run.shielded():
                roll_back(run, change, list(wanted), armed_at + seconds if touched else 0)
    return confirmed


def _retry(run: Run, deadline: float, act: Callable[[], Any]) -> Any:
    """Call `act` until the deadline, since a node may not answer while its network reloads."""
    while True:
        try:
            return act()
        except Unreachable:
            if time.monotonic() > deadline:
                raise
            run.sleep(0.3)


def status_of(run: Run, remote: Remote, change: str, deadline: float) -> dict[str, str]:
    return dict(_retry(run, deadline, lambda: remote.call("guard.status", True, change=change)))


def _await(
    run: Run, remote: Remote, change: str, states: Collection[str], deadline: float
) -> dict[str, str]:
    """Return the change's status once it is in one of the states, or at the deadline."""

    def ask() -> Any:
        seconds = min(1, deadline - time.monotonic())  # reconnecting may make it late
        return remote.call(
            "guard.await_status", True, change=change, states=list(states), seconds=seconds
        )

    while True:
        status = dict(_retry(run, deadline, ask))
        if status["state"] in states or time.monotonic() >= deadline:
            return status


def _apply(run: Run, remote: Remote, change: str, deadline: float) -> None:
    with suppress(Unreachable):  # it may have started all the same
        remote.call("guard.start", True, change=change)
    _require_applied(
        remote, _await(run, remote, change, ("applied", "failed", *ROLLBACK_STATES), deadline)
    )


def _check_applied(run: Run, remote: Remote, change: str, deadline: float) -> None:
    _require_applied(remote, status_of(run, remote, change, deadline))


def _reconnect(run: Run, remote: Remote, change: str, deadline: float) -> None:
    """Check that a new connection gets through, and not just because the node rolled back."""
    _retry(run, deadline, lambda: login.require_reachable(remote.session.target))
    _check_applied(run, remote, change, deadline)


def _confirm(remote: Remote, change: str) -> None:
    if not remote.call("guard.confirm", True, change=change):
        raise _failure(remote, ROLLED_BACK)


def _require_applied(remote: Remote, status: dict[str, str]) -> None:
    if status["state"] != "applied":
        late = ROLLED_BACK if status["state"] in ROLLBACK_STATES else "it did not finish in time"
        raise _failure(remote, status["detail"] or late)


def _failure(remote: Remote, why: str) -> Problem:
    summary = f"{remote.name} did not take the change: {why}."
    fix = "Fix that, and apply again. If the node is slow, allow more time before the rollback."
    return Problem("network.apply", summary, fix, [remote.name])


def roll_back(run: Run, change: str, nodes: list[str], own_deadline: float) -> None:
    """Roll each node back now, and report its state. A cut-off one does so at its deadline."""

    def undo(remote: Remote) -> None:
        call = partial(remote.call, "guard.undo", True, change=change)
        _retry(run, own_deadline + RESTORE_SECONDS, call)
        deadline = time.monotonic() + RESTORE_SECONDS
        status = _await(run, remote, change, ("absent", "restored", "unrestored"), deadline)
        if status["state"] not in ("absent", "restored"):
            detail = status["detail"] or "it is still rolling back"
            summary = f"{remote.name} is not wholly back on its old network: {detail}."
            fix = "Validate to see what differs, and apply again."
            raise Problem("network.restore", summary, fix, [remote.name])

    back, failed = run.attempt("Roll back", undo, nodes)
    if back:
        summary = (
            f"Nothing has changed on {listed(back)}: the old files, addresses and MTU are in place."
        )
        run.report(Result("network.restore", "info", tuple(back), summary))
    if failed:
        run.cluster.mark_changed()
    for name, problem in failed.items():
        if isinstance(problem, Unreachable):
            summary = (
                f"{name} does not answer. It undoes an unconfirmed change by itself,"
                " at the latest when it boots, but keeps one that it had just confirmed."
            )
            fix = "Apply again once it is back."
            run.report(Result("network.restore", "unknown", (name,), summary, fix))
        else:
            run.report(problem.result)


def recover(run: Run[NetworkChangeOutput], interrupted: Job, is_recorded: bool) -> list[str] | None:
    """Leave the nodes of an interrupted change all old or all new. Return them if it stands.

    A change `is_recorded` only after all have confirmed it.
    A node that has gone away since is then no reason to send the others back.
    """
    output = NetworkChangeOutput.model_validate(interrupted.output)
    newer = run.cluster.jobs.filter(pk__gt=interrupted.pk, output__has_key="change")
    if not output.change or newer.exists():
        run.report(nothing_to_recover(interrupted.pk))
        return None
    nodes = [name for name in output.changed if name in run.nodes]
    with run.shielded():
        if is_recorded or _all_confirmed(run, output.change, nodes):
            run.output.changed = nodes
            return nodes
        roll_back(run, output.change, nodes, own_deadline=0)
    return None


def _all_confirmed(run: Run, change: str, nodes: list[str]) -> bool:
    deadline = time.monotonic() + INSPECT_SECONDS
    statuses, away = run.attempt(
        "Check state", lambda remote: status_of(run, remote, change, deadline), nodes
    )
    return not away and all(status["state"] == "confirmed" for status in statuses.values())


def change_stands(interrupted: Job, nodes: list[str]) -> Result:
    summary = f"Every node had confirmed “{interrupted.title}”, so the change is kept."
    return Result("network.apply", "pass", tuple(nodes), summary)
