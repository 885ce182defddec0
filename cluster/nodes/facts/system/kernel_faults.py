"""Finds GPU, NIC and system faults in the kernel's log, and rates each as its vendor does."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cluster.results import WORST_FIRST, Status

_VENDOR = "If it recurs, run `sudo nvidia-bug-report.sh` and open a case with the vendor."
_REBOOT = f"Reboot the node. {_VENDOR}"
_POWER_CYCLE = (
    "Unplug the node from the mains for a minute."
    " If it recurs, update its firmware, then ask the vendor."
)
_COOL = "Give the node more air, and cap its clock with `sudo nvidia-smi -lgc 0,2000`."


class Fault(NamedTuple):
    check: str
    status: Status
    what: str  # begins in lower case, and has its full stop
    fix: str = ""
    xid: int | None = None


# What each immediate action in NVIDIA's catalogue means here. A GB10's GPU is reset by rebooting
# the node.
_RESET: tuple[Status, str, str] = ("fail", "NVIDIA says that the GPU must be reset", _REBOOT)
_ACTIONS: dict[str, tuple[Status, str, str]] = {
    "IGNORE": ("info", "NVIDIA says that this needs no action", ""),
    "WORKFLOW_XID_45": (
        "info",
        "NVIDIA says that this only follows from another error, or from a program's end",
        "",
    ),
    "RESTART_APP": (
        "warn",
        "NVIDIA says to restart the program, and that the GPU needs no reset",
        f"Launch the model again, and try another image or backend. {_VENDOR}",
    ),
    "RESET_GPU": _RESET,
    "WORKFLOW_XID_48": _RESET,
    "RESTART_VM": _RESET,
    "RESTART_BM": ("fail", "NVIDIA says that the node must be restarted", _REBOOT),
    "": ("warn", "NVIDIA's catalogue gives no action for it", _VENDOR),
}
_INVESTIGATE: tuple[Status, str, str] = (
    "fail",
    "NVIDIA says that this must be looked into",
    _REBOOT,
)

_XID = re.compile(r"\bXid \([^)\n]{0,60}\):? ?(\d{1,4})\b(.*)")
_MLX5 = r"mlx5\w{0,9} .{0,200}"
_SEVERITY = r"Health issue observed.{0,80}severity"
_LEAK = "Will cause a leak of a command resource"
# A line, and its fault. The NIC's are those that the mlx5 driver logs as errors.
_LINES = {
    r"fallen off the bus": Fault(
        "gpu.lost",
        "fail",
        "the GPU has fallen off the bus: the driver can no longer reach it.",
        _REBOOT,
    ),
    r"RmInitAdapter failed|rm_init_adapter failed": Fault(
        "gpu.start", "fail", "the driver could not start the GPU.", _POWER_CYCLE
    ),
    r"NVRM: API mismatch": Fault(
        "gpu.driver",
        "fail",
        "the GPU driver was updated, but the old one is still loaded.",
        "Reboot the node.",
    ),
    rf"health compromised|{_MLX5}(?:Fatal error \d+ detected|{_SEVERITY}\([0-3]\))": Fault(
        "nic.health",
        "fail",
        "the ConnectX-7's firmware failed its driver's health check.",
        _POWER_CYCLE,
    ),
    rf"{_LEAK}|{_MLX5}(?:firmware internal error|health recovery failed)": Fault(
        "nic.health",
        "fail",
        "the ConnectX-7's firmware stopped answering its driver.",
        _POWER_CYCLE,
    ),
    rf"{_MLX5}{_SEVERITY}\(4\)": Fault(
        "nic.health",
        "warn",
        "the ConnectX-7's firmware reported a warning about its health.",
        _POWER_CYCLE,
    ),
    r"mlx5_core.{0,200}(?:probe .{0,40}failed with error|mlx5_(?:load|init)_one failed)": Fault(
        "nic.start", "fail", "the driver could not start the ConnectX-7.", _POWER_CYCLE
    ),
    rf"{_MLX5}High [Tt]emperature": Fault(
        "nic.heat", "warn", "the ConnectX-7 or its cable is too hot.", _COOL
    ),
    rf"{_MLX5}Cable error": Fault(
        "cable.error",
        "warn",
        "the ConnectX-7 refused a cable.",
        "Reseat or change the cable, then reboot.",
    ),
    rf"{_MLX5}(?:TX timeout|transmit queue \d+ timed out)|NETDEV WATCHDOG: .{{0,40}}mlx5": Fault(
        "nic.stall", "warn", "a send queue of the ConnectX-7 stalled.", _POWER_CYCLE
    ),
    r"[Cc]ritical temperature reached|Temperature too high": Fault(
        "kernel.heat", "fail", "the node overheated, and shut itself down.", _COOL
    ),
    r"Kernel panic - not syncing|Internal error: Oops|Unable to handle kernel|kernel BUG at": Fault(
        "kernel.crash", "fail", "the kernel crashed.", _REBOOT
    ),
    r"BUG: soft lockup|hard LOCKUP|rcu_\w{1,20} (?:self-)?detected stall": Fault(
        "kernel.lockup",
        "fail",
        "a processor locked up. On a GB10 that often follows a lack of memory.",
        _REBOOT,
    ),
    r"task \S{1,40} blocked for more than": Fault(
        "kernel.hung",
        "warn",
        "a process hung in the kernel for minutes.",
        "Check that memory and disk are not full.",
    ),
    r"I/O error, dev nvme|EXT4-fs error|nvme\d+: controller is down": Fault(
        "disk.errors",
        "fail",
        "the disk reported errors.",
        "Back up your files, and ask the vendor.",
    ),
}

PATTERN = "|".join([r"Xid \(", *_LINES])  # also for `journalctl --grep`


@cache
def _catalogue() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("xids.toml").read_text("utf-8"))


def _xid(code: int, rest: str) -> Fault:
    description, action = _catalogue().get(
        str(code), ["a code that is not in our copy of the catalogue", ""]
    )
    if action == "XID_154":  # the line itself names the action
        action = "IGNORE" if re.search(r"to \w+ \(None\)", rest) else "RESET_GPU"
    status, advice, fix = _ACTIONS.get(action, _INVESTIGATE)
    return Fault(
        "gpu.xid", status, f"the GPU reported Xid {code} ({description}). {advice}.", fix, code
    )


def _faults(text: str) -> Iterator[Fault]:
    xids = [_xid(int(code), rest) for code, rest in _XID.findall(text)]
    yield from xids
    for pattern, fault in _LINES.items():
        is_repeat = fault.check == "gpu.lost" and any(xid.xid == 79 for xid in xids)
        if not is_repeat and re.search(pattern, text):
            yield fault


def find_faults(text: str) -> list[Fault]:
    """Return each fault once, the most severe first."""
    return sorted(dict.fromkeys(_faults(text)), key=lambda fault: WORST_FIRST.index(fault.status))
