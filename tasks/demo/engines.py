"""Simulated engines. They have no threads: whoever looks at one first moves it on to the present."""

import json
import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cluster.serving.engines.sglang import KEY_FILE
from tasks.demo import memory, proxies, tally, wires
from tasks.demo.containers import Container
from tasks.demo.model_sizes import bytes_of
from tasks.serving.runtime import key_proxy

if TYPE_CHECKING:
    from tasks.demo.lab import Lab
    from tasks.demo.unit import Unit

LINE_SECONDS = 0.2
MEETING = 2  # the stage at which the ranks wait for each other
ANSWER = "This model is simulated, and has only this to say."
REFUSED = 0, "[Errno 111] Connection refused"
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
SHARES = {"vLLM": "0.92", "SGLang": "0.8", "TensorRT-LLM": "0.8"}
HELPER = ("Waiting for the first rank (simulated)",)
SIZES = (
    ("--tensor-parallel-size", "-tp"),
    ("--pipeline-parallel-size", "-pp"),
    ("--data-parallel-size", "-dp"),
)


@dataclass
class Server:
    """The engine in a container, as its command line describes it."""

    unit: "Unit"
    container: Container

    @cached_property
    def is_llama(self) -> bool:
        return any(word.endswith("llama-server") for word in self.container.words)

    @cached_property
    def engine(self) -> str:
        words = " ".join(self.container.words)
        return (
            "SGLang" if "sglang" in words else "TensorRT-LLM" if "trtllm-serve" in words else "vLLM"
        )

    @cached_property
    def is_helper(self) -> bool:
        """A worker of Ray, of llama.cpp or of MPI, which does only what its first rank tells it."""
        words = self.container.words
        return words[:2] == ["ray", "start"] or "rpc-server" in words or "wait" in words[2:3]

    @property
    def model(self) -> str:
        aliases = ("--served-model-name", "--served_model_name", "--alias", "-a")
        named = (
            aliases,
            ("-hf", "--hf-repo", "--model", "--model-path"),
            ("serve", "trtllm-serve", "-m"),
        )
        return next((name for flags in named if (name := self.container.flag(*flags))), "model")

    @property
    def rank(self) -> int:
        return int(self.container.flag("--node-rank", default="0"))

    @property
    def nodes(self) -> int:
        return int(self.container.flag("--nnodes", default="1"))

    @property
    def meeting_place(self) -> tuple[str, str]:
        address, _, port = self.container.flag("--dist-init-addr").partition(":")
        return self.container.flag("--master-addr", default=address), self.container.flag(
            "--master-port", default=port
        )

    @property
    def port(self) -> int | None:
        if "--headless" in self.container.words or self.is_helper:
            return None
        return int(self.container.flag("--port", default="8080" if self.is_llama else "8000"))

    @property
    def host(self) -> str:
        return self.container.flag("--host", default="0.0.0.0")

    @property
    def weights_kb(self) -> int:
        """Of this rank. A model's size is in its name."""
        return (
            bytes_of(" ".join(self.container.words))
            // 1024
            // max(self.nodes, len(self.helpers() or ()) + 1)
        )

    @property
    def share(self) -> float:
        """Of the unit's memory, which it fills with its weights and its KV cache."""
        if self.is_llama or self.is_helper:
            return 0
        return float(
            self.container.flag(
                "--gpu-memory-utilization", "--mem-fraction-static", default=SHARES[self.engine]
            )
        )

    @property
    def door(self) -> int | None:
        """The port at which it waits for its fellows."""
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
    def script(self) -> list[str]:
        texts = HELPER if self.is_helper else LLAMA if self.is_llama else VLLM
        lines = [
            line.format(engine=self.engine, model=self.model, nodes=self.nodes, rank=self.rank)
            for line in texts
        ]
        return [
            *lines,
            f"Listening on port {self.port}" if self.port else "INFO The worker is ready",
        ]

    def helpers(self) -> list["Server"] | None:
        """Those that it was told of, if it reaches them all."""
        container, others = self.container, [one for one in running(self.unit.lab) if one.is_helper]
        if self.is_helper:
            return []
        ray = container.env.get("RAY_ADDRESS")
        if ray:
            found = [one for one in others if one.container.env.get("RAY_ADDRESS") == ray]
            wanted = math.prod(int(container.flag(*flags, default="1")) for flags in SIZES) - 1
            return found if len(found) == wanted else None
        places = [place.split(":") for place in container.flag("--rpc").split(",") if place]
        if container.words[:1] == ["mpirun"]:
            port = container.flag("plm_rsh_agent").split()[-1]
            places = [[host, port] for host in container.flag("-H").split(",")[1:]]
        doors = {
            (path.target, int(port))
            for host, port in places
            if (path := wires.reach(self.unit, host))
        }
        found = [one for one in others if (one.unit, one.door) in doors]
        return found if len(found) == len(places) else None

    @property
    def started(self) -> bool:
        return self.container.stage == len(self.script)

    def group(self) -> list["Server"] | None:
        """All its ranks, if each runs and finds the first at the address that it was given."""
        if self.nodes == 1:
            helpers = self.helpers()
            return None if helpers is None else [self, *helpers]
        fellows = {
            other.rank: other
            for other in running(self.unit.lab)
            if other.meeting_place == self.meeting_place
            and (path := wires.reach(other.unit, self.meeting_place[0]))
            and (other.rank > 0 or path.target is other.unit)
        }
        return list(fellows.values()) if sorted(fellows) == list(range(self.nodes)) else None

    def advance(self) -> None:
        container, step = self.container, LINE_SECONDS * self.unit.lab.pace
        while container.runs and not self.started and time.time() >= container.stage_at + step:
            if container.stage == MEETING and not self.group():
                container.stage_at = time.time()
                return
            complaint = self._take_memory()
            if complaint:
                container.end(1, complaint)
            else:
                container.log.append(self.script[container.stage])
                container.stage, container.stage_at = container.stage + 1, container.stage_at + step
                self.unit.save()

    def _take_memory(self) -> str:
        """Takes this stage's part of its memory. Returns its last words if there is too little."""
        container, free, wanted = (
            self.container,
            memory.available_kb(self.unit),
            self.share * memory.MEMORY_KB,
        )
        if container.stage == 0 and self.engine == "vLLM" and wanted > free:
            sizes = {"free": free, "total": memory.MEMORY_KB, "wanted": wanted}
            return TOO_LITTLE.format(
                share=self.share, **{name: kb / 2**20 for name, kb in sizes.items()}
            )
        if container.stage <= MEETING:
            return ""
        stages = len(self.script) - MEETING - 1
        more = int(max(wanted, self.weights_kb) / stages)
        if more > free or self.unit.faults.out_of_memory:
            return OUT_OF_MEMORY
        container.memory_kb += more
        self.unit.kernel.cached_kb += self.weights_kb // stages
        return ""


