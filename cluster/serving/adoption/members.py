"""`Member`: one process of a model, with what started it and how it is stopped and reached."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel

from cluster.serving.adoption import keys, processes
from cluster.serving.adoption.containers import DOCKER, EUGR, SPARKRUN, Container
from cluster.serving.adoption.processes import Call, Process, Role
from cluster.serving.endpoints import local_url_of, url_of
from cluster.serving.runtime import docker

SYSTEMD, BY_HAND = "systemd", "hand"
TLS_FLAGS = ("--ssl-keyfile", "--ssl-key-file", "--ssl-certfile", "--ssl-cert-file")

# What a stop ends. "nothing" is for a Ray cluster that its owner keeps.
Control = Literal["container", "unit", "process", "nothing"]


class Unit(NamedTuple):
    """A systemd service, as `systemctl show` describes it."""

    name: str
    main_pid: int
    is_transient: bool = False
    is_users: bool = False  # of the login user's own systemd


class Member(BaseModel):
    """It holds no secret, and is stored with sightings and in an adopted deployment's ranks."""

    node: str
    boot: str
    pid: int
    started: int
    uid: int = 0
    engine: str
    role: Role
    argv: list[str]
    env: dict[str, str] = {}
    folder: str = ""  # in which it runs
    places: list[str] = []  # which the other members of its model have too
    launcher: str = BY_HAND
    recipe: str = ""  # as its launcher calls it
    container: str = ""  # the id
    container_name: str = ""
    image: str = ""
    mounts: list[tuple[str, str, bool]] = []
    unit: str = ""
    is_user_unit: bool = False
    control: Control = "process"
    can_start: bool = False  # again, after a stop
    docker_refusal: str = ""  # why Docker could not be asked about its container
    # The rest is of a head. The address is empty until it listens.
    address: str = ""
    port: int = 0
    is_published: bool = True  # as against reachable only in its container's network
    serves: bool = False
    needs_key: bool = False
    obstacle: str = ""  # why it cannot be adopted

    @property
    def identity(self) -> tuple[str, str, int, int]:
        """Return what no other process has, also after a reboot."""
        return self.node, self.boot, self.pid, self.started

    @property
    def call(self) -> Call:
        return Call(self.engine, self.role, self.argv)

    @property
    def listens_everywhere(self) -> bool:
        return self.address in ("0.0.0.0", "::")

    @property
    def is_on_network(self) -> bool:
        """Return whether other machines can call it, unless a firewall keeps them out."""
        return self.is_published and not _is_loopback(self.address)

    @property
    def local_url(self) -> str:
        return local_url_of(self.address, self.port)

    def endpoint(self, node_address: str) -> str:
        return url_of(node_address if self.listens_everywhere else self.address, self.port) + "/v1"

    @property
    def place(self) -> str:
        """Return where its owner finds it on the node."""
        if self.unit:
            return f"the service {self.unit}"
        if self.container_name:
            return f"the container {self.container_name}"
        return f"process {self.pid}"


def _is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == "::1"


@dataclass(frozen=True)
class Seen:
    """A member with its secrets, which only the job that adopts it keeps."""

    member: Member
    api_keys: tuple[str, ...] = field(default=(), repr=False)
    hidden: tuple[str, ...] = field(default=(), repr=False)


@dataclass
class NodeView:
    """What one node has shown."""

    name: str
    boot: str
    processes: list[Process]
    containers: dict[str, Container] = field(default_factory=dict)
    image_env: dict[str, dict[str, str]] = field(default_factory=dict)  # by the image's id
    units: list[Unit] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    docker_refusal: str = ""  # why Docker could not be asked


def show_unit(name: str, is_users: bool) -> list[str]:
    return ["systemctl", *["--user"] * is_users, "show", "--property=MainPID,Transient", name]


def parse_unit(name: str, is_users: bool, text: str) -> Unit:
    main_pid = re.search(r"^MainPID=([0-9]{1,9})$", text, re.MULTILINE)
    return Unit(name, int(main_pid[1]) if main_pid else 0, "Transient=yes" in text, is_users)


