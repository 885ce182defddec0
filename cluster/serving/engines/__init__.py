"""The engines that a recipe may name."""

import re

from cluster.serving.engines import dgpp, llama_cpp, sglang, trtllm, vllm, vllm_ray
from cluster.serving.engines.base import Engine

ENGINES = (vllm.ENGINE, llama_cpp.ENGINE, sglang.ENGINE, trtllm.ENGINE, dgpp.ENGINE)


def engine_named(name: str, runtime: str = "") -> Engine:
    """`runtime` is the recipe's own word, which may choose another way to run the same engine."""
    if _plain(runtime) in vllm_ray.ENGINE.aliases:
        return vllm_ray.ENGINE
    known = (engine for engine in ENGINES if name == engine.name or name in engine.aliases)
    return next(known, None) or Engine(name, name, re.escape(name))


def identify(runtime: str, command: str, model: str) -> tuple[str, list[str]]:
    """The engine's own name, from the recipe's word for it or else from its command; and notes."""
    runtime = _plain(runtime)
    if runtime:
        return engine_named(runtime).name, []
    flat = " ".join(command.replace("\\\n", " ").split())
    found = next((engine for engine in ENGINES if engine.program.search(flat)), None)
    if found:
        return found.name, []
    guess = llama_cpp.ENGINE if "gguf" in model.lower() else vllm.ENGINE
    return guess.name, [f"No `runtime` is given; {guess.label} is assumed."]


def _plain(runtime: str) -> str:
    return re.sub(r"[._ ]", "-", runtime.lower()).strip("-")
