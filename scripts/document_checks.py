"""Writes docs/checks.md from the checks themselves. Run it with `scripts/document-checks`."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from cluster.validation.checks.check import Check
from cluster.validation.checks.judge import THEMES, checks_of
from cluster.validation.checks.slow_link_causes import READINGS

OPENING = """\
# Checks

This page lists every check of a validation: its id, what a pass means, when it warns or fails,
and where that threshold comes from. `scripts/document-checks` generates it from the code.

A quick validation (`patchbay validate CLUSTER`) reads every node, detects the cables, pings and
opens TCP connections. A full one (`--full`) also measures bandwidth and latency, runs an NCCL
test, and has the nodes log in to each other.

| Status | Meaning |
|---|---|
| `fail`, `warn` | a problem. Causes come first; what they cause names them in `caused_by` |
| `unknown` | a needed fact could not be read; the verdict is at best `warn` |
| `info` | a note: worth knowing, or it matters only to a launch |
| `skip` | the node does not offer some optional evidence, such as a kernel log |

A node that cannot be reached, or drops out midway, is one failure. The others are still judged.

Counters are judged by their growth since the last validation, or since boot on the first
validation and after a reboot. Automatic validations do not move that starting point for a day, so
you still see what they found at your next one. A cable's label and error correction are read again
only after its link has dropped.

[Validation](validation.md) says how to run the checks, accept a warning and share a report.
A finding may offer a [repair](maintenance.md#repair-a-setting). Before you rely on a threshold,
read [what has not run on real hardware](getting-started.md#what-has-not-run-on-real-hardware).
The [glossary](getting-started.md#glossary) explains the network terms."""

READINGS_OPENING = """\
## What a slow reading means

A slow link is measured again one half at a time and, on a switch, with no other test running. A
node or port is blamed when all of several tests through it are slow. Otherwise the cable is
blamed, or the path through the switch. Each end of a throttled link also sends to itself, which
can tell the two ends of a pair apart. The first row that fits gives the cause. Figures are in
Gb/s."""

CLOSING = """\
## What the checks cannot find

- **A GPU that alternates between fast and slow at a normal clock.** Only a benchmark under load
  shows it. Differing firmware, drivers and kernels are reported.
- **Whether a faulty USB-PD controller keeps a GPU slow.** Only removing mains power tells.
- **The cause of a lock-up that logged nothing,** unless the watcher's
  [last readings](monitoring.md#when-a-node-dies) show heat or a lack of memory.
- **The settings of a switch that Patchbay cannot log in to:** a breakout's speed, a second
  bridge, RSTP, a queue shaper. A node sees only the effect, so the cause is named as likely.
- **A throttled NIC, without a measurement.** Every status looks healthy. A late plug is a hint;
  `--full` settles it.
- **Faults that exist only once a model is launched:** an NCCL without ring support, a fall-back
  to sockets, a GID index pinned in a container, a wrong interface or head address, a corrupt
  shard, a first request that hangs.

## What looks wrong and is normal

None of these is a finding: the 27 W warning at boot; an approved cable that decodes as QSFP28,
40G and 1 m; a link of two lanes; 40 Gb/s on a port without a link; a peak bandwidth of 0.00;
millions of corrected bits; the GPU at PCIe Gen1 x1; correctable PCIe errors when a cable is
pulled; 92 Gb/s a half at MTU 1500; a GID index that differs between nodes.

## Sources

- Petronella's guide: Petronella Technology Group, Inc., "Clustering NVIDIA GB10 workstations"
  ([capetron/gb10-cluster-guide](https://github.com/capetron/gb10-cluster-guide), CC BY 4.0). The
  bandwidth figures are its measurements.
- NVIDIA's playbooks:
  [NVIDIA/dgx-spark-playbooks](https://github.com/NVIDIA/dgx-spark-playbooks), and the DGX Spark
  user guide.
- Owners' public notes, and the threads that are linked above. Most describe one cluster, and
  some causes are unconfirmed."""


# Any other theme is headed by its module's name.
HEADINGS = {
    "pcie": "PCIe",
    "mtu": "MTU",
    "config": "Saved settings",
    "lan": "LAN",
    "reach": "Routes and pings",
    "routes": "Routes through other nodes",
    "peers": "TCP and SSH",
    "skew": "Differences between nodes",
    "nccl": "NCCL settings",
    "lossless": "PFC and ECN",
    "collective": "NCCL test",
}


def _table(*rows: Iterable[str]) -> str:
    head, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(
        [
            "| " + " | ".join(head) + " |",
            "|---" * len(head) + "|",
            *(f"| {' | '.join(r)} |" for r in body),
        ]
    )


def _section(theme: ModuleType, checks: Iterable[Check]) -> str:
    """Return a theme's table, under its heading and the first line of its docstring."""
    name = theme.__name__.rpartition(".")[2]
    heading = HEADINGS.get(name, name.replace("_", " ").capitalize())
    introduction = (theme.__doc__ or "").partition("\n")[0]
    rows = ((f"`{check.name}`", check.passes, check.rule, check.source) for check in checks)
    table = _table(("Check", "A pass means", "Rule", "Source"), *rows)
    return f"## {heading}\n\n{introduction}\n\n{table}"


def page() -> str:
    sections = [_section(theme, checks_of(theme)) for theme in THEMES]
    rows = (
        (reading.figures, reading.cause, reading.fix.format(nodes="the node"))
        for reading in READINGS
    )
    readings = _table(("Reading", "Likely cause", "Fix"), *rows)
    return "\n\n".join([OPENING, *sections, READINGS_OPENING, readings, CLOSING]) + "\n"


if __name__ == "__main__":
    Path("docs/checks.md").write_text(page(), "utf-8")
