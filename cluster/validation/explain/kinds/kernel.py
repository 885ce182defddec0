"""Explains the kernel's log and `lspci`."""

import re

from cluster.nodes.facts.network.sysfs import FULL_PCIE, Pcie
from cluster.nodes.facts.system import kernel_faults
from cluster.nodes.facts.system.kernel_log import fatal_errors, late_plugs, parse_kernel_log
from cluster.results import Result, verdict_of
from cluster.text import counted
from cluster.validation.checks.host.resources import OUT_OF_MEMORY
from cluster.validation.checks.network.pcie import is_narrow
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.kinds.perftest import REBOOT
from cluster.validation.explain.logs import READY
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, first

_KERNEL_LINE = r"(?:mlx5_core|pcieport) \w{4}:|cx7-pcie-hotplug|NVRM: |available PCIe bandwidth"
_LOG = f"{_KERNEL_LINE}|{OUT_OF_MEMORY.pattern}|{kernel_faults.PATTERN}"
_NIC_LINK = (
    rf"mlx5_core (\S+): ({NUMBER}) Gb/s available PCIe bandwidth[ ,(]+(?:limited by )?({NUMBER})"
    r" GT/s PCIe x(\d+)"
)
HARMLESS_REFUSALS = 2  # the driver may report one refused allocation from two places
_JUDGED = re.compile(
    r"NV_ERR_NO_MEMORY|Xid \(|\bCorrect(?:ed|able)|error status/mask|Health issue observed"
)
_ADDRESS = r"(?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d"
_STATUS = rf"LnkSta: Speed ({NUMBER})GT/s[^,]{{0,20}}, Width x(\d+)"


def _judge_pcie(reading: Reading, function: str, link: Pcie) -> None:
    address = function.rpartition(".")[0]
    place = f" at {address}" if address else ""
    shown = f"The ConnectX-7's PCIe link{place} runs at {link.gigatransfers:g} GT/s x{link.width}"
    if is_narrow(link):
        summary = (
            f"{shown} instead of {FULL_PCIE.gigatransfers:g} GT/s x{FULL_PCIE.width},"
            " so that half of each port is slow."
        )
        fix = "Unplug the mains for a minute. If it stays, open a case with the vendor."
        reading.add("fail", "nic.pcie", summary, fix)
    else:
        reading.add("pass", "nic.pcie", f"{shown}, as it should.")


@kind("dmesg", "kernel log", _LOG, once=(r"Linux version \d",))
def kernel_log(section: Section, reading: Reading) -> None:
    entries = parse_kernel_log(section.text)
    links = section.every(_NIC_LINK)
    faults = kernel_faults.find_faults(section.text)
    plugs = [entry.kind for entry in entries if entry.kind in ("removal", "plugin", "module")]
    reading.values = values = {
        "hot_plugged": bool(late_plugs(entries)),
        "nic_removed": plugs[-1:] == ["removal"],
        "out_of_memory": _ran_out_of_memory(section.text),
        "xids": list(dict.fromkeys(fault.xid for fault in faults if fault.xid is not None)),
        "faults": list(dict.fromkeys(fault.check for fault in faults if fault.status != "info")),
        "fatal_pcie_errors": len(fatal_errors(entries)),
        "firmware": section.first(r"mlx5_core \S+ firmware version: ([\d.]+)"),
        "pcie_gbps": min((float(gbps) for _, gbps, _, _ in links), default=None),
    }
    for function, _, speed, width in links:
        _judge_pcie(reading, function, Pcie(int(width), float(speed)))
    if values["nic_removed"]:
        summary = (
            "The ConnectX-7 was switched off to save power, since no cable was in."
            " It looks missing, but is not broken."
        )
        reading.add("warn", "nic.present", summary, "Plug the cable in, then reboot.")
    elif values["hot_plugged"]:
        summary = (
            "A cable was plugged in while the node ran."
            " That often throttles the link to 13 Gb/s until a reboot."
        )
        reading.add("warn", "link.hotplug", summary, REBOOT)
    if values["out_of_memory"]:
        summary = (
            "The node ran out of memory, which the GPU shares with the host."
            " That can freeze or reset it."
        )
        fix = "Leave more headroom: lower the model's memory share."
        reading.add("fail", "memory.exhausted", summary, fix)
    if values["fatal_pcie_errors"]:
        summary = "The ConnectX-7 had a fatal PCIe error, which can lock the node up."
        fix = "Power it off and on, and improve its cooling. If that recurs, ask the vendor."
        reading.add("fail", "nic.errors", summary, fix)
    for fault in faults:
        summary = fault.what[0].upper() + fault.what[1:]
        reading.results.append(
            Result(fault.check, fault.status, (), summary, fault.fix, subject=str(fault.xid or ""))
        )
    if verdict_of(reading.results) == "pass":
        _judge_the_rest(section, reading)
    if "NV_ERR_NO_MEMORY" in section.text and not values["out_of_memory"]:
        summary = (
            "An NV_ERR_NO_MEMORY line is also printed by start-ups that succeed,"
            " and here the node went on."
        )
        fix = "Nothing needs doing unless the engine or the node stops."
        reading.add("info", "kernel.memory", summary, fix)
    _note_harmless(section, reading, {entry.kind for entry in entries})


