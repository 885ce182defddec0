"""A recipe's environment variables: which are kept, and which Patchbay sets in their place."""

import re
from collections.abc import Mapping

from cluster.recipes.secrets import expand, is_secret, referred_to
from cluster.text import listed

# These name the author's interfaces, addresses or folders, which are not this cluster's.
_NETWORK = re.compile(
    r"\w+_SOCKET_IFNAME|\w*GID_INDEX|NCCL_IB_(HCA|ADDR_RANGE|SUBNET_PREFIX_LEN)|UCX_NET_DEVICES|MN_IF_NAME"
    r"|OMPI_MCA_\w+_if_include|(VLLM_|SGLANG_)?HOST_IP|MASTER_(ADDR|PORT)|RAY_ADDRESS"
    r"|SPARK_TP4_(PEER|DEVICE|GID)[01]|B12X_ROCE_(HCA|PEER_HCA_MAPS?)|DGPP_(NODES|ROCE_DEVICES|ROCE_GID_INDICES)"
)
_CACHE = re.compile("HF_HOME|HF_HUB_CACHE|HUGGINGFACE_HUB_CACHE|TRANSFORMERS_CACHE|LLAMA_CACHE")
_FALLBACK = re.compile(r"\$\{(\w+):?-([^{}]*)\}")
_REFERENCE = re.compile(r"\$\{\w+[^{}]*\}|\$[A-Z_][A-Z0-9_]*")


def portable(env: Mapping[str, str], stored: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """What of it holds on any cluster, and notes on the rest."""
    kept, notes = {}, []
    for name, written in env.items():
        # What is stored is taken out first, since a secret may itself look like a reference.
        value = _FALLBACK.sub(r"\2", expand(written, dict.fromkeys(stored, "x")))
        if (
            _REFERENCE.fullmatch(value)
            if is_secret(name)
            else _REFERENCE.search(value) or (written and not value)
        ):
            absent = listed(one for one in referred_to(written) if one not in stored)
            notes.append(f"{name} is left out: no stored secret is named {absent}.")
        elif not (_NETWORK.fullmatch(name) or _CACHE.fullmatch(name)):
            kept[name] = expand(
                _FALLBACK.sub(lambda one: one[0] if one[1] in stored else one[2], written), stored
            )
    fixed = [name for name in env if _NETWORK.fullmatch(name)]
    if fixed:
        notes.append(
            f"Replaced: {listed(fixed)}. Each rank's network settings come from its cables, with no"
            " GID index."
        )
    fixed = [name for name in env if _CACHE.fullmatch(name)]
    if fixed:
        notes.append(f"Replaced: {listed(fixed)}. The login user's Hugging Face cache is used.")
    return kept, notes
