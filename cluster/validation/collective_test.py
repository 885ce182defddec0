"""Plans the NCCL test: which image it uses, how much it sends, and each node's command."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cluster.serving.runtime import docker
from cluster.serving.transports import Link, Transport

CONTAINER = "patchbay-all-gather"
FIRST_PORT = 29650
SECONDS = 150
MIN_BYTES = 1 << 29  # with less, latency hides the bandwidth
MAX_BYTES = 1 << 32  # NVIDIA's 16 GB has frozen a node
FREE_SHARE = 8  # a rank holds up to one and a half times the size
MAX_CANDIDATES = 8
LIST_IMAGES = ["docker", "images", "--no-trunc", "--format", "{{.ID}}\t{{.Repository}}:{{.Tag}}"]
LIKELY = re.compile("vllm|sglang|torch|tensorrt|trtllm|nemo|spark|cuda", re.IGNORECASE)
FIND_TORCH = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"


def size_for(available_bytes: int) -> int:
    """Return the bytes to send, a power of two, or 0 if memory is too short for a useful test."""
    size = min(MAX_BYTES, 1 << (available_bytes // FREE_SHARE).bit_length() >> 1)
    return size if size >= MIN_BYTES else 0


def candidates(listings: Mapping[str, str], used: Iterable[str] = ()) -> dict[str, dict[str, str]]:
    """Return the images that every node has, with each node's id for them.

    Those that models have used come first.
    """
    images = {
        node: {
            name: id_
            for id_, name in re.findall(r"^(sha256:\w+)\t(\S+)$", text, re.M)
            if "<none>" not in name
        }
        for node, text in listings.items()
    }
    common = {}
    for name, id_ in next(iter(images.values())).items():
        ids = {
            node: id_ if id_ in own.values() else own.get(name, "") for node, own in images.items()
        }
        if all(ids.values()):
            common[name] = ids
    known = {name for image in used for name in (image, f"{image}:latest")}
    ranked = sorted(common, key=lambda name: (name not in known, not LIKELY.search(name)))
    return {name: common[name] for name in ranked[:MAX_CANDIDATES]}


def _create(image_id: str, options: Iterable[str], program: str) -> list[str]:
    command = ["docker", "create", "--rm", "--pull", "never", "--name", CONTAINER, *options]
    return [*command, "--entrypoint", "python3", image_id, "-c", program]


def create_probe(image_id: str) -> list[str]:
    """Return the command that looks for torch in an image, with no network and no privilege."""
    return _create(image_id, ("--network", "none", "--read-only", "--cap-drop", "ALL"), FIND_TORCH)


def create_ranks(
    image_ids: Mapping[str, str],
    transport: Transport,
    links: Mapping[str, Link],
    port: int,
    size: int,
) -> dict[str, list[str]]:
    """Return each node's command, with the settings and options that a launch would give it.

    `links` is in the order of the ranks.
    """
    script = Path(__file__).with_name("all_gather.py").read_text()
    shared = {
        "WORLD_SIZE": len(links),
        "MASTER_ADDR": next(iter(links.values())).address,
        "MASTER_PORT": port,
        "GATHER_BYTES": size,
        "GATHER_SECONDS": SECONDS,
        "NCCL_DEBUG": "WARN",
    }
    commands = {}
    for rank, (node, link) in enumerate(links.items()):
        env = {**transport.advised, **link.env, **shared, "RANK": rank}
        settings = (word for name, value in env.items() for word in ("--env", f"{name}={value}"))
        commands[node] = _create(
            image_ids[node], (*docker.OPTIONS, *docker.RDMA, *settings), script
        )
    return commands


START = ["docker", "start", "--attach", CONTAINER]
REMOVE = ["docker", "rm", "--force", "--volumes", CONTAINER]
