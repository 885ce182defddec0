"""Simulates the start of a server or a job in a container, and the ports that it opens.

A server has no thread. Whoever looks at one first moves it on to the present.
"""

import json
import math
import random
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache

from cluster.serving.engines.sglang import KEY_FILE
from cluster.serving.runtime.docker import KEEP_LABEL
from tasks.demo.engines import memory, proxies
from tasks.demo.network import wires
from tasks.demo.state.containers import Container
from tasks.demo.state.lab import LabState, UnitState

LINE_SECONDS = 0.2
STEP_SECONDS, MAX_STEPS = 1, 100_000  # of a job
FIRST_PID, LAST_PID = 10_000, 4_000_000
RENDEZVOUS = 2  # the stage at which the ranks wait for each other
VLLM = (
    "INFO Starting {engine} (simulated) with model {model}",
    "INFO world_size={nodes} rank={rank} backend=nccl: waiting for every rank",
    "INFO All ranks have met",
    "Loading safetensors checkpoint shards:  50% Completed | 2/4",
    "Loading safetensors checkpoint shards: 100% Completed | 4/4",
    "INFO Allocated the KV cache",
    "INFO Captured CUDA graphs",
)
LLAMA = (
    "main: llama.cpp (simulated)",
    "srv    load_model: loading model '{model}'",
    "load_tensors: offloaded 33/33 layers to GPU",
    "main: model loaded",
)
TOO_LITTLE = (
    "ValueError: Free memory on device cuda:0 ({free:.2f}/{total:.2f} GiB) on startup is less than"
    " desired GPU memory utilization ({share}, {wanted:.2f} GiB)."
)
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory."
SHARES = {"vLLM": "0.92", "SGLang": "0.8", "TensorRT-LLM": "0.8", "TensorFold": "0.5"}
HELPER = ("Waiting for the first rank (simulated)",)
SIZES = (
    ("--tensor-parallel-size", "-tp"),
    ("--pipeline-parallel-size", "-pp"),
    ("--data-parallel-size", "-dp"),
)


