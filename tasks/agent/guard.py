"""Applies a network change on the node, and rolls it back unless the panel confirms it.

That holds whatever becomes of the panel or the power. Arming saves the old state and starts two
watchers: a transient service that sleeps until the deadline, and a unit that runs at the next boot.
The change itself runs as a third service, so that losing SSH cannot stop it half way.
"""

import errno
import json
import os
import time
from contextlib import suppress

from . import memory, netstate
from .basics import Call, by_name
from .host import Host
from .netstate import State

HOME = "/var/lib/patchbay"
CHANGES = f"{HOME}/network"
PENDING = f"{CHANGES}/pending"
RESERVE = f"{CHANGES}/reserve"  # holds room on the disk for the rollback
RESERVE_BYTES = 1 << 16
FULL_DISK_SECONDS = 5
PACKAGE = f"{HOME}/patchbay_node"
SCRIPT = f"{HOME}/guard.py"
COMMAND = ["/usr/bin/python3", "-BEsS", SCRIPT]
UNIT = "/etc/systemd/system/patchbay-rollback.service"
UNIT_LINK = "/etc/systemd/system/multi-user.target.wants/patchbay-rollback.service"

SCRIPT_TEXT = """import sys
from patchbay_node import guard, host
guard.main(host.Host(), sys.argv[1:])
"""
UNIT_TEXT = f"""[Unit]
Description=Undo a network change that Patchbay never confirmed
ConditionPathExists={PENDING}
After=network.target NetworkManager.service systemd-networkd.service

[Service]
Type=oneshot
ExecStart={" ".join(COMMAND)} boot

[Install]
WantedBy=multi-user.target
"""


def _record(host: Host, change: str) -> dict[str, State]:
    """Return the states before and after a change."""
    text = host.read(f"{CHANGES}/{change}.json")
    if text is None:
        raise LookupError(f"its record of that change is gone from {CHANGES}")
    return dict(json.loads(text))


def _mark(host: Host, change: str, state: str, detail: str = "") -> None:
    host.write(f"{CHANGES}/{change}.state", json.dumps({"state": state, "detail": detail}))


def _marked(host: Host, change: str) -> dict[str, str]:
    text = host.read(f"{CHANGES}/{change}.state")
    return dict(json.loads(text)) if text else {"state": "absent", "detail": ""}


def _detach(host: Host, role: str, change: str, *arguments: str) -> None:
    unit = f"--unit=patchbay-{role}-{change}"
    ran = host.run(
        ["systemd-run", "--quiet", "--collect", unit, *COMMAND, role, change, *arguments]
    )
    if ran.code:
        raise RuntimeError(f"systemd-run failed: {ran.err.strip()}")


def _write_if_changed(host: Host, path: str, text: str) -> None:
    if host.read(path) != text:
        host.write(path, text, 0o644)


def install(call: Call, code: dict[str, str]) -> None:
    """Put this package on the disk, for the services that run without the panel."""
    for name, source in code.items():
        _write_if_changed(call.host, f"{PACKAGE}/{name}.py", source)
    _write_if_changed(call.host, SCRIPT, SCRIPT_TEXT)