def running(lab: "Lab") -> list[Server]:
    return [
        Server(unit, one)
        for unit in lab.units.values()
        for one in unit.containers.values()
        if one.runs
    ]


def advance(lab: "Lab") -> None:
    for server in running(lab):
        server.advance()


def listening(unit: "Unit") -> dict[int, Server]:
    advance(unit.lab)
    own = [server for server in running(unit.lab) if server.unit is unit]
    doors = {server.door: server for server in own if server.door}
    return doors | {server.port: server for server in own if server.port and server.started}


def addresses(unit: "Unit") -> dict[int, str]:
    """Returns the address on which each port of an engine or a proxy listens."""
    hosts = {port: server.host for port, server in listening(unit).items()}
    return hosts | {port: settings.host for port, settings in proxies.listening(unit).items()}


def established(unit: "Unit") -> list[int]:
    """The ports of its helpers that a first rank is connected to."""
    used = (helper for server in running(unit.lab) for helper in server.helpers() or ())
    return [helper.door for helper in used if helper.unit is unit and helper.door]


def answer(unit: "Unit", url: str, body: str | None, headers: dict[str, str]) -> tuple[int, str]:
    """Returns the response to a request that this unit makes."""
    parts = urlsplit(url)
    path = wires.reach(unit, "127.0.0.1" if parts.hostname == "::1" else parts.hostname or "")
    if not path:
        return REFUSED
    servers, port = listening(path.target), parts.port or 80
    settings = proxies.at(path.target, port)
    if not settings:
        server = servers.get(port)
        heard = server and (path.target is unit or not server.host.startswith("127."))
        return _respond(server, parts.path, body, headers) if server and heard else REFUSED
    request = key_proxy.Head(
        f"{'GET' if body is None else 'POST'} {parts.path} HTTP/1.1", list(headers.items())
    )
    try:
        passed, _ = key_proxy.admit(request, settings.key_sha256)
    except key_proxy.Answer as refusal:
        return refusal.status, refusal.body.decode()
    server = servers.get(settings.engine_port)
    response = _respond(server, parts.path, body, dict(passed.headers)) if server else REFUSED
    return (
        _error(503, "The model is still loading, or has stopped.")
        if response == REFUSED
        else response
    )


def _respond(
    server: Server, path: str, body: str | None, headers: dict[str, str]
) -> tuple[int, str]:
    """As with the real vLLM, the key guards only /v1, and /health stays good after a rank has died."""
    group, key = server.group(), server.key
    if group and not all(rank.started for rank in group):
        return REFUSED
    if path == "/health":
        return 200, '{"status":"ok"}' if server.is_llama else ""
    if (
        key
        and (server.is_llama or path.startswith("/v1"))
        and headers.get("Authorization") != f"Bearer {key}"
    ):
        return _error(401, "Unauthorized")
    if path == "/metrics":
        return 200, tally.metrics(server)
    if path == "/v1/models":
        return 200, json.dumps(
            {"object": "list", "data": [{"id": server.model, "object": "model"}]}
        )
    if body is None or path not in ("/v1/chat/completions", "/v1/completions", "/invocations"):
        return _error(404, "Not Found")
    if not group:
        return _error(500, "The engine has lost a rank.")
    server.container.log.append(f'INFO "POST {path} HTTP/1.1" 200 OK')
    tally.note(server, group)
    said = (
        {"message": {"role": "assistant", "content": ANSWER}}
        if "chat" in path
        else {"text": ANSWER}
    )
    choices = [{"index": 0, "finish_reason": "stop", **said}]
    return 200, json.dumps(
        {
            "model": server.model,
            "choices": choices,
            "usage": {"completion_tokens": len(ANSWER.split())},
        }
    )


def _error(status: int, message: str) -> tuple[int, str]:
    return status, json.dumps({"error": {"code": status, "message": message}})