@dataclass
class Server:
    """The engine in a container, as its command line describes it."""

    unit: UnitState
    container: Container

    @cached_property
    def is_llama(self) -> bool:
        return any(word.endswith("llama-server") for word in self.container.words)

    @cached_property
    def engine(self) -> str:
        words = " ".join(self.container.words)
        if "sglang" in words:
            return "SGLang"
        if "tensorfold" in words:
            return "TensorFold"
        return "TensorRT-LLM" if "trtllm-serve" in words else "vLLM"

    @cached_property
    def is_helper(self) -> bool:
        """Say whether it is a worker of Ray, llama.cpp or MPI, which only obeys its first rank."""
        words = self.container.words
        return words[:2] == ["ray", "start"] or "rpc-server" in words or "wait" in words[2:3]

    @property
    def model(self) -> str:
        flag = self.container.flag
        return (
            flag("--served-model-name", "--served_model_name", "--alias", "-a", "--name")
            or flag("-hf", "--hf-repo", "--model", "--model-path")
            or flag("serve", "trtllm-serve", "-m")
            or "model"
        )

    @property
    def rank(self) -> int:
        return int(self.container.flag("--node-rank", default=self._of_family("RANK") or "0"))

    @property
    def nodes(self) -> int:
        return int(self.container.flag("--nnodes", default=self._of_family("WORLD") or "1"))

    def _of_family(self, name: str) -> str:
        """Return TensorFold's rank or world size."""
        env = self.container.env
        return env.get(f"TF_GLM_{name}") or env.get(f"TF_NEMOTRON_{name}", "")

    @property
    def master(self) -> tuple[str, str]:
        flag = self.container.flag
        meeting = flag("--dist-init-addr", default=self.container.env.get("NCCL_COMM_ID", ""))
        address, _, port = meeting.partition(":")
        return flag("--master-addr", default=address), flag("--master-port", default=port)

    @property
    def port(self) -> int | None:
        if (
            "--headless" in self.container.words
            or self.is_helper
            or int(self._of_family("RANK") or 0)
        ):
            return None
        return int(self.container.flag("--port", default="8080" if self.is_llama else "8000"))

    @property
    def host(self) -> str:
        return self.container.flag("--host", default="0.0.0.0")

    @property
    def weights_kb(self) -> int:
        """Return the size of this rank's share of the weights."""
        ranks = max(self.nodes, len(self.helpers() or ()) + 1)
        return memory.bytes_of(" ".join(self.container.words)) // 1024 // ranks

    @property
    def share(self) -> float:
        """Return the share of the unit's memory that it fills with weights and KV cache."""
        if self.is_llama or self.is_helper:
            return 0
        flags = "--gpu-memory-utilization", "--mem-fraction-static"
        return float(self.container.flag(*flags, default=SHARES[self.engine]))

    @property
    def peer_port(self) -> int | None:
        """Return the port at which it waits for the other ranks."""
        container = self.container
        ray = container.env.get("RAY_ADDRESS")
        if ray:
            return None if self.is_helper else int(ray.rpartition(":")[2])
        return int(container.flag("--port", "wait")) if self.is_helper else None

    @property
    def key(self) -> str:
        container = self.container
        if container.flag("--config") == KEY_FILE:
            return str(json.loads(container.files[KEY_FILE])["api-key"])
        return container.env.get("LLAMA_API_KEY" if self.is_llama else "VLLM_API_KEY", "")

    @cached_property
    def startup_log(self) -> list[str]:
        """Return the lines that it logs while it starts, one for each stage."""
        texts: tuple[str, ...] = LLAMA if self.is_llama else VLLM
        if self.is_helper:
            texts = HELPER
        lines = [
            line.format(engine=self.engine, model=self.model, nodes=self.nodes, rank=self.rank)
            for line in texts
        ]
        return [
            *lines,
            f"Listening on port {self.port}" if self.port else "INFO The worker is ready",
        ]

    def helpers(self) -> list["Server"] | None:
        """Return the workers that it was told of, or None unless it reaches them all."""
        container = self.container
        if self.is_helper:
            return []
        others = [other for other in running(self.unit.lab) if other.is_helper]
        ray = container.env.get("RAY_ADDRESS")
        if ray:
            reached = [other for other in others if other.container.env.get("RAY_ADDRESS") == ray]
            wanted = math.prod(int(container.flag(*flags, default="1")) for flags in SIZES) - 1
            return reached if len(reached) == wanted else None
        places = [place.split(":") for place in container.flag("--rpc").split(",") if place]
        if container.words[:1] == ["mpirun"]:
            port = container.flag("plm_rsh_agent").split()[-1]
            places = [[host, port] for host in container.flag("-H").split(",")[1:]]
        peer_ports = {
            (path.target, int(port))
            for host, port in places
            if (path := wires.reach(self.unit, host))
        }
        reached = [other for other in others if (other.unit, other.peer_port) in peer_ports]
        return reached if len(reached) == len(places) else None

    @property
    def started(self) -> bool:
        return self.container.stage == len(self.startup_log)

    def group(self) -> list["Server"] | None:
        """Return all its ranks, or None unless each runs and reaches the first."""
        if self.nodes == 1:
            helpers = self.helpers()
            return None if helpers is None else [self, *helpers]
        ranks = {
            other.rank: other
            for other in running(self.unit.lab)
            if other.master == self.master
            and (path := wires.reach(other.unit, self.master[0]))
            and (other.rank > 0 or path.target is other.unit)
        }
        return list(ranks.values()) if sorted(ranks) == list(range(self.nodes)) else None

    def advance(self) -> None:
        container = self.container
        step = LINE_SECONDS * self.unit.lab.pace
        while container.runs and not self.started and time.time() >= container.stage_at + step:
            if container.stage == RENDEZVOUS and not self.group():
                container.stage_at = time.time()
                return
            complaint = self._take_memory()
            if complaint:
                container.end(1, complaint)
            else:
                container.log.append(self.startup_log[container.stage])
                container.stage += 1
                container.stage_at += step
                self.unit.save()

    def _take_memory(self) -> str:
        """Take this stage's part of its memory. Return the error to log if there is too little."""
        container = self.container
        free = memory.available_kb(self.unit)
        wanted = self.share * memory.MEMORY_KB
        if container.stage == 0 and self.engine == "vLLM" and wanted > free:
            sizes = {"free": free, "total": memory.MEMORY_KB, "wanted": wanted}
            return TOO_LITTLE.format(
                share=self.share, **{name: kb / 2**20 for name, kb in sizes.items()}
            )
        if container.stage <= RENDEZVOUS:
            return ""
        stages = len(self.startup_log) - RENDEZVOUS - 1
        more = int(max(wanted, self.weights_kb) / stages)
        if more > free or self.unit.faults.out_of_memory:
            return OUT_OF_MEMORY
        container.memory_kb += more
        self.unit.kernel.cached_kb += self.weights_kb // stages
        return ""


