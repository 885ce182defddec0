"""Explains the technical terms that pages cannot do without. Each explanation is written here."""

import re

from django.utils.html import format_html
from django.utils.safestring import SafeString

# The keys are patterns for whole words. A capital first letter matches too.
MEANINGS = {
    "half [AB]|both halves": (
        "Each 200G port appears on its node as two network interfaces, half A and half B. They"
        " share the port's speed. Each needs an address, and full speed needs both."
    ),
    "baseline": (
        "The known-good validation that later ones are compared with. You can choose another on"
        " the History page."
    ),
    "ranks?": (
        "A model that is split over several nodes runs as one process on each, called a rank."
        " Rank 0 answers the requests."
    ),
    "transports?": "The software through which a model's processes exchange data between nodes.",
    "mods?": (
        "A mod is a folder with a script that changes the container before the model starts, for"
        " example to patch the engine. It runs as root."
    ),
    "KV cache": (
        "The memory in which a model keeps the conversations that it is working on. When it is"
        " full, new requests have to wait."
    ),
    r"TP|tensor \d+": "Tensor parallel: each layer of the model is split over this many nodes.",
    r"PP|pipeline \d+": "Pipeline parallel: this many nodes each run some of the layers, in turn.",
    "DP": "Data parallel: this many copies of the model share the requests.",
    "EP": "Expert parallel: the experts of a mixture-of-experts model are spread over the nodes.",
    "PFC": (
        "Priority flow control. A busy switch or node tells the sender to pause, instead of"
        " dropping its packets."
    ),
    "ECN": (
        "Explicit congestion notification. A busy switch marks packets, and their receiver then"
        " asks the sender to slow down."
    ),
    "CNPs?": "Congestion notification packet: a receiver's request to the sender to slow down.",
    "MTU": (
        "The size in bytes of the largest packet that a link carries. Both ends must use the same"
        " size. 9000 is usual on the 200G network."
    ),
    "l2mtu": (
        "The size in bytes of the largest packet that a MikroTik switch port lets through. It must"
        " be at least the nodes' MTU."
    ),
    "FEC|fec91": (
        "Forward error correction repairs damaged bits on a link. 200G needs the Reed-Solomon"
        " kind, which MikroTik calls fec91."
    ),
    "RSTP": (
        "The protocol by which switches find a loop and block one of its links. A blocked port"
        " carries no traffic. Root and Designated ports are not blocked."
    ),
    "forwarded by": "The switch chip passes packets on at full speed. The CPU is far slower.",
    "RDMA": "Remote direct memory access: one node writes straight into another's memory.",
    "RoCE(?:v2)?": (
        "RDMA over Ethernet: one node writes straight into another's memory. Models use it on the"
        " 200G network."
    ),
    "GIDs?": "An address for RDMA traffic. Each interface keeps its own in a numbered table.",
    "NCCL": "NVIDIA's library through which a model's GPUs exchange data.",
    "host key": (
        "The key with which a computer proves who it is over SSH. Patchbay remembers each node's"
        " key, and does not log in if it changes."
    ),
    "management port": (
        "The node's ordinary network connection, by RJ45 or Wi-Fi. Patchbay never changes it."
    ),
    "Apprise URL": (
        "One line that names a service, a login and a recipient. Apprise is the library that"
        " Patchbay sends notifications with."
    ),
}


def _either_case(pattern: str) -> str:
    return "|".join(f"(?i:{choice[0]}){choice[1:]}" for choice in pattern.split("|"))


# A word that is part of a path, a flag or a name, such as `mods/fix` or `--node-rank`, is no term.
_GROUPS = "|".join(f"({_either_case(pattern)})" for pattern in MEANINGS)
TERM = re.compile(rf"(?<![\w/.=-])(?:{_GROUPS})(?![\w/=-]|\.\w)")
_BY_GROUP = dict(enumerate(MEANINGS.values(), 1))


def meaning_of(match: re.Match[str]) -> str:
    """Return the explanation of a match of `TERM`."""
    return _BY_GROUP[match.lastindex or 0]


def term(word: str) -> SafeString:
    """Return the word as a button that shows its explanation. It must be a known term."""
    match = TERM.fullmatch(word)
    if not match:
        raise ValueError(f"{word!r} has no explanation")
    button = '<button type="button" class="term" title="{}">{}</button>'
    return format_html(button, meaning_of(match), word)
