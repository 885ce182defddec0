"""Checks node settings that only a launch needs, such as Docker. They never change the verdict."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import earlyoom
from cluster.text import listed
from cluster.validation.checks.check import always, check, several_nodes
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import Seen, on_each_node

MAX_EARLYOOM_PERCENT = 4
GOOD_EARLYOOM_PERCENT = 2
# Docker takes it unless it is the subnet of an interface.
DOCKER_BRIDGE = IPv4Network("172.17.0.0/16")
SHARED_DISKS = ("nfs", "cifs", "smb", "fuse.sshfs")


def lacks_docker_group(node: NodeFacts) -> bool:
    groups = node.raw.stdout("groups")
    # A socket under /run/user belongs to rootless Docker.
    sockets = host.existing_paths(node.raw, *host.DOCKER_SOCKETS)
    is_root = node.raw.login["uid"] == "0"
    return (
        groups is not None
        and "docker" not in groups.split()
        and sockets == ["/run/docker.sock"]
        and not is_root
    )


def eager_earlyoom(node: NodeFacts) -> float | None:
    """Return earlyoom's limit in percent, if it is so high that a loaded model crosses it."""
    running = node.raw.stdout("earlyoom")
    total = host.memory(node.raw).total_kb
    percent = earlyoom.minimum_percent(running, total) if running and total else 0
    return percent if percent > MAX_EARLYOOM_PERCENT else None


