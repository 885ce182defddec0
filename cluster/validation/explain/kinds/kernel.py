"""Explains the kernel's log and `lspci`."""

import re
from collections.abc import Iterator

from cluster.nodes.facts.network.sysfs import FULL_PCIE, Pcie
from cluster.nodes.facts.system import kernel_faults
from cluster.nodes.facts.system.kernel_log import Entry, fatal_errors, late_plugs, parse_kernel_log
from cluster.results import Result
from cluster.text import counted
from cluster.validation.checks.host.resources import OUT_OF_MEMORY
from cluster.validation.explain import ports
from cluster.validation.explain.kind import NUMBER, Reading, every, finding, first, kind
from cluster.validation.explain.kinds.perftest import REBOOT
from cluster.validation.explain.logs import READY
from cluster.validation.explain.paste import Section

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


def _judge_pcie(address: str, link: Pcie) -> Result:
    place = f" at {address}" if address else ""
    shown = f"The ConnectX-7's PCIe link{place} runs at {link.gigatransfers:g} GT/s x{link.width}"
    if link.width >= FULL_PCIE.width and link.gigatransfers >= FULL_PCIE.gigatransfers:
        return finding("pass", "nic.pcie", f"{shown}, as it should.")
    summary = (
        f"{shown} instead of {FULL_PCIE.gigatransfers:g} GT/s x{FULL_PCIE.width},"
        " so that half of each port is slow."
    )
    return finding(
        "fail",
        "nic.pcie",
        summary,
        "Unplug the mains for a minute. If it stays, open a case with the vendor.",
    )


@kind("dmesg", "kernel log", _LOG, once=(r"Linux version \d",))
def kernel_log(section: Section) -> Reading:
    text = section.text
    entries = parse_kernel_log(text)
    links = every(_NIC_LINK, text)
    faults = kernel_faults.find_faults(text)
    plugs = [entry.kind for entry in entries if entry.kind in ("removal", "plugin", "module")]
    values = {
        "hot_plugged": bool(late_plugs(entries)),
        "nic_removed": plugs[-1:] == ["removal"],
        "out_of_memory": _ran_out_of_memory(text),
        "xids": list(dict.fromkeys(fault.xid for fault in faults if fault.xid is not None)),
        "faults": list(dict.fromkeys(fault.check for fault in faults if fault.status != "info")),
        "fatal_pcie_errors": len(fatal_errors(entries)),
        "firmware": first(r"mlx5_core \S+ firmware version: ([\d.]+)", text),
        "pcie_gbps": min((float(gbps) for _, gbps, _, _ in links), default=None),
    }
    results = [
        _judge_pcie(at.rpartition(".")[0], Pcie(int(width), float(speed)))
        for at, _, speed, width in links
    ]
    if values["nic_removed"]:
        summary = (
            "The ConnectX-7 was switched off to save power, since no cable was in."
            " It looks missing, but is not broken."
        )
        results.append(finding("warn", "nic.present", summary, "Plug the cable in, then reboot."))
    elif values["hot_plugged"]:
        summary = (
            "A cable was plugged in while the node ran."
            " That often throttles the link to 13 Gb/s until a reboot."
        )
        results.append(finding("warn", "link.hotplug", summary, REBOOT))
    if values["out_of_memory"]:
        summary = (
            "The node ran out of memory, which the GPU shares with the host."
            " That can freeze or reset it."
        )
        results.append(
            finding(
                "fail",
                "memory.exhausted",
                summary,
                "Leave more headroom: lower the model's memory share.",
            )
        )
    if values["fatal_pcie_errors"]:
        fix = "Power it off and on, and improve its cooling. If that recurs, ask the vendor."
        results.append(
            finding(
                "fail",
                "nic.errors",
                "The ConnectX-7 had a fatal PCIe error, which can lock the node up.",
                fix,
            )
        )
    for fault in faults:
        summary = fault.what[0].upper() + fault.what[1:]
        subject = str(fault.xid or "")
        results.append(Result(fault.check, fault.status, (), summary, fault.fix, subject=subject))
    if not any(result.is_problem for result in results):
        results.append(_judge_the_rest(text))
    if "NV_ERR_NO_MEMORY" in text and not values["out_of_memory"]:
        summary = (
            "An NV_ERR_NO_MEMORY line is also printed by start-ups that succeed,"
            " and here the node went on."
        )
        results.append(
            finding(
                "info",
                "kernel.memory",
                summary,
                "Nothing needs doing unless the engine or the node stops.",
            )
        )
    return Reading(values, [*results, *_harmless(entries, text)])


def _judge_the_rest(text: str) -> Result:
    errors = every(
        r"(?:NVRM: |mlx5_core |AER: |PCIe Bus ).{0,300}(?:[Ff]ail|[Ff]atal|timeout"
        r"|timed out|[Ee]rror).*",
        text,
    )
    unknown = [line for line in errors if not _JUDGED.search(line)]
    if unknown:
        summary = (
            f"A driver reports something that Patchbay does not recognise: “{unknown[0][:300]}”"
        )
        return finding(
            "unknown",
            "kernel.log",
            summary,
            "If the node misbehaves, search NVIDIA's forum for that line.",
        )
    return finding("pass", "kernel.log", "These kernel lines show no known fault.")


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


def _harmless(entries: list[Entry], text: str) -> Iterator[Result]:
    kinds = {entry.kind for entry in entries}
    if "power" in kinds:
        yield finding(
            "info",
            "kernel.power",
            "The line about insufficient power (27W) is normal: healthy units print it.",
        )
    if "correctable" in kinds:
        yield finding(
            "info",
            "kernel.correctable",
            "Correctable PCIe errors (RxErr) are harmless when a cable is out.",
        )
    if first(r"(pci 000f:\S+ \S+ Gb/s available)", text):
        yield finding(
            "info",
            "kernel.gpu_link",
            "The slow PCIe link at 000f is the GPU's. It is normal, and is not the network card's.",
        )


@kind(
    "lspci",
    "lspci",
    rf"^{_ADDRESS} (?:[A-Z\d][\w -]{{1,40}}(?: \[\w{{4}}\])?:)|{_STATUS}",
    once=(rf"^({_ADDRESS}) \w+ contr",),
)
def lspci(section: Section) -> Reading:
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
    results = [_judge_pcie(at.rpartition(".")[0], link) for at, link in links.items()]
    if functions:
        summary = f"The ConnectX-7 is there, as {counted(len(functions), 'function')}."
        results.append(
            finding(
                "pass",
                "nic.present",
                f"{summary} Each of its two ports shows once on each PCIe link.",
            )
        )
    elif not links and "Ethernet controller" in section.text:
        summary = (
            "No ConnectX-7 is listed. Without a cable, a GB10 switches it off soon after boot."
        )
        results.append(finding("warn", "nic.present", summary, ports.CABLE_IT))
    elif not links:
        results.append(
            finding(
                "info",
                "nic.present",
                "This does not show the ConnectX-7. The GPU at Gen1 x1 is normal.",
            )
        )
    rows = [
        {"address": at, "width": link.width, "gigatransfers": link.gigatransfers}
        for at, link in links.items()
    ]
    return Reading({"nic_functions": functions, "links": rows}, results)
