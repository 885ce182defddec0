"""The files under /proc of a simulated engine's process."""

from ipaddress import IPv4Address

from cluster.serving.runtime import docker
from tasks.demo.engines import servers
from tasks.demo.state.containers import Container
from tasks.demo.state.lab import UnitState

VOLUME, MOUNTED_AT = docker.COMPILE_CACHE.split(":")
OWN_MOUNT = (
    f"90 80 259:2 /var/lib/docker/volumes/{VOLUME}/_data {MOUNTED_AT} rw - ext4 /dev/root rw"
)


def files_of(unit: UnitState, container: Container) -> dict[str, object]:
    """Return those that anybody may read. Every engine runs as root, in the node's network."""
    listeners = (
        f"0: {IPv4Address(server.host).packed[::-1].hex()}:{port:04X} 00000000:0000 0A 0 0 0 0 0 1"
        for port, server in servers.listening(unit).items()
        if server.container is container and server.host[:1].isdecimal()
    )
    return {
        "cmdline": "\0".join(container.words) + "\0",
        "stat": f"{container.pid} (python3) S 1" + " 0" * 17 + f" {container.pid}",
        "status": "Uid:\t0\t0\t0\t0",
        "cgroup": f"0::/system.slice/docker-{container.id}.scope",
        "mountinfo": OWN_MOUNT if docker.LABEL in container.labels else "",
        "net/tcp": "\n".join(listeners),
    }