class Program(Server):
    """Any other container. With `--port` or as Ollama it serves, and else it trains and ends."""

    @property
    def port(self) -> int | None:
        is_ollama = "ollama" in self.container.image
        return int(self.container.flag("--port", default="11434" if is_ollama else "0")) or None

    @property
    def master(self) -> tuple[str, str]:
        return self.container.env["MASTER_ADDR"], self.container.env["MASTER_PORT"]

    @property
    def rank(self) -> int:
        return int(self.container.env["NODE_RANK"])

    @property
    def nodes(self) -> int:
        return int(self.container.env["NNODES"])

    @cached_property
    def startup_log(self) -> list[str]:
        begun = [
            f"Starting {self.container.image} (simulated)",
            f"Node {self.rank} of {self.nodes}",
        ]
        if self.port:
            return [*begun, f"Listening on port {self.port}"]
        steps = min(int(self.container.flag("--steps", default="10")), MAX_STEPS)
        return [*begun, *_losses(steps), "Saved the checkpoint"]

    def advance(self) -> None:
        container = self.container
        step = (LINE_SECONDS if self.port else STEP_SECONDS) * self.unit.lab.pace
        while container.runs and not self.started and time.time() >= container.stage_at + step:
            if self.unit.faults.out_of_memory:
                container.end(1, OUT_OF_MEMORY)
            else:
                container.log.append(self.startup_log[container.stage])
                container.stage += 1
                container.stage_at += step
            if self.started and not self.port:
                self._finish()
            self.unit.save()

    def _finish(self) -> None:
        container = self.container
        folder = container.flag("--output-dir", default=container.env["OUTPUT_DIR"])
        if not any(f"{folder}/".startswith(f"{mount}/") for mount in container.mounted):
            container.written.append(f"{folder}/model.safetensors")
        container.end(0)


@lru_cache(4)  # every look at a container makes its Program anew
def _losses(steps: int) -> tuple[str, ...]:
    return tuple(f"step {step}/{steps}: loss {3 / step**0.5:.3f}" for step in range(1, steps + 1))


def server_in(unit: UnitState, container: Container) -> Server:
    return (Program if KEEP_LABEL in container.labels else Server)(unit, container)


def start(unit: UnitState, container: Container) -> None:
    """Start a container's engine from the beginning, as a new process."""
    taken = addresses(unit)
    container.exit_code = None
    container.stage, container.stage_at, container.memory_kb = 0, time.time(), 0
    container.pid = 2 * random.randrange(FIRST_PID // 2, LAST_PID // 2)  # its main process is odd
    try:
        server = server_in(unit, container)
        if server.startup_log and server.port in taken:
            container.end(1, "OSError: [Errno 98] Address already in use")
    except ValueError as error:
        container.end(2, f"error: {error}")
    unit.save()


def running_on(unit: UnitState) -> list[Server]:
    return [server_in(unit, container) for container in unit.containers.values() if container.runs]


def running(lab: LabState) -> list[Server]:
    return [server for unit in lab.units.values() for server in running_on(unit)]


def advance(lab: LabState) -> None:
    for server in running(lab):
        server.advance()


def listening(unit: UnitState) -> dict[int, Server]:
    advance(unit.lab)
    own = running_on(unit)
    peer_ports = {server.peer_port: server for server in own if server.peer_port}
    return peer_ports | {server.port: server for server in own if server.port and server.started}


def addresses(unit: UnitState) -> dict[int, str]:
    """Return the address on which each port of an engine or a proxy listens."""
    hosts = {port: server.host for port, server in listening(unit).items()}
    return hosts | {port: settings.host for port, settings in proxies.listening(unit).items()}


def established(unit: UnitState) -> list[int]:
    """Return the ports of this unit's workers that a first rank is connected to."""
    used = (helper for server in running(unit.lab) for helper in server.helpers() or ())
    return [helper.peer_port for helper in used if helper.unit is unit and helper.peer_port]
