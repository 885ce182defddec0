"""Starts models on simulated units as other launchers would, so that there is one to adopt."""

import shlex
from secrets import token_hex
from typing import Any

from cluster.results import Problem
from tasks.demo.engines import servers
from tasks.demo.state.containers import Container
from tasks.demo.state.lab import LabState, UnitState

IMAGE = "demo/vllm:latest"
SLEEP = ["sleep", "infinity"]
NOT_STARTED = -1


def of_sparkrun() -> Container:
    """Return a model without a key, in a container that goes when it is stopped."""
    model_id = f"sparkrun_{token_hex(8)}_{token_hex(6)}"
    command = (
        "vllm serve demo/coder-30b --served-model-name coder --host 0.0.0.0 --port 8000"
        " --gpu-memory-utilization 0.8 --max-model-len 32768 --enable-prefix-caching"
    )
    labels = {"sparkrun.cluster_id": model_id, "sparkrun.recipe": "coder-30b-vllm"}
    env = {"VLLM_USE_FLASHINFER_MOE_FP4": "1"}
    return _idle(f"{model_id}_solo", command, env, labels)


def of_eugr(rank: int, head: str) -> Container:
    command = (
        "vllm serve demo/big-120b --host 0.0.0.0 --port 8000 --gpu-memory-utilization 0.8 -tp 2"
        f" --nnodes 2 --node-rank {rank} --master-addr {head} --master-port 29501"
    )
    return _idle("vllm_node", command + " --headless" * bool(rank), {}, {})


def _idle(name: str, command: str, env: dict[str, str], labels: dict[str, str]) -> Container:
    argv = shlex.split(command)
    return Container(name, IMAGE, argv, env, labels, idle_command=SLEEP, is_removed_on_stop=True)


def of_compose() -> Container:
    """Return a small model with a key, in a container that can be started again."""
    command = "vllm serve demo/helper-8b --host 0.0.0.0 --port 8001 --gpu-memory-utilization 0.15"
    env = {"VLLM_API_KEY": f"sk-compose-{token_hex(12)}"}
    labels = {"com.docker.compose.project": "llm", "com.docker.compose.service": "vllm"}
    return Container("llm-vllm-1", IMAGE, shlex.split(command), env, labels)


def start(memo: dict[str, Any], containers: dict[UnitState, Container]) -> None:
    """Start each unit's container, and note them in the fault's memo."""
    for unit, container in containers.items():
        port = servers.Server(unit, container).port
        same_name = unit.containers.get(container.name)
        if not unit.running or port in servers.addresses(unit) or (same_name and same_name.runs):
            summary = f"{unit.name} is off, or already runs a model in this one's place."
            raise Problem("demo.fault", summary, "Stop that model, or choose another node.")
    memo["containers"] = {unit.name: container.name for unit, container in containers.items()}
    for unit, container in containers.items():
        container.exit_code = NOT_STARTED
        unit.containers[container.name] = container
        unit.add_image(container.image)
        servers.start(unit, container)


def remove(memo: dict[str, Any], lab: LabState) -> None:
    for unit, name in memo["containers"].items():
        if name in lab.units[unit].containers:
            lab.units[unit].containers.pop(name).end(137)
