"""Proves from the NIC's counters that a model's nodes talk over RDMA.

NCCL falls back to sockets without any warning.
"""

from cluster.models.serving import Deployment
from cluster.monitoring.vitals import RDMA_COUNTERS
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.serving.runtime.inference_probe import Endpoint

CHECK = "deployment.rdma"
BYTES_A_COUNT = 4


def prove(run: Run, deployment: Deployment) -> list[Result]:
    nodes = tuple(deployment.nodes)
    head = deployment.ranks[0]
    if len(nodes) == 1:
        return []
    if head.get("engine") == "llama-cpp":
        summary = "llama.cpp's RPC may use TCP, which RDMA counters do not show."
        return [Result(CHECK, "skip", nodes, summary)]
    if any(word.startswith(("--data-parallel", "-dp", "--dp")) for word in head["argv"]):
        summary = "With data parallel, one request need not cross the 200G network."
        return [Result(CHECK, "skip", nodes, summary)]

    def count(remote: Remote) -> int:
        devices = deployment.ranks_by_node[remote.name].get("devices", ())
        folders = map(RDMA_COUNTERS.format, devices)
        paths = tuple(f"{folder}/port_{way}_data" for folder in folders for way in ("xmit", "rcv"))
        raw = remote.gather(Request(files=paths))
        if not raw.files:
            raise Problem(CHECK, f"{remote.name} shows no RDMA counters.", "Validate the cluster.")
        return BYTES_A_COUNT * sum(raw.number(path) or 0 for path in paths)

    try:
        before = run.each("", count, nodes)
        answer = Endpoint.of(deployment, run).ask(60)
        if answer.state != "ready":
            raise Problem(
                CHECK, f"A second request failed: {answer.detail}", "Read the model's log."
            )
        run.sleep(0.1)  # the kernel caches these counters for some milliseconds
        moved = {node: after - before[node] for node, after in run.each("", count, nodes).items()}
    except Problem as problem:
        summary = f"Whether {deployment} uses the 200G network is not known. {problem}"
        return [Result(CHECK, "unknown", nodes, summary, problem.result.fix)]
    idle = tuple(node for node, size in moved.items() if size <= 0)
    if idle:
        summary = (
            f"{deployment} answered, but no RDMA traffic moved on {listed(idle)}:"
            " its nodes likely talk over TCP."
        )
        fix = (
            "Launch with NCCL_DEBUG=INFO in the recipe's env, and look for NET/IB."
            " The image needs libibverbs."
        )
        why = "Over TCP, an exchange between the nodes is about seven times slower."
        return [Result(CHECK, "warn", idle, summary, fix, why)]
    summary = (
        f"One request moved at least {min(moved.values()) / 1e3:,.0f} kB over RDMA on every node."
    )
    return [Result(CHECK, "pass", nodes, summary)]
