"""Checks that NCCL, the library that joins the GPUs, runs at full speed across all nodes."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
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


# Its results come from `judge_ranks`, once the containers have run.
ABOUT = check(
    NAME,
    "The NCCL test runs at full speed: all nodes exchange data between their GPUs (an all-gather).",
    "This test takes the path of a model's traffic: the container, the GPU, NCCL and every link.",
    applies=lambda evidence: False,
    rule=(
        f"Full validations only. Warns below {HEALTHY} GB/s of bus bandwidth ({HEALTHY_SMALL} for"
        f" a test under 4 GiB, {HEALTHY_RING} on a ring), and fails below {USABLE} or on wrong"
        " data. Skipped unless all nodes have the same image with torch in it."
    ),
    source=(
        "capetron/gb10-cluster-guide and owners' nccl-tests runs; NVIDIA's playbook for the ring"
    ),
)(lambda evidence: ())


@dataclass
class RankLog:
    """What one rank's container printed."""

    said: dict[str, Any] = field(default_factory=dict)
    complaint: str = ""  # the other line that best explains a failure
    ended_alone: bool = False  # and not because another rank had

    @property
    def is_done(self) -> bool:
        return self.said.get("stage") == "done"

    def note(self, line: str) -> None:
        with suppress(ValueError, TypeError):
            if line.startswith(MARK):
                self.said |= json.loads(line.removeprefix(MARK))
                return
        known = _weight(self.complaint)
        if _weight(line) > known or (line.strip() and not known):
            self.complaint = line.strip()[:300]


def _weight(line: str) -> int:
    """Return how well a line explains a failure, from 0 to 2."""
    if "NCCL WARN" in line:
        return 2
    return int("Error" in line or line.startswith("Timeout"))


def result(status: Status, nodes: Iterable[str], summary: str, fix: str = "") -> Result:
    return Result(NAME, status, tuple(nodes), summary, fix, ABOUT.why)


def assess(busbw: float, size_bytes: int, ring: bool = False) -> tuple[Status, str, str]:
    """Return the status, the likely cause and the fix for a bus bandwidth in GB/s."""
    healthy = HEALTHY if size_bytes >= FULL_SIZE else HEALTHY_SMALL
    if busbw >= (HEALTHY_RING if ring else healthy):
        return "pass", "", ""
    if busbw < USABLE:
        cause = (
            "That is typical of a throttled network card."
            " If the cables measure well, NCCL is using TCP sockets instead of RDMA."
        )
        fix = "Reboot with the cables in. If the cables are fast, set NCCL_NET_PLUGIN=none."
        return "fail", cause, fix
    if not ring and ONE_HALF[0] <= busbw <= ONE_HALF[1]:
        fix = "Give both halves of the port an address, and list both in NCCL_IB_HCA."
        return "warn", "Likely only one half of the link carries traffic.", fix
    cause = (
        "" if ring or busbw < ONE_HALF[0] else "Firmware of early 2026 held units at about 16 GB/s."
    )
    return "warn", cause, "Stop other traffic and measure again; then update the firmware."


# These summaries cannot be judged again from stored evidence. To reword a warning here or in
# `assess` makes its acceptances lapse.
def judge_ranks(image: str, logs: Mapping[str, RankLog], ring: bool) -> Result:
    if not all(log.is_done for log in logs.values()):
        return _broken(image, logs, ring)
    corrupted = [node for node, log in logs.items() if not log.said["intact"]]
    if corrupted:
        summary = f"The all-gather in {image} delivered wrong data to {listed(corrupted)}."
        return result(
            "fail", corrupted, summary, "Reboot and measure again. If it stays, replace the cable."
        )
    slowest = min((log.said for log in logs.values()), key=lambda said: said["busbw"])
    if slowest["backend"] != "nccl":
        without_gpu = [
            node
            for node, log in logs.items()
            if log.said["cuda_build"] and not log.said["has_nccl"]
        ]
        reason = f"{image} has no CUDA"
        fix = "Pull an engine's image on every node."
        if without_gpu:
            reason = f"{image} cannot use the GPU on {listed(without_gpu)}"
            fix = "Check that `docker run --gpus all` works there."
        summary = (
            f"NCCL was not measured: {reason}."
            f" Over TCP (gloo) all {len(logs)} nodes connected, and their data arrived."
        )
        return result("info", logs, summary, fix)
    status, cause, fix = assess(slowest["busbw"], slowest["asked"], ring)
    summary = f"An NCCL all-gather in {image} reaches {slowest['busbw']:.1f} GB/s of bus bandwidth"
    if status != "pass":
        summary += f", where {HEALTHY_RING if ring else HEALTHY} or more is healthy"
    return result(status, logs, f"{summary}. {cause}".strip(), fix)


def _broken(image: str, logs: Mapping[str, RankLog], ring: bool) -> Result:
    """Return the finding for a test that did not finish, from the node that got least far."""
    unfinished = [node for node, log in logs.items() if not log.is_done]
    node = min(unfinished, key=lambda name: (not logs[name].ended_alone, len(logs[name].said)))
    stage = logs[node].said.get("stage")
    complaint = logs[node].complaint or "it printed nothing."
    if stage == "meeting":
        summary = (
            f"The nodes did not connect to each other for the NCCL test in {image}. {node}:"
            f" {complaint}"
        )
        fix = "See the job's log, and look for a firewall between the nodes."
        return result("unknown", logs, summary, fix)
    if stage != "gathering":
        summary = f"The NCCL test could not start in {image} on {node}: {complaint}"
        fix = "Check that `docker run --gpus all` works with that image there."
        return result("unknown", [node], summary, fix)
    summary = f"The all-gather in {image} broke on {node}: {complaint}"
    if ring:  # the image may be at fault, and pairs within the ring still work
        return result("warn", logs, summary, "On a ring the image needs NCCL 2.30u1 or later.")
    return result("fail", logs, summary, "See the job's log.")
