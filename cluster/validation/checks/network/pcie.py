"""Checks the PCIe links that join each node's network card to its processor."""

from collections.abc import Iterator

from cluster.nodes.facts.network import sysfs
from cluster.nodes.facts.network.sysfs import FULL_PCIE
from cluster.nodes.facts.system import kernel_log
from cluster.results import Result
from cluster.text import counted, listed
from cluster.validation.checks.check import always, check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import forum, github


def is_narrow(link: sysfs.Pcie) -> bool:
    return link.width < FULL_PCIE.width or link.gigatransfers < FULL_PCIE.gigatransfers


def _has_nic(evidence: Evidence) -> bool:
    return any(node.functions for node in evidence.facts.values())


@check(
    "pcie.link",
    "Both PCIe links of every network card run at full width and speed (x4, 32 GT/s).",
    "Each half of a port has a PCIe link inside the node."
    " A narrow one halves that half's speed or worse, while the port still shows 200G.",
    ("bandwidth",),
    _has_nic,
    rule=(
        "Warns below x4 or 32 GT/s. The GPU's own Gen1 x1 reading is normal, and is not looked at."
    ),
    source=forum(367853),
)
def width_and_speed(evidence: Evidence) -> Iterator[Result]:
    for name, node in evidence.facts.items():
        # The two ports share each PCIe link.
        sides = {function.side: function for function in reversed(node.functions.values())}
        links = {
            side: sysfs.pcie_link(node.raw, function) for side, function in sorted(sides.items())
        }
        narrow = [
            f"half {side} ({sides[side].pci}) runs at x{link.width} and {link.gigatransfers:g} GT/s"
            for side, link in links.items()
            if link and is_narrow(link)
        ]
        if narrow:
            summary = (
                f"On {name}, the PCIe link of {listed(narrow)},"
                " where the full width and speed are x4 and 32 GT/s."
            )
            fix = (
                f"Unplug {name} from the mains for a minute."
                " If it stays so, open a case with its vendor."
            )
            yield finding("warn", [name], summary, fix)
        elif not all(links.values()):
            summary = f"The PCIe width and speed of {name}'s network card could not be read."
            yield finding("unknown", [name], summary)


@check(
    "pcie.errors",
    "No network card has logged a fatal PCIe error.",
    "Such errors have locked up a node while it served. One owner blames heat; that is unproven.",
    applies=always,
    rule=(
        "Warns of a fatal PCIe error (AER) of the network card in this boot or the last."
        " Correctable errors are normal."
    ),
    source=github("MiaAI-Lab/DeepSeek-v4-Flash-DSpark-2x-DGX-Spark", 146),
)
def fatal_errors(evidence: Evidence) -> Iterator[Result]:
    for name, node in evidence.facts.items():
        for command, when in (
            (kernel_log.THIS_BOOT, "since it booted"),
            (kernel_log.LAST_BOOT, "before its reboot"),
        ):
            entries = kernel_log.parse_kernel_log(node.raw.stdout(command) or "")
            errors = kernel_log.fatal_errors(entries)
            if errors:
                lines = counted(len(errors), "line")
                summary = (
                    f"{name}'s network card had a fatal PCIe error {when} ({lines}):"
                    f" {errors[0].line[:200]}"
                )
                fix = (
                    f"Give {name} more air, and unplug it from the mains for a minute. If it"
                    " recurs, try `sudo nvidia-smi -lgc 0,2000`, and open a case with its vendor."
                )
                yield finding("warn", [name], summary, fix)
                break
    silent = [
        name for name, node in evidence.facts.items() if not kernel_log.of_this_boot(node.raw)
    ]
    yield from if_any("skip", silent, "No kernel log on {} to search for PCIe errors.")
