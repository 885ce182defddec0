"""What would spoil a launch. A cluster that launches nothing is healthy without it, so all of this is a note."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import earlyoom
from cluster.text import listed
from cluster.validation.checks.check import always, check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import Seen, has_peers, on_each_node

MAX_EARLYOOM_PERCENT = 4
GOOD_EARLYOOM_PERCENT = 2
DOCKER_BRIDGE = IPv4Network(
    "172.17.0.0/16"
)  # Docker takes it unless it is the subnet of an interface
SHARED_DISKS = ("nfs", "cifs", "smb", "fuse.sshfs")


def lacks_docker_group(node: NodeFacts) -> bool:
    groups = node.raw.stdout("groups")
    sockets = host.present(
        node.raw, *host.DOCKER_SOCKETS
    )  # one under /run/user is rootless Docker's
    is_root = node.raw.login["uid"] == "0"
    return (
        groups is not None
        and "docker" not in groups.split()
        and sockets == ["/run/docker.sock"]
        and not is_root
    )


def eager_earlyoom(node: NodeFacts) -> float | None:
    """Its limit in percent, if it runs with one that a loaded model crosses."""
    running, total = node.raw.stdout("earlyoom"), host.memory(node.raw).total_kb
    percent = earlyoom.minimum_percent(running, total) if running and total else 0
    return percent if percent > MAX_EARLYOOM_PERCENT else None


@check(
    "docker.ready",
    "Docker and NVIDIA's container toolkit are installed, and the login user may use them.",
    "Models run in containers.",
    applies=always,
    rule=(
        "A note if Docker, its socket, the toolkit or the docker group is missing. Docker is not"
        " started to find out."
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
        yield Seen(
            "info",
            "Docker is not installed.",
            f"{first}Install Docker and NVIDIA's container toolkit.",
        )
        return
    if not host.present(node.raw, *host.DOCKER_SOCKETS):
        yield Seen(
            "info",
            "Docker is not running.",
            f"{first}Run there: sudo systemctl enable --now docker",
        )
    if not host.has_tool(node.raw, *host.GPU_RUNTIMES):
        fix = "Run there: sudo apt install nvidia-container-toolkit"
        yield Seen(
            "info",
            "containers cannot reach the GPU: NVIDIA's container toolkit is not installed.",
            fix,
        )
    if lacks_docker_group(node):
        user = node.raw.login["user"]
        what = f"{user} is not in the docker group, so Docker needs sudo."
        yield Seen("info", what, f"Run there: sudo usermod -aG docker {user}", "docker-group")


@check(
    "memory.earlyoom",
    "No earlyoom is set to kill a model that merely fills the memory.",
    "It kills a rank without a trace in Docker; only `journalctl -u earlyoom` shows it.",
    applies=always,
    rule=(
        f"A note if earlyoom runs with a limit above {MAX_EARLYOOM_PERCENT}% of memory. Its default"
        " is 10%."
    ),
    source="earlyoom's manual; spark-arena/sparkrun, which sets 2%",
)
@on_each_node
def early_killer(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    percent = eager_earlyoom(node)
    if percent:
        what = f"earlyoom may kill a model once less than {percent:.3g}% of memory is available."
        yield Seen(
            "info", what, f"Set -m {GOOD_EARLYOOM_PERCENT} in /etc/default/earlyoom.", "earlyoom"
        )


@check(
    "logind.remove_ipc",
    "Closing an SSH session deletes no shared memory.",
    "It kills an engine that runs as that user with the host's IPC. Patchbay's own run as root, and"
    " are safe.",
    applies=always,
    rule="A note if logind's RemoveIPC is on, as by default, and the login user does not linger.",
    source="https://github.com/spark-arena/sparkrun/issues/285",
)
@on_each_node
def remove_ipc(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    if host.removes_ipc(node.raw):
        what = (
            f"logind deletes {node.raw.login['user']}'s shared memory when their last session ends"
            " (RemoveIPC)."
        )
        yield Seen(
            "info",
            what,
            "Set RemoveIPC=no if other tools launch models as that user.",
            "remove-ipc",
        )


@check(
    "cache.usable",
    "The model and compile caches are the login user's own, local and whole.",
    "Downloads fail with permission errors, or a model that is on disk does not load.",
    applies=lambda evidence: any(host.caches(node.raw) for node in evidence.facts.values()),
    rule=(
        "A note for files of root's within five levels, a compile cache on a network disk, an"
        " unfinished download, or a refs/main without its snapshot."
    ),
    source=(
        "https://github.com/kharkevich-engineering-lab/spark-pulse/pull/108; "
        "https://github.com/MiaAI-Lab/GLM-5.3-Flash-EXL3-2x-DGX-Sparks/issues/52"
    ),
)
@on_each_node
def caches(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    raw, disks = node.raw, host.disks(node.raw)
    example = host.printed(raw, "root's files")
    if example:
        what = f"root owns files in the login user's cache, such as {example}."
        yield Seen("info", what, "Give them back with `sudo chown -R`.", "cache-owner")
    compiled = [path for path in host.present(raw, *host.COMPILE_CACHES) if path in disks]
    shared = [path for path in compiled if disks[path].kind.startswith(SHARED_DISKS)]
    if shared:
        what = (
            f"ranks compile into a network disk, where they overwrite each other: {listed(shared)}."
        )
        yield Seen("info", what, "Keep compile caches on each node's own disk.")
    partial = host.present(raw, f"{host.MODELS}/blobs/*.incomplete")
    if partial:
        models = listed(dict.fromkeys(map(_model, partial)))
        yield Seen(
            "info", f"the download of {models} is unfinished.", "Run `hf download` for it again."
        )
    refs = {
        path.removesuffix("/refs/main"): raw.text(path)
        for path in raw.files
        if path.endswith("/refs/main")
    }
    dangling = [
        _model(at) for at, commit in refs.items() if f"{at}/snapshots/{commit}" not in raw.links
    ]
    if dangling:
        what = f"refs/main of {listed(dangling)} points at a snapshot that is not there."
        yield Seen("info", what, "Launch by a pinned revision, or download it again.")


def _model(path: str) -> str:
    return path.partition("/hub/models--")[2].partition("/")[0].replace("--", "/")


@check(
    "uplink.control",
    "Every node has a wired uplink with the default route.",
    "Many launchers take the default route's interface for the traffic that keeps ranks together.",
    applies=has_peers,
    rule=(
        "A note if the management address or the default route is on Wi-Fi, or if there is no"
        " default route."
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
            f"control traffic may ride Wi-Fi ({wireless}), and a model then stops whenever that"
            " drops."
        )
        yield Seen("info", what, "Connect the RJ45 port, and use its address for the node.")
    elif not first:
        what = (
            "there is no default route, so nothing can be downloaded, and some launchers guess at"
            " eth0."
        )
        yield Seen("info", what, "Copy images and models there by hand, or give it a gateway.")
