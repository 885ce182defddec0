"""Checks that each node's GPU, memory and disk are fit for work."""

import re
from collections.abc import Iterator

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import NOT_INSTALLED
from cluster.nodes.facts.system import gpu, kernel_faults, kernel_log
from cluster.nodes.facts.system.meminfo import GIB
from cluster.text import last_line
from cluster.validation.checks.check import always, check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import OWN_RULE, Seen, on_each_node

BUSY_PERCENT = 80
LOW_MHZ = 1400  # healthy units run at 2200 to 2450, and some owners cap theirs at 2000
# NVIDIA gives no limit for the GB10; owners have seen it slow down and freeze from 91.
HOT_CELSIUS = 90
COOL_IT = (
    "Give the node more air, or cap its clock, which costs little speed."
    " The Power page does that, and so does `sudo nvidia-smi -lgc 0,2200` until the next reboot."
)
CRITICAL_MEMORY_GIB = 1
ROOMY_SHARE = 0.8
MAX_RESERVE_GIB = 2
CRITICAL_DISK_GIB = 2
ROOMY_DISK_GIB = 100
LAST_LINES = 20  # lines of a boot's kernel log
OUT_OF_MEMORY = re.compile(r"NV_ERR_NO_MEMORY|Out of memory: Killed process")
# The journal takes "systemd-shutdown[1]:" off these lines, and `-o cat` does not put it back.
SHUTDOWN = re.compile(
    r"systemd-shutdow|Syncing filesystems and block devices|Sending SIGTERM to remaining"
)


def _has_gpu(evidence: Evidence) -> bool:
    return any(gpu.state(node.raw) for node in evidence.facts.values())


