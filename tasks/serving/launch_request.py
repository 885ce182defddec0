"""The parameters of a launch, and which of its settings an operator may override."""

import re
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from cluster import access
from cluster.document import plain_key
from cluster.models.nodes import Cluster

SAME_KEY = "default_api_key"  # an override: the key to use if the recipe gives none
# A recipe may put any other setting into a script, a path or a plug-in's name, and it runs as root.
# Only these are known to be harmless.
NUMBERS = (
    "port",
    "tensor_parallel",
    "pipeline_parallel",
    "data_parallel",
    "gpu_memory_utilization",
    "max_model_len",
    "max_num_seqs",
    "max_num_batched_tokens",
    "block_size",
    "seed",
    "num_speculative_tokens",
    "size_gib",
    "ep_size",
    "expert_parallel",
    "enable_expert_parallel",
    "enable_prefix_caching",
    "enable_chunked_prefill",
    "enforce_eager",
)
WORDS = (
    "transport",
    "host",
    "dtype",
    "kv_cache_dtype",
    "served_model_name",
    "api_key",
    SAME_KEY,
    "hf_token",
)
_NUMBER = re.compile(r"-?[0-9.]+[kKmM]?|auto|true|false|yes|no|on|off", re.IGNORECASE)
_WORD = re.compile(r"\w[\w.:/+=@-]*", re.ASCII)


class LaunchRequest(BaseModel):
    """The parameters of a `launch` job. The steps of a launch take them without its job kind."""

    recipe: str
    nodes: list[str] = []
    overrides: dict[str, str] = {}
    dry_run: bool = False
    restart: bool = Field(default=False, description="Launch it again if it dies.")
    relaunch: bool = Field(
        default=False,
        description="Repeat the recipe's last deployment exactly. `nodes` chooses among copies.",
    )
    deployment: int | None = Field(default=None, description="With `relaunch`: that deployment.")
    replace: bool = Field(
        default=False,
        description="Stop the models on its nodes, and bring them back if it fails.",
    )
    allow_no_return: bool = Field(
        default=False, description="With `replace`: even a model that could not be brought back."
    )
    pin: bool = Field(default=False, description="Let nothing automatic unload or replace it.")
    automatic: Literal["", "schedule", "request"] = Field(
        default="", description="Set by the panel. The launch then obeys pins and all reservations."
    )

    @model_validator(mode="after")
    def _check_relaunch(self) -> Self:
        if self.relaunch and self.overrides:
            raise ValueError(
                "a relaunch repeats the settings that it ran with, and takes no overrides"
            )
        if self.deployment is not None and not self.relaunch:
            raise ValueError("`deployment` needs `relaunch`")
        if self.automatic and not self.replace:
            raise ValueError("`automatic` needs `replace`")
        return self


def require_harmless_override(cluster: Cluster, name: str, value: str) -> None:
    """Raise `Forbidden` unless an operator may give a recipe's setting this value."""
    key = plain_key(name).lstrip("_")
    fix = f"Ask an admin of {cluster} to launch it."
    if key not in (*NUMBERS, *WORDS):
        summary = (
            f"Setting `{key[:100]}` needs the admin role,"
            " since it could change which commands run as root."
        )
        allowed = f"An operator may set {', '.join(NUMBERS + WORDS)}."
        raise access.Forbidden("launch.override", summary, f"{fix} {allowed}")
    if not (_NUMBER if key in NUMBERS else _WORD).fullmatch(value):
        plain = "a number, true or false" if key in NUMBERS else "one plain word"
        summary = f"An operator may set `{key}` only to {plain}."
        raise access.Forbidden("launch.override", summary, fix)
