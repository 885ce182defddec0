"""The DGPP engine, which runs on the node itself, without a container.

A recipe's defaults are the keys of `engine` in DGPP's own deployment files.
"""

import json
from collections.abc import Mapping
from dataclasses import replace

from cluster.serving.engines.base import Engine, Part, Seat, Weights, block, size_of, spelled
from cluster.serving.shell import Command

MODEL = ("--model", "--checkpoint-dir")


class Dgpp(Engine):
    launches = True
    runner = "systemd"
    talks = "verbs"
    default_port = 18080
    flags = {
        "host": ("--bind-host",),
        "tensor_parallel": ("--world",),
        **dict.fromkeys(("max_concurrency", "max_num_seqs"), ("--max-concurrency",)),
        **spelled(
            "port",
            "kv_capacity",
            "kv_dtype",
            "mtp_depth",
            "prefix_cache_gib",
            "queue_limit",
            "bf16_weights",
            "default_max_tokens",
            "admission",
            "dflash_model",
        ),
    }
    switches = spelled("decode_graph", "mtp")
    meeting_ports = (29970, 29971)
    has_config = True
    placement = ("--rank", "--peer", "--fabric-port", "--journal-port")

    def generate(self, model: str) -> Command:
        flag = "--checkpoint-dir" if model.startswith(("/", "~")) else "--model"
        return Command(()).plus("dgpp-serve", flag, model)

    def refusal(self, command: Command, nodes: int) -> tuple[str, str] | None:
        if size_of(command, "--world") != nodes:
            return "DGPP spans nodes only by tensor parallel.", "Set the other parallel sizes to 1."
        return None

    def part(self, command: Command, seat: Seat) -> Part:
        programs = tuple(word for word in command.values[:1] if word.endswith("dgpp-serve"))
        files = {}
        if seat.config:  # flags overrule the file
            config = {
                "model": command.get(*MODEL) or "",
                "nodes": seat.addresses,
                "engine": seat.config,
            }
            command = command.plus("--config", "config.json")
            files = {"config.json": json.dumps(config)}
        part = Part(command, files=files, programs=programs)
        if seat.nodes == 1:
            return part
        fabric, journal = seat.meeting_ports
        placed = ("--rank", seat.rank, "--fabric-port", fabric, "--journal-port", journal)
        if seat.rank:
            return replace(part, command=command.plus(*placed, "--peer", seat.head_address), turn=1)
        private = (block(fabric), block(journal))
        return replace(part, command=command.plus(*placed), gate=journal, private=private)

    def weights(self, command: Command, model: str) -> list[Weights]:
        names = filter(None, (command.get(*MODEL) or model, command.get("--dflash-model")))
        split = (
            [name] if name.startswith(("/", "~", ".")) else name.split("@", 1) for name in names
        )
        return [Weights(name, "".join(revision), form="hf") for name, *revision in split]

    def weights_copy_at(self, env: Mapping[str, str]) -> str:
        """Return where DGPP keeps the resident image that it writes at a model's first start."""
        if env.get("DGPP_RESIDENT_CACHE") == "off":
            return ""
        return env.get("DGPP_RESIDENT_CACHE_DIR") or "~/.cache/dgpp/resident"


ENGINE = Dgpp("dgpp", "DGPP", "dgpp-serve")