def members_on(view: NodeView) -> list[Seen]:
    """Return the engines on a node that are not Patchbay's."""
    seen = []
    for process, call in processes.engines_among(view.processes):
        container = view.containers.get(process.container)
        if not (container and docker.LABEL in container.labels):
            seen.append(_seen(view, process, call, container))
    return seen


def _seen(view: NodeView, process: Process, call: Call, container: Container | None) -> Seen:
    env = (container.env if container else {}) | (process.env or {})
    masked = keys.masked(call, env)
    of_image = view.image_env.get(container.image_id, {}) if container else {}
    member = Member(
        node=view.name,
        boot=view.boot,
        pid=process.pid,
        started=process.started,
        uid=process.uid,
        engine=call.engine,
        role=call.role,
        argv=masked.argv,
        env={name: value for name, value in masked.env.items() if of_image.get(name) != env[name]},
        folder=process.folder,
        places=processes.meeting_places(call._replace(argv=masked.argv), view.addresses),
    )
    if container:
        _note_container(member, process, container)
    elif process.container and view.docker_refusal:
        member.launcher, member.container = DOCKER, process.container
        member.docker_refusal = view.docker_refusal
    _note_unit(member, view, process, container)
    if call.role == "ray" and member.launcher not in (SPARKRUN, EUGR):
        member.control, member.can_start = "nothing", False
    if call.role == "head":
        _note_address(member, process, call, env, container)
    return Seen(member, tuple(keys.api_keys(call, env)), masked.hidden)


def _note_container(member: Member, process: Process, container: Container) -> None:
    """Give the member its container. One that somebody also works in is never stopped whole."""
    member.launcher, member.image = container.launcher, container.image
    member.container, member.container_name = container.id, container.name
    member.mounts = container.mounts
    member.recipe = container.labels.get("sparkrun.recipe", "")
    if container.sparkrun_id:
        member.places.append(f"sparkrun {container.sparkrun_id}")
    if container.launcher in (SPARKRUN, EUGR):
        member.control = "container"
    elif process.is_purpose_of(container.pid):
        member.control, member.can_start = "container", not container.is_removed_on_stop


def _note_unit(
    member: Member, view: NodeView, process: Process, container: Container | None
) -> None:
    """Give the member the service that runs it, or its container, and would start it again."""
    runners = [process]
    if container:
        is_whole = member.control == "container" and process.is_purpose_of(container.pid)
        runners = [one for one in view.processes if is_whole and _attaches(one, container)]
    for runner in runners:
        for unit in view.units:
            if unit.name == runner.service and runner.is_purpose_of(unit.main_pid):
                member.launcher, member.control = SYSTEMD, "unit"
                member.unit, member.is_user_unit = unit.name, unit.is_users
                member.can_start = not unit.is_transient


def _attaches(process: Process, container: Container) -> bool:
    """Return whether the process is the `docker run` or `docker start` of this container."""
    argv = process.argv
    if not argv or processes.base_name(argv[0]) != "docker":
        return False
    if "start" in argv[1:3]:
        return argv[-1] == container.name
    return Call("", "head", argv).command.get("--name") == container.name


def _note_address(
    member: Member, process: Process, call: Call, env: dict[str, str], container: Container | None
) -> None:
    """Give the member the address and the port at which its node reaches it."""
    listener = processes.listener_of(process, call, env)
    port = listener.port if listener else processes.port_of(call, env)
    address = listener.address if listener else ""
    obstacle = ""
    if not process.shares_network:
        if container and port in container.published:
            outside, port = container.published[port]
        else:
            outside, member.is_published = container.address if container else "", False
        if not outside:
            obstacle = "It runs in a network of its own, which its node cannot reach."
        elif _is_loopback(address):
            obstacle = "It listens only on its container's loopback, which its node cannot reach."
        address = address and outside
    if call.command.get(*TLS_FLAGS) is not None:
        obstacle = "It speaks HTTPS, and Patchbay calls an engine by HTTP."
    if call.command.get("--uds") is not None:
        obstacle = "It listens on a Unix socket, and Patchbay calls an engine by TCP."
    member.address, member.port = address, port
    member.obstacle = obstacle
