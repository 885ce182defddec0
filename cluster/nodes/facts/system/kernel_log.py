"""Parses the kernel's log, from `journalctl -k` or `dmesg`."""

import re
from typing import Literal, NamedTuple

from cluster.nodes.facts.raw import Output, Raw, Request
from cluster.nodes.facts.system import kernel_faults

Kind = Literal["boot", "removal", "plugin", "module", "fatal", "correctable", "power", "no_memory"]

BOOT_SECONDS = 60  # the driver reports the cables that it finds well within this
_KINDS: dict[Kind, str] = {
    "boot": r"Linux version|Hotplug enabled",
    "removal": r"cx7-pcie-hotplug \S+ Cable removal",  # power saving has taken the NIC off the bus
    "plugin": r"cx7-pcie-hotplug \S+ Cable plugin",
    "module": r"module \d+, Cable plugged",  # also printed when the driver loads
    "fatal": r"Uncorrect\w+ \(Fatal\)",
    "correctable": r"severity=Correct",  # harmless when a cable is pulled
    "power": r"insufficient power on the PCIe slot",  # healthy units print it too
    "no_memory": r"NV_ERR_NO_MEMORY",
}
_WANTED: tuple[Kind, ...] = ("boot", "removal", "plugin", "module", "fatal")
_GREP = "|".join([*(_KINDS[kind] for kind in _WANTED), kernel_faults.PATTERN])
_JOURNAL = ["-q", "--no-pager", "-o", "short-monotonic", "--grep", _GREP]
_NO_SUCH_BOOT = re.compile("No journal boot entry found|No such boot ID|no persistent journal")

THIS_BOOT, LAST_BOOT = "kernel log", "kernel log of the last boot"
ROOT_REQUEST = Request(commands={THIS_BOOT: ["journalctl", "-k", "-b", "0", *_JOURNAL]})
LAST_BOOT_REQUEST = Request(  # for root too
    commands={
        LAST_BOOT: ["journalctl", "-k", "-b", "-1", *_JOURNAL],
        "last boot": ["journalctl", "-k", "-b", "-1", "-n", "200", "-q", "-o", "cat", "--no-pager"],
    }
)


class Entry(NamedTuple):
    kind: Kind
    seconds: float | None  # since boot; None if the line has another kind of time, or none
    line: str

    @property
    def concerns_nic(self) -> bool:
        """Return whether the line is about the ConnectX-7, which has PCI domains 0000 and 0002."""
        return bool(re.search(r"mlx5|cx7|\b000[02]:\w\w:\w\w\.\d", self.line))


def is_final(output: Output) -> bool:
    """Return whether journalctl has read the log, or has found that there is no such boot.

    It exits with 1 for that, and also when no line matches.
    """
    return output.ok or (
        output.code == 1 and (not output.err or bool(_NO_SUCH_BOOT.search(output.err)))
    )


def parse_kernel_log(text: str) -> list[Entry]:
    """Return the lines about the NIC, PCIe or GPU memory."""
    entries = []
    for line in text.splitlines():
        kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, line)), None)
        if kind:
            stamp = re.match(r"\s*\[\s*([0-9]+\.[0-9]+)\]\s*(\S+ kernel: )?", line)
            seconds = float(stamp[1]) if stamp else None
            message = line[stamp.end() :] if stamp else line
            entries.append(Entry(kind, seconds, message.strip()))
    return entries


def of_this_boot(raw: Raw) -> list[Entry]:
    """Return the entries since the last boot. Empty if the node keeps no kernel log."""
    return parse_kernel_log(raw.stdout(THIS_BOOT) or "")


def late_plugs(entries: list[Entry]) -> list[Entry]:
    """Return the entries for cables that were plugged in while the node was running."""
    late, removed = [], False
    for entry in entries:
        removed = removed or entry.kind == "removal"
        after_boot = (
            entry.kind == "plugin" if entry.seconds is None else entry.seconds > BOOT_SECONDS
        )
        if entry.kind in ("plugin", "module") and (removed or after_boot):
            late.append(entry)
    return late


def fatal_errors(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.kind == "fatal" and entry.concerns_nic]