def arm(
    call: Call,
    change: str,
    wanted: State,
    expected: dict[str, str | None],
    seconds: int,
    code: dict[str, str],
) -> None:
    """Save the present state, and start the watchers that restore it after `seconds`.

    `expected` is what the panel saw in each file. `code` is this package's source.
    """
    host = call.host
    host.make_folder(CHANGES, 0o700)
    with host.lock(CHANGES):
        if host.read(PENDING):
            raise RuntimeError("an earlier change is still waiting to be confirmed or undone")
        for path, text in expected.items():
            if host.read(path) != text:
                raise RuntimeError(f"{path} has been edited meanwhile")
        install(call, code)
        _write_if_changed(host, UNIT, UNIT_TEXT)
        host.link(UNIT_LINK, UNIT)
        wanted = netstate.sparing_copies(host, wanted)
        record = json.dumps({"before": netstate.snapshot(host, wanted), "after": wanted})
        host.write(RESERVE, os.urandom(RESERVE_BYTES // 2).hex() + record)
        host.write(f"{CHANGES}/{change}.json", record)
        _mark(host, change, "arming")
        host.write(PENDING, change)
    try:
        _detach(host, "watch", change, str(seconds))
        deadline = time.monotonic() + 10
        # Only the watcher itself marks the change as armed, which proves that it runs.
        while status(call, change)["state"] == "arming":
            if time.monotonic() > deadline:
                raise RuntimeError("its rollback service did not start")
            time.sleep(0.02)
    except Exception:
        host.remove(PENDING)
        raise


def start(call: Call, change: str) -> None:
    _detach(call.host, "apply", change)


def status(call: Call, change: str) -> dict[str, str]:
    """Return a change's state, and the detail of a failure.

    The state is absent, arming, armed, applying, applied, failed, confirmed, undoing, restored or
    unrestored.
    """
    # Read this first: a rollback records its end before it removes the marker.
    is_pending = call.host.read(PENDING) == change
    answer = _marked(call.host, change)
    if answer["state"] == "applied" and not is_pending:
        answer["state"] = "confirmed"  # removing the marker is the one write that confirms
    # Every rollback frees the reserve first, even on a full disk.
    elif (
        answer["state"] in ("applied", "unrestored") and is_pending and not call.host.glob(RESERVE)
    ):
        return {"state": "undoing", "detail": ""}
    return answer


def await_status(call: Call, change: str, states: list[str], seconds: float) -> dict[str, str]:
    """Return the status as soon as its state is one of these, or after `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        answer = status(call, change)
        if answer["state"] in states or time.monotonic() >= deadline or call.stop.wait(0.01):
            return answer


def confirm(call: Call, change: str) -> bool:
    """Make the change permanent. Return False if the node has rolled back already."""
    with call.host.lock(CHANGES):
        if status(call, change)["state"] not in ("applied", "confirmed"):
            return False
        if call.host.read(PENDING) == change:
            call.host.remove(PENDING)
        return True


def undo(call: Call, change: str) -> None:
    """Start the rollback now, even of a confirmed change."""
    host = call.host
    if status(call, change)["state"] in ("absent", "restored"):
        return
    if host.read(PENDING) not in (None, change):
        raise RuntimeError("another change is under way")
    host.remove(RESERVE)
    if host.read(PENDING) is None:
        host.write(PENDING, change)
    try:
        _detach(host, "undo", change)
    except RuntimeError:  # such as when an earlier undo still runs under that name
        _roll_back(host, change)


def record(call: Call, change: str) -> dict[str, State]:
    return _record(call.host, change)


def uninstall(call: Call) -> None:
    if call.host.read(PENDING):
        raise RuntimeError("a network change is still waiting to be confirmed or undone")
    for path in (UNIT_LINK, UNIT):
        call.host.remove(path)
    call.host.run(["rm", "-rf", CHANGES, PACKAGE, SCRIPT])
    # This fails unless it is empty: a panel on this node may keep its data there.
    call.host.run(["rmdir", HOME])


def _apply(host: Host, change: str) -> None:
    with host.lock(CHANGES):
        if host.read(PENDING) != change:
            return
        try:
            _mark(host, change, "applying")
            netstate.reach(host, _record(host, change)["after"])
            _mark(host, change, "applied")
        except Exception as error:
            host.remove(RESERVE)
            _mark(host, change, "failed", str(error))


def _undo(host: Host, change: str) -> None:
    """Roll back, even if a late confirmation arrives over a connection that the panel gave up."""
    _kill_apply(host, change)
    with host.lock(CHANGES), suppress(OSError):
        if _marked(host, change)["state"] == "applied" and host.read(PENDING) in (None, change):
            host.write(PENDING, change)  # the reserve is gone, so `status` now says "undoing"
    _roll_back_when_there_is_room(host, change)


def _kill_apply(host: Host, change: str) -> None:
    """Kill the service that applies the change, since a hung one holds the lock."""
    host.run(["systemctl", "kill", "--signal=KILL", f"patchbay-apply-{change}"])


def _roll_back_when_there_is_room(host: Host, change: str) -> None:
    """Roll back, waiting for room if another program has taken the reserve's too."""
    while host.read(PENDING) == change:
        try:
            _roll_back(host, change)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            time.sleep(FULL_DISK_SECONDS)


def _roll_back(host: Host, change: str) -> None:
    if host.read(PENDING) != change:
        return
    _kill_apply(host, change)
    with host.lock(CHANGES):
        if host.read(PENDING) != change:
            return
        host.remove(RESERVE)
        try:
            untouched = _marked(host, change)["state"] in ("arming", "armed")
            if not untouched:
                netstate.reach(host, _record(host, change)["before"])
        except Exception as error:
            _mark(host, change, "unrestored", str(error))
        else:
            _mark(host, change, "restored")
        host.remove(PENDING)


def _watch(host: Host, change: str, seconds: float) -> None:
    """Roll back at the deadline. It sleeps, as a systemd timer restarts at each daemon-reload."""
    deadline = time.monotonic() + seconds
    _mark(host, change, "armed")
    while host.read(PENDING) == change and time.monotonic() < deadline:
        time.sleep(0.2)
    _roll_back_when_there_is_room(host, change)


def main(host: Host, arguments: list[str]) -> None:
    match arguments:
        case ["watch", change, seconds]:
            _watch(host, change, float(seconds))
        case ["apply", change]:
            _apply(host, change)
        case ["undo", change]:
            _undo(host, change)
        case ["boot"]:
            _roll_back_when_there_is_room(host, host.read(PENDING) or "")
        case ["memory", orders]:
            memory.keep_above_floor(host, orders)
        case _:
            raise SystemExit(
                "usage: guard.py watch CHANGE SECONDS | apply CHANGE | undo CHANGE | boot"
                " | memory ORDERS"
            )


OPERATIONS = by_name(
    "guard.", install, arm, start, status, await_status, confirm, undo, record, uninstall
)
