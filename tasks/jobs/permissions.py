"""Who may start which job. An operator's jobs run as root too, but the operator never chooses what they run."""

import re
from collections.abc import Mapping

from cluster import access
from cluster.document import plain_key
from cluster.models.nodes import Cluster
from tasks.jobs import sudo
from tasks.kinds import Enrol, Find, Launch, Params

# These reach machines of no cluster yet, with the panel's key and those of the account that it runs under.
PANEL_ADMINS = (Enrol, Find)

# A recipe may put any other setting into a script, a path or a plug-in's name, so only these are known to be harmless.
NUMBERS = (
    *(
        "port",
        "tensor_parallel",
        "pipeline_parallel",
        "data_parallel",
        "gpu_memory_utilization",
        "max_model_len",
    ),
    *(
        "max_num_seqs",
        "max_num_batched_tokens",
        "block_size",
        "seed",
        "num_speculative_tokens",
        "size_gib",
    ),
    *(
        "ep_size",
        "expert_parallel",
        "enable_expert_parallel",
        "enable_prefix_caching",
        "enable_chunked_prefill",
        "enforce_eager",
    ),
)
WORDS = (
    "transport",
    "host",
    "dtype",
    "kv_cache_dtype",
    "served_model_name",
    "api_key",
    "default_api_key",
    "hf_token",
)
_NUMBER = re.compile(r"-?[0-9.]+[kKmM]?|auto|true|false|yes|no|on|off", re.IGNORECASE)
_WORD = re.compile(r"\w[\w.:/+=@-]*", re.ASCII)


def may_start(user: access.Person, cluster: Cluster, kind: type[Params]) -> bool:
    return access.may(user, *_needed(kind, cluster))


def require(
    user: access.Person, cluster: Cluster, params: Params, secrets: Mapping[str, str] | None = None
) -> None:
    access.require(user, "viewer", cluster)
    access.require(user, *_needed(type(params), cluster))
    if isinstance(params, Launch) and not access.may(user, "admin", cluster):
        for name, value in [*params.overrides.items(), *_as_overrides(secrets or {})]:
            _require_harmless(cluster, name, value)


def least_role(kind: type[Params]) -> str:
    return "panel admin" if kind in PANEL_ADMINS else kind.role


def _needed(kind: type[Params], cluster: Cluster) -> tuple[access.Role, Cluster | None]:
    return ("admin", None) if kind in PANEL_ADMINS else (kind.role, cluster)


def _as_overrides(secrets: Mapping[str, str]) -> list[tuple[str, str]]:
    """A launch reads its job's secrets, but for the sudo password, as overrides."""
    return [
        (name, value) for name, value in secrets.items() if value and not sudo.is_password(name)
    ]


def _require_harmless(cluster: Cluster, name: str, value: str) -> None:
    key = plain_key(name).lstrip("_")
    fix = f"Ask an admin of {cluster} to launch it."
    if key not in (*NUMBERS, *WORDS):
        summary = (
            f"Setting `{key[:100]}` needs the admin role, since it could choose what runs as root."
        )
        raise access.Forbidden(
            "launch.override", summary, f"{fix} An operator may set {', '.join(NUMBERS + WORDS)}."
        )
    if not (_NUMBER if key in NUMBERS else _WORD).fullmatch(value):
        plain = "a number, true or false" if key in NUMBERS else "one plain word"
        raise access.Forbidden(
            "launch.override", f"An operator may set `{key}` only to {plain}.", fix
        )
