"""Finds the secrets in an engine's command line and variables, and masks them."""

import re
from typing import NamedTuple

from cluster.recipes import secrets
from cluster.redaction import MASK, mask_by_pattern
from cluster.serving.adoption.processes import Call
from cluster.serving.engines.base import values_of

KEY_VARIABLES = {"vllm": ("VLLM_API_KEY",), "llama-cpp": ("LLAMA_API_KEY", "LLAMA_ARG_API_KEY")}
# Wider than `secrets.is_secret`, since nobody has checked this text. A flag may be abbreviated.
_SECRET = re.compile(r"api[_-]?k|secret|passw|credential|auth(?!or)|^-hft$", re.IGNORECASE)
# The variables that tune an engine. Any other might hold anything, and is not kept.
_TUNING = re.compile(
    r"(VLLM|SGLANG|SGL|LLAMA_ARG|GGML|TLLM|TRTLLM|DGPP|NCCL|TORCH|PYTORCH|FLASHINFER|TRITON|CUTE"
    r"|B12X|TIKTOKEN|OMP|SAFETENSORS)_\w+",
    re.ASCII,
)


class Masked(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    hidden: tuple[str, ...]  # to be kept out of its logs


def is_secret(name: str) -> bool:
    return secrets.is_secret(name) or bool(_SECRET.search(name))


def api_keys(call: Call, env: dict[str, str]) -> list[str]:
    """Return the keys that an engine was started with. llama.cpp takes a list with commas."""
    given = values_of(call.command, "--api-key")
    given += filter(None, map(env.get, KEY_VARIABLES.get(call.engine, ())))
    if call.engine == "llama-cpp":
        given += [key for keys in given for key in keys.split(",")]
    return [key for key in dict.fromkeys(given) if can_be_sent(key)]


def can_be_sent(key: str) -> bool:
    return bool(re.fullmatch(r"[!-~]([ -~]{0,1022}[!-~])?", key))


def masked(call: Call, env: dict[str, str]) -> Masked:
    """Return the command and the variables that tune it, without their secrets."""
    found = [*api_keys(call, env), *(value for name, value in env.items() if is_secret(name))]
    found += secrets.found_in(" ".join([*call.argv, *env.values()]))
    argv: list[str] = []
    flag = ""
    for word in call.command.words:
        name, equals, value = word.value.partition("=")
        # A key may begin with a hyphen.
        is_value = not word.is_flag or (argv[-1:] == [flag] and not name.startswith("--"))
        if is_value and flag and is_secret(flag):
            found.append(word.value)
            argv.append(MASK)
            continue
        flag = name if word.is_flag else flag
        if word.is_flag and equals and is_secret(flag):
            found.append(value)
            argv.append(f"{name}={MASK}")
        else:
            argv.append(word.value)
    hidden = tuple(dict.fromkeys(one for one in found if len(one) >= secrets.MIN_LENGTH))

    def clean(text: str) -> str:
        return mask_by_pattern(secrets.masked(text, hidden))

    tuning = {name: value for name, value in sorted(env.items()) if _TUNING.fullmatch(name)}
    return Masked(
        [clean(word) for word in argv],
        {name: MASK if is_secret(name) else clean(value) for name, value in tuning.items()},
        hidden,
    )
