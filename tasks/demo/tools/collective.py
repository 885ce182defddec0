"""Simulates the containers of the NCCL all-gather test.

Every image has torch, and the all-gather is as fast as the slowest port.
"""

import json
from itertools import pairwise

from tasks.demo.arguments import option
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process
from tasks.demo.tools import perftest

EFFICIENCY = 0.95  # of what ib_write_bw moves
SECONDS = 0.5


def create(process: Process, args: list[str]) -> None:
    settings = (value.partition("=") for flag, value in pairwise(args) if flag == "--env")
    process.kernel.created[option(args, "--name")] = {name: value for name, _, value in settings}


def start(process: Process, name: str) -> None:
    env = process.kernel.created.pop(name, None)
    if env is None:
        raise Exit(f"Error response from daemon: No such container: {name}")
    if "GATHER_BYTES" not in env:  # it only looks for torch
        return

    def report(**facts: object) -> None:
        process.print(f"all-gather: {json.dumps(facts)}")

    unit = process.unit
    size = int(env["GATHER_BYTES"])
    report(stage="meeting", torch="simulated", cuda_build=True, has_nccl=True)
    process.sleep(SECONDS * unit.lab.pace)
    if not wires.reach(unit, env["MASTER_ADDR"]):
        raise Exit("torch.distributed.DistNetworkError: the connection to rank 0 timed out")
    report(stage="gathering", backend="nccl")
    gbps = min(
        (perftest.port_rate(unit, port) for port in (0, 1) if wires.is_linked(unit, port)),
        default=0,
    )
    report(stage="done", asked=size, size=size, busbw=gbps / 8 * EFFICIENCY, intact=True)
