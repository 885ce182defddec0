"""Runs the collective test's two ranks on one real GPU, with the variables that a pair gets.

Needs CUDA and torch.

    python -m tests.validation.collective_on_gpu plan >plan.json     # where Patchbay is installed
    python tests/validation/collective_on_gpu.py run plan.json >logs.json
    python -m tests.validation.collective_on_gpu judge logs.json

NCCL lets two ranks share a GPU if it takes them for two hosts. They then talk by TCP over loopback.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ONE_MACHINE = {"MASTER_ADDR": "127.0.0.1", "NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
CASES = {"over TCP": {"NCCL_NET": "Socket"}, "without an RDMA device": {}}


def plan():
    from cluster.validation import collective_test
    from tests.serving.planning.test_plan import PAIR, planned

    launch, _ = planned(PAIR, "-tp 2")
    links = {rank.node: rank.link for rank in launch.ranks}
    images = dict.fromkeys(links, "image")
    commands = collective_test.create_ranks(
        images, launch.transport, links, collective_test.FIRST_PORT, collective_test.MIN_BYTES
    )
    return {node: {"env": _variables(argv), "program": argv[-1]} for node, argv in commands.items()}


def _variables(argv):
    return dict(argv[index + 1].split("=", 1) for index, word in enumerate(argv) if word == "--env")


def run(ranks):
    return {case: _run_case(ranks, changes) for case, changes in CASES.items()}


def _run_case(ranks, changes):
    started = {}
    for node, rank in ranks.items():
        env = os.environ | rank["env"] | ONE_MACHINE | changes | {"NCCL_HOSTID": node}
        argv = [sys.executable, "-c", rank["program"]]
        started[node] = subprocess.Popen(
            argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    return {node: process.communicate()[0].splitlines() for node, process in started.items()}


def judge(cases):
    from cluster.validation.checks.host.collective import RankLog, judge_ranks

    verdicts = {}
    for case, printed in cases.items():
        logs = {node: RankLog(ended_alone=True) for node in printed}
        for node, lines in printed.items():
            for line in lines:
                logs[node].note(line)
        verdicts[case] = judge_ranks("this Python", logs, ring=False).to_json()
    return verdicts


if __name__ == "__main__":
    verb, *files = sys.argv[1:]
    inputs = [json.loads(Path(file).read_text()) for file in files]
    print(json.dumps({"plan": plan, "run": run, "judge": judge}[verb](*inputs), indent=1))