@check(
    "gpu.answers",
    "Every GPU answers.",
    "No model can start without its GPU.",
    applies=always,
    rule="Fails if nvidia-smi reports an error; unknown if it is absent or does not finish.",
    source="nvidia-smi's exit status",
)
@on_each_node
def answers(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    if gpu.state(node.raw):
        return
    output = node.raw.commands.get("gpu")
    if not output or output.code == NOT_INSTALLED:
        yield Seen("unknown", "nvidia-smi is not installed.", "Install the NVIDIA driver.")
    elif "version mismatch" in output.out + output.err:
        what = "the GPU driver was updated, but the old one is still loaded."
        yield Seen("fail", what, "Reboot to load the new driver.", "reboot")
    else:
        what = (
            "the GPU does not answer:"
            f" {last_line(output.err) or last_line(output.out) or 'nvidia-smi is silent.'}"
        )
        fix = "Reboot. If it stays, reinstall the driver for this kernel."
        yield Seen("unknown" if output.code in (0, 124) else "fail", what, fix, "reboot")


@check(
    "gpu.temperature",
    "No GPU is too hot.",
    "A hot GB10 slows itself down, and owners have seen it switch off without warning.",
    applies=_has_gpu,
    rule=f"Warns from {HOT_CELSIUS} °C.",
    source=(
        "https://github.com/NVIDIA/open-gpu-kernel-modules/issues/1358 (thermal"
        " slowdown at 91 to 92 °C)"
    ),
)
@on_each_node
def temperature(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    card = gpu.state(node.raw)
    if card and card.celsius is None:
        yield Seen("skip", "the GPU's temperature is not known.")
    elif card and (card.celsius or 0) >= HOT_CELSIUS:
        yield Seen("warn", f"the GPU is at {card.celsius:g} °C.", COOL_IT)


@check(
    "kernel.faults",
    "No kernel log shows a fault of the GPU, the network card, the disk or the kernel.",
    "After such a fault a node can pass every other check, and still fail while it runs a model.",
    applies=always,
    rule=(
        "A GPU error (Xid) is judged by the action in NVIDIA's catalogue:"
        " a reset or reboot fails, a restart of the program warns, and one to ignore is a note."
        " The mlx5 driver's health errors, lock-ups and disk errors fail."
        " What would fail is a warning if it was in the last boot."
    ),
    source=(
        "https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html,"
        " and Linux's mlx5 driver"
    ),
)
@on_each_node
def kernel_log_faults(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    faults = kernel_faults.find_faults(node.raw.stdout(kernel_log.THIS_BOOT) or "")
    for fault in faults:
        yield Seen(fault.status, fault.what, fault.fix)
    for fault in kernel_faults.find_faults(node.raw.stdout(kernel_log.LAST_BOOT) or ""):
        if fault.status == "fail" and fault not in faults:
            what = f"before the last reboot {fault.what}"
            yield Seen("warn", what, "If it recurs, open a case with the vendor.")
    if not faults and not kernel_log.of_this_boot(node.raw):
        yield Seen("skip", "there is no kernel log to search for faults.")


@check(
    "gpu.clocks",
    "No GPU is stuck at a low clock.",
    "Such a GPU looks busy, and a model that spans several nodes runs only as fast as the slowest.",
    applies=_has_gpu,
    rule=(
        f"Warns below {LOW_MHZ} MHz at {BUSY_PERCENT}% load or more."
        " An idle GPU at a low clock is skipped."
    ),
    source=(
        "https://github.com/Blackwellboy/model-serving-minefield/pull/55 (healthy:"
        " 2200 to 2450 MHz)"
    ),
)
@on_each_node
def clocks(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    card = gpu.state(node.raw)
    if not card or (card.sm_mhz or 0) >= LOW_MHZ:
        return
    if card.sm_mhz is None or (card.utilization or 0) < BUSY_PERCENT:
        what = "the GPU's clock under load is not known."
        yield Seen("skip", what, "Validate while a model is answering.")
    else:
        what = (
            f"the GPU runs at {card.sm_mhz:.0f} MHz under load,"
            " so it is likely stuck in a low-power state."
        )
        fix = "Shut it down and unplug the mains for a minute. If it stays, ask the vendor."
        yield Seen("warn", what, fix)


@check(
    "memory.available",
    "Every node has most of its memory free.",
    "The GPU shares the memory with the system."
    " A node that runs out can freeze, and then needs its power button.",
    applies=always,
    rule=(
        f"Warns below {CRITICAL_MEMORY_GIB} GiB available. A note below {ROOMY_SHARE:.0%} of the"
        f" total, or if vm.min_free_kbytes reserves over {MAX_RESERVE_GIB} GiB."
    ),
    source=(
        "https://github.com/MiaAI-Lab/GLM-5.3-Flash-EXL3-2x-DGX-Sparks/issues/47;"
        " the margins are Patchbay's own"
    ),
)
@on_each_node
def memory(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    total, free, *_ = host.memory(node.raw)
    if total is None or free is None:
        yield Seen("unknown", "the memory could not be read from /proc/meminfo.")
    elif free < CRITICAL_MEMORY_GIB * GIB:
        fix = "Stop what fills it, or give the model a smaller share of memory."
        yield Seen("warn", f"memory is nearly used up: {free / GIB:.1f} GiB is available.", fix)
    elif free < ROOMY_SHARE * total:
        what = f"{free / GIB:.0f} GiB of {total / GIB:.0f} GiB of memory is available."
        yield Seen("info", what, "Before you launch a large model, stop whatever uses the rest.")
    reserve = node.raw.number(host.RESERVE) or 0
    if reserve > MAX_RESERVE_GIB * GIB:
        what = f"vm.min_free_kbytes keeps {reserve / GIB:.0f} GiB of memory from models."
        yield Seen("info", what, "Lower it if a model does not fit.")


@check(
    "memory.last_boot",
    "No node ran out of memory in its last boot.",
    "When the GPU uses up the memory, the node freezes or resets without warning.",
    applies=always,
    rule=(
        "Warns if the last boot's kernel log has an out-of-memory line among its last"
        f" {LAST_LINES}, and no shutdown. A note if it has one among its last 200."
    ),
    source="https://github.com/NVIDIA/open-gpu-kernel-modules/issues/1358",
)
@on_each_node
def last_boot(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    lines = (node.raw.stdout("last boot") or "").strip().splitlines()
    ending = "\n".join(lines[-LAST_LINES:])
    fix = (
        "Give the model a smaller share of memory, and run earlyoom with a low limit (-m 2),"
        " so that it ends the model first."
    )
    if not lines:
        yield Seen("skip", "the last boot's kernel log is not available.")
    elif OUT_OF_MEMORY.search(ending) and not SHUTDOWN.search(ending):
        yield Seen(
            "warn", "the last boot ended out of memory, which likely froze or reset the node.", fix
        )
    elif any(map(OUT_OF_MEMORY.search, lines)):
        yield Seen("info", "memory ran out during the last boot.", fix)


@check(
    "disk.free",
    "Every node has room for models and images.",
    "A full disk leaves downloads half written, and stops updates and logs.",
    applies=always,
    rule=(
        f"Warns below {CRITICAL_DISK_GIB} GiB free for the system, the home folder,"
        f" its caches or Docker. A note below {ROOMY_DISK_GIB} GiB."
    ),
    source=OWN_RULE,
)
@on_each_node
def disk(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    disks = host.disks(node.raw)
    if not disks:
        what = "the free disk space could not be read."
        yield Seen("unknown", what, "Run `df` there, and see whether it hangs on a mounted disk.")
        return
    # Folders on one disk are read a moment apart, so the first that is about as full stands for
    # them all.
    least = min(space.free_kb for space in disks.values())
    path = next(path for path, space in disks.items() if space.free_kb - least < GIB / 10)
    fix = "Delete models or images that you no longer need, on the Storage page."
    if least < CRITICAL_DISK_GIB * GIB:
        yield Seen(
            "warn", f"the disk of {path} is nearly full: {least / GIB:.1f} GiB is free.", fix
        )
    elif least < ROOMY_DISK_GIB * GIB:
        what = f"the disk of {path} has {least / GIB:.0f} GiB free, less than a large model takes."
        yield Seen("info", what, fix)
