"""Makes docs/checks.md from the checks themselves. `scripts/document-checks` writes it."""

from collections.abc import Iterable
from types import ModuleType

from cluster.validation.checks import host
from cluster.validation.checks.check import Check
from cluster.validation.checks.judge import THEMES, checks_of
from cluster.validation.checks.slow_readings import READINGS

OPENING = """\
# Checks

`patchbay validate CLUSTER` reads every node, listens for the cables, pings and opens TCP connections, all over
the connections that the panel keeps. `--full` also measures bandwidth and latency, runs an NCCL all-gather, and has
the nodes log in to each other. It leaves a serving cluster alone unless given `--force`.

| Status | Meaning |
|---|---|
| `fail`, `warn` | a fault; each cause is listed once and first, and its consequences name it in `caused_by` |
| `unknown` | a needed fact could not be read; the verdict is at best `warn` |
| `info` | worth knowing, or it matters only to a launch |
| `skip` | optional evidence that a node does not offer, such as a kernel log |

A node that cannot be reached, or drops out midway, is one failure; the others are still judged. Counters count by
their growth since the last run, or since boot on a first run and after a reboot. Runs by the watcher or a schedule
do not move that mark for a day, so what they found is still there at your next run. A cable's label and FEC mode
are read again only after its link has dropped.

A finding may offer a [repair](repairs.md), and a warning can be accepted there. A run can be
[compared with the baseline](revalidation.md), and [exported as a report](explain.md).

No threshold has been tried on a real GB10. `scripts/document-checks` makes this page from the checks."""

READINGS_OPENING = """\
## What a slow reading means

A link that falls short is measured again one half at a time, and on a switch with no other test running. A node or
port is blamed when all of several tests through it are slow; otherwise the cable, or the way through the switch.
Each end of a throttled link also sends to itself, which can tell the two ends of a pair apart. The first row that
fits gives the cause. Figures are in Gb/s."""

CLOSING = """\
## What no node can reveal

- **A GPU that alternates between fast and slow at a normal clock.** Only a benchmark under load shows it. Differing
  firmware, drivers and kernels are reported.
- **Whether a faulty USB-PD controller keeps a GPU slow.** Only removing mains power tells.
- **A lock-up that logged nothing, or heat as its cause.** Only errors that reached the kernel log are found.
- **The switch's own settings:** a breakout's speed, a second bridge, RSTP, a queue shaper. A node sees only the
  effect, so the cause is named as likely.
- **A throttled NIC, without a measurement.** Every status looks healthy. A late plug is a hint; `--full` settles it.
- **Faults that exist only once a model is launched:** an NCCL without ring support, a fall-back to sockets, a GID
  index pinned in a container, a wrong interface or head address, a corrupt shard, a first request that hangs.

## What looks wrong and is normal

None of these is a finding: the 27 W warning at boot; an approved cable that decodes as QSFP28, 40G and 1 m; a link
of two lanes; 40 Gb/s on a port without a link; a peak bandwidth of 0.00; millions of corrected bits; the GPU at PCIe
Gen1 x1; correctable PCIe errors when a cable is pulled; 92 Gb/s a half at MTU 1500; a GID index that differs between
nodes.

## Sources

- Petronella's guide: Petronella Technology Group, Inc., "Clustering NVIDIA GB10 workstations"
  ([capetron/gb10-cluster-guide](https://github.com/capetron/gb10-cluster-guide), CC BY 4.0). The bandwidth figures
  are its measurements.
- NVIDIA's playbooks: [NVIDIA/dgx-spark-playbooks](https://github.com/NVIDIA/dgx-spark-playbooks), and the DGX Spark
  user guide.
- Owners' public notes, and the threads that are linked above. Most describe one cluster, and some causes are
  unconfirmed."""


def _table(*rows: Iterable[str]) -> str:
    head, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(
        [
            "| " + " | ".join(head) + " |",
            "|---" * len(head) + "|",
            *(f"| {' | '.join(r)} |" for r in body),
        ]
    )


def _section(question: str, checks: Iterable[Check]) -> str:
    rows = ((f"`{check.name}`", check.passes, check.rule, check.source) for check in checks)
    return f"## {question}\n\n{_table(('Check', 'A pass means', 'Threshold', 'Source'), *rows)}"


def _heading(theme: ModuleType) -> str:
    """The question that opens its docstring."""
    first, mark, _ = (theme.__doc__ or theme.__name__).partition("?")
    return first.partition("\n")[0].rstrip(".") + mark


def page() -> str:
    sections = [_section(_heading(theme), checks_of(theme)) for theme in THEMES]
    sections.append(_section("Does a collective run at full speed?", host.MEASURED))
    rows = (
        (reading.sign, reading.cause, reading.fix.format(nodes="the node")) for reading in READINGS
    )
    readings = _table(("Reading", "Likely cause", "Fix"), *rows)
    return "\n\n".join([OPENING, *sections, READINGS_OPENING, readings, CLOSING]) + "\n"