def _judge_the_rest(section: Section, reading: Reading) -> None:
    errors = section.every(
        r"(?:NVRM: |mlx5_core |AER: |PCIe Bus ).{0,300}(?:[Ff]ail|[Ff]atal|timeout"
        r"|timed out|[Ee]rror).*"
    )
    unknown = [line[:300] for line in errors if not _JUDGED.search(line)]
    if unknown:
        summary = f"A driver reports something that Patchbay does not recognise: “{unknown[0]}”"
        fix = "If the node misbehaves, search NVIDIA's forum for that line."
        reading.add("unknown", "kernel.log", summary, fix)
    else:
        reading.add("pass", "kernel.log", "These kernel lines show no known fault.")


def _ran_out_of_memory(text: str) -> bool:
    """Say whether the log shows that memory ran out.

    The driver's NV_ERR_NO_MEMORY counts if it repeats with no server starting after it, or if the
    log ends there.
    """
    if "Out of memory: Killed process" in text:
        return True
    before, refusal, after = text.rpartition("NV_ERR_NO_MEMORY")
    if not refusal or re.search(READY, after):
        return False
    return before.count(refusal) >= HARMLESS_REFUSALS or (
        "\n" not in after and not re.search(READY, before)
    )


def _note_harmless(section: Section, reading: Reading, kinds: set[str]) -> None:
    if "power" in kinds:
        summary = "The line about insufficient power (27W) is normal: healthy units print it."
        reading.add("info", "kernel.power", summary)
    if "correctable" in kinds:
        summary = "Correctable PCIe errors (RxErr) are harmless when a cable is out."
        reading.add("info", "kernel.correctable", summary)
    if section.has(r"pci 000f:\S+ \S+ Gb/s available"):
        summary = (
            "The slow PCIe link at 000f is the GPU's. It is normal, and is not the network card's."
        )
        reading.add("info", "kernel.gpu_link", summary)


@kind(
    "lspci",
    "lspci",
    rf"^{_ADDRESS} (?:[A-Z\d][\w -]{{1,40}}(?: \[\w{{4}}\])?:)|{_STATUS}",
    once=(rf"^({_ADDRESS}) \w+ contr",),
)
def lspci(section: Section, reading: Reading) -> None:
    functions: list[str] = []
    links: dict[str, Pcie] = {}
    address = first(rf"({_ADDRESS})", section.command) or ""
    is_nic = None
    for line in section.text.split("\n"):
        head = re.match(rf"({_ADDRESS})(?: (.*))?", line)
        if head:
            address = head[1]
            described = head[2] and not head[2].startswith("Lnk")
            is_nic = bool(re.search("Mellanox|ConnectX|15b3", line)) if described else None
            functions += [address] if is_nic else []
        status = re.search(_STATUS, line)
        if status:
            # With no description, the NIC is known by its place, or by what its link is capable of.
            by_place = bool(re.match(r"000[02]:01:", address)) or (
                not address and float(status[1]) > 2.5
            )
            if is_nic or (is_nic is None and by_place):
                links[address or f"#{len(links) + 1}"] = Pcie(int(status[2]), float(status[1]))
    rows = [{"address": at, **link._asdict()} for at, link in links.items()]
    reading.values = {"nic_functions": functions, "links": rows}
    for function, link in links.items():
        _judge_pcie(reading, function, link)
    if functions:
        summary = (
            f"The ConnectX-7 is there, as {counted(len(functions), 'function')}."
            " Each of its two ports shows once on each PCIe link."
        )
        reading.add("pass", "nic.present", summary)
    elif not links and "Ethernet controller" in section.text:
        summary = (
            "No ConnectX-7 is listed. Without a cable, a GB10 switches it off soon after boot."
        )
        reading.add("warn", "nic.present", summary, ports.CABLE_IT)
    elif not links:
        summary = "This does not show the ConnectX-7. The GPU at Gen1 x1 is normal."
        reading.add("info", "nic.present", summary)
