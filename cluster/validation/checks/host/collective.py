"""Does an all-gather across all nodes run, and at the speed of a healthy fabric?"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from cluster.results import Result, Status
from cluster.text import listed
from cluster.validation.checks.check import check

NAME = "nccl.collective"
# Bus bandwidth, GB/s.
HEALTHY = 21
HEALTHY_SMALL = 18  # healthy pairs read 18.4 at 512 MiB and 19.7 at 1 GiB
HEALTHY_RING = 10
USABLE = 5
ONE_HALF = (11, 14.5)
FULL_SIZE = 1 << 32
MARK = "all-gather: "
# The checks, or families of them, that can account for a poor all-gather. Of the last, only a failure does.
SLOWS_IT = {"bandwidth", "latency", "rdma", "link", "pcie", "mtu", "gpu"}
BREAKS_IT = {"cables", "nic", "address", "route", "gid", "ping", "tcp", "kernel", "driver"}

# Its results come from `judge_ranks`, once the containers have run.
ABOUT = check(
    NAME,
    "An all-gather across all nodes runs at full speed.",
    "It takes the path of a model's traffic: the container, the GPU, NCCL and every link.",
    applies=lambda evidence: False,
    rule=(
        f"Full runs only. Warns below {HEALTHY} GB/s of bus bandwidth ({HEALTHY_SMALL} for a test"
        f" under 4 GiB, {HEALTHY_RING} on a ring), and fails below {USABLE} or on wrong data."
        " Skipped without a common image with torch."
    ),
    source=(
        "capetron/gb10-cluster-guide and owners' nccl-tests runs; NVIDIA's playbook for the ring"
    ),
)(lambda evidence: ())


@dataclass
class RankLog:
    """What one rank's container printed."""

    said: dict[str, Any] = field(default_factory=dict)
    complaint: str = ""  # its most telling other line
    ended_alone: bool = False  # and not because another rank had

    def note(self, line: str) -> None:
        with suppress(ValueError, TypeError):
            if line.startswith(MARK):
                self.said |= json.loads(line.removeprefix(MARK))
                return
        if _weight(line) > _weight(self.complaint) or (
            line.strip() and not _weight(self.complaint)
        ):
            self.complaint = line.strip()[:300]


def _weight(line: str) -> int:
    return 2 if "NCCL WARN" in line else 1 if "Error" in line or line.startswith("Timeout") else 0


def result(status: Status, nodes: Iterable[str], summary: str, fix: str = "") -> Result:
    return Result(NAME, status, tuple(nodes), summary, fix, ABOUT.why)


def folded(found: Result, others: Iterable[Result]) -> Result:
    """Under the first of the run's other faults that accounts for it."""
    families = {"fail": SLOWS_IT | BREAKS_IT, "warn": SLOWS_IT}
    cause = next(
        (r for r in others if r.check.partition(".")[0] in families.get(r.status, ())), None
    )
    return (
        replace(found, caused_by=cause.caused_by or cause.key)
        if cause and found.is_problem
        else found
    )


def assess(busbw: float, size_bytes: int, ring: bool = False) -> tuple[Status, str, str]:
    """The status, the likely cause and the fix."""
    if busbw >= (HEALTHY_RING if ring else HEALTHY if size_bytes >= FULL_SIZE else HEALTHY_SMALL):
        return "pass", "", ""
    if busbw < USABLE:
        cause = (
            "That is the mark of a throttled NIC or, if the cables measure well, of NCCL using TCP"
            " sockets."
        )
        return (
            "fail",
            cause,
            "Reboot with the cables in. If the cables are fast, set NCCL_NET_PLUGIN=none.",
        )
    if not ring and ONE_HALF[0] <= busbw <= ONE_HALF[1]:
        fix = "Address both halves, and list both in NCCL_IB_HCA."
        return "warn", "Likely only one half of the link carries traffic.", fix
    cause = (
        "" if ring or busbw < ONE_HALF[0] else "Firmware of early 2026 held units at about 16 GB/s."
    )
    return "warn", cause, "Stop other traffic and measure again; then update the firmware."


def judge_ranks(image: str, logs: Mapping[str, RankLog], ring: bool) -> Result:
    if any(log.said.get("stage") != "done" for log in logs.values()):
        return _broken(image, logs, ring)
    spoilt = [node for node, log in logs.items() if not log.said["intact"]]
    if spoilt:
        summary = f"The all-gather in {image} delivered wrong data to {listed(spoilt)}."
        return result(
            "fail", spoilt, summary, "Reboot and measure again. If it stays, replace the cable."
        )
    slowest = min((log.said for log in logs.values()), key=lambda said: said["busbw"])
    if slowest["backend"] != "nccl":
        blind = [
            node
            for node, log in logs.items()
            if log.said["cuda_build"] and not log.said["has_nccl"]
        ]
        reason = (
            f"{image} cannot use the GPU on {listed(blind)}" if blind else f"{image} has no CUDA"
        )
        summary = (
            f"NCCL was not measured: {reason}. Over gloo (TCP) all {len(logs)} ranks met, and their"
            " data arrived."
        )
        fix = (
            "See that `docker run --gpus all` works there."
            if blind
            else "Pull an engine's image on every node."
        )
        return result("info", logs, summary, fix)
    status, cause, fix = assess(slowest["busbw"], slowest["asked"], ring)
    summary = f"An NCCL all-gather in {image} reaches {slowest['busbw']:.1f} GB/s of bus bandwidth"
    healthy = f", where {HEALTHY_RING if ring else HEALTHY} or more is healthy"
    return result(
        status, logs, f"{summary}{'' if status == 'pass' else healthy}. {cause}".strip(), fix
    )


def _broken(image: str, logs: Mapping[str, RankLog], ring: bool) -> Result:
    """The rank that got least far holds up the others."""
    unfinished = [node for node, log in logs.items() if log.said.get("stage") != "done"]
    node = min(unfinished, key=lambda name: (not logs[name].ended_alone, len(logs[name].said)))
    stage, said = logs[node].said.get("stage"), logs[node].complaint or "it printed nothing."
    if stage == "meeting":
        summary = (
            f"The ranks of the collective test in {image} did not get as far as gathering. {node}:"
            f" {said}"
        )
        return result(
            "unknown",
            logs,
            summary,
            "See the job's log, and look for a firewall between the nodes.",
        )
    if stage != "gathering":
        summary = f"The collective test could not start in {image} on {node}: {said}"
        return result(
            "unknown",
            [node],
            summary,
            "See that `docker run --gpus all` works with that image there.",
        )
    broke = result(
        "fail", logs, f"The all-gather in {image} broke on {node}: {said}", "See the job's log."
    )
    if ring:  # the image may be at fault, and pairs within the ring still work
        return replace(broke, status="warn", fix="On a ring the image needs NCCL 2.30u1 or later.")
    return broke