@check(
    "docker.ready",
    "Docker and NVIDIA's container toolkit are installed, and the login user may use them.",
    "Models run in containers.",
    applies=always,
    rule=(
        "A note if Docker, its socket, the toolkit or the docker group is missing."
        " Docker is not started to find out."
    ),
    source="NVIDIA's DGX Spark playbooks",
)
@on_each_node
def docker(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    first = ""
    if node.panel_address and node.panel_address in DOCKER_BRIDGE:
        first = (
            f'First set "bip" in /etc/docker/daemon.json: Docker\'s own {DOCKER_BRIDGE} would cut'
            " off the panel. "
        )
    if not host.has_tool(node.raw, "docker"):
        what = "Docker is not installed."
        yield Seen("info", what, f"{first}Install Docker and NVIDIA's container toolkit.")
        return
    if not host.existing_paths(node.raw, *host.DOCKER_SOCKETS):
        what = "Docker is not running."
        yield Seen("info", what, f"{first}Run there: sudo systemctl enable --now docker")
    if not host.has_tool(node.raw, *host.GPU_RUNTIMES):
        what = "containers cannot reach the GPU: NVIDIA's container toolkit is not installed."
        fix = "Run there: sudo apt install nvidia-container-toolkit"
        yield Seen("info", what, fix)
    if lacks_docker_group(node):
        user = node.raw.login["user"]
        what = f"{user} is not in the docker group, so Docker needs sudo."
        yield Seen("info", what, f"Run there: sudo usermod -aG docker {user}", "docker-group")


@check(
    "memory.earlyoom",
    "earlyoom, which ends programs when memory is low, is off or leaves a loaded model alone.",
    "earlyoom ends a model's process with no message in its log."
    " Only `journalctl -u earlyoom` shows it.",
    applies=always,
    rule=(
        f"A note if earlyoom runs with a limit above {MAX_EARLYOOM_PERCENT}% of memory."
        " Its default is 10%."
    ),
    source="earlyoom's manual; spark-arena/sparkrun, which sets 2%",
)
@on_each_node
def earlyoom_limit(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    percent = eager_earlyoom(node)
    if percent:
        what = f"earlyoom may kill a model once less than {percent:.3g}% of memory is available."
        yield Seen(
            "info", what, f"Set -m {GOOD_EARLYOOM_PERCENT} in /etc/default/earlyoom.", "earlyoom"
        )


@check(
    "logind.remove_ipc",
    "No model was found that a logout would stop by deleting its shared memory.",
    "A model that runs as the login user stops when its shared memory is deleted."
    " Patchbay's containers run as root, and are safe.",
    applies=always,
    rule=(
        "A note if the login user has a model's shared memory (/dev/shm/psm_*) while logind's"
        " RemoveIPC is on, as it is by default, and that user does not linger."
    ),
    source="https://github.com/spark-arena/sparkrun/issues/285",
)
@on_each_node
def remove_ipc(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    if host.printed(node.raw, "shared memory") and host.removes_ipc(node.raw):
        what = (
            f"a program of {node.raw.login['user']} uses shared memory,"
            " which Linux deletes when that user last logs out (RemoveIPC)."
        )
        fix = "If that program is a model, turn off RemoveIPC on the Repairs page."
        yield Seen("info", what, fix, "remove-ipc")


@check(
    "cache.usable",
    "The model and compile caches belong to the login user, are on local disks, and are complete.",
    "Downloads fail with permission errors, or a model that is on disk does not load.",
    applies=lambda evidence: any(host.caches(node.raw) for node in evidence.facts.values()),
    rule=(
        "A note for files that root owns, up to five folders deep, a compile cache on a network"
        " disk, an unfinished download, or a refs/main without its snapshot."
    ),
    source=(
        "https://github.com/kharkevich-engineering-lab/spark-pulse/pull/108;"
        " https://github.com/MiaAI-Lab/GLM-5.3-Flash-EXL3-2x-DGX-Sparks/issues/52"
    ),
)
@on_each_node
def caches(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    raw = node.raw
    disks = host.disks(raw)
    example = host.printed(raw, "root's files")
    if example:
        what = f"root owns files in the login user's cache, such as {example}."
        yield Seen("info", what, "Give them back with `sudo chown -R`.", "cache-owner")
    compiled = [path for path in host.existing_paths(raw, *host.COMPILE_CACHES) if path in disks]
    shared = [path for path in compiled if disks[path].kind.startswith(SHARED_DISKS)]
    if shared:
        what = (
            "compile caches are on a network disk, where the nodes overwrite each other's files:"
            f" {listed(shared)}."
        )
        yield Seen("info", what, "Keep compile caches on each node's own disk.")
    partial = host.existing_paths(raw, f"{host.MODELS}/blobs/*.incomplete")
    if partial:
        models = listed(dict.fromkeys(map(_model, partial)))
        yield Seen(
            "info", f"the download of {models} is unfinished.", "Run `hf download` for it again."
        )
    dangling = [
        _model(path)
        for path in raw.files
        if path.endswith("/refs/main")
        and f"{path.removesuffix('refs/main')}snapshots/{raw.text(path)}" not in raw.links
    ]
    if dangling:
        what = f"refs/main of {listed(dangling)} points at a snapshot that is not there."
        yield Seen("info", what, "Launch by a pinned revision, or download it again.")


def _model(path: str) -> str:
    return path.partition("/hub/models--")[2].partition("/")[0].replace("--", "/")


@check(
    "uplink.control",
    "Every node has a default route, and uses no Wi-Fi for that or for management.",
    "Many launchers take the default route's interface for the control traffic"
    " between a model's processes.",
    applies=several_nodes,
    rule=(
        "A note if the management address or the default route is on Wi-Fi,"
        " or if there is no default route."
    ),
    source=(
        "https://github.com/spark-arena/sparkrun/pull/219;"
        " https://github.com/spark-arena/sparkrun/issues/275"
    ),
)
@on_each_node
def control(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    defaults = [route for route in node.routes if route.is_default and route.table == "main"]
    first = min(defaults, key=lambda route: route.metric, default=None)
    uplinks = (first.device if first else "", node.management.name if node.management else "")
    wireless = next((name for name in uplinks if name.startswith("wl")), "")
    if wireless:
        what = (
            f"control traffic may use Wi-Fi ({wireless}),"
            " and a model then stops whenever that drops."
        )
        yield Seen("info", what, "Connect the RJ45 port, and use its address for the node.")
    elif not first:
        what = (
            "there is no default route, so nothing can be downloaded,"
            " and some launchers wrongly assume eth0."
        )
        yield Seen("info", what, "Copy images and models there by hand, or give it a gateway.")
