"""Parses `docker inspect`, and tells which tool has made a container."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cluster.serving.adoption.processes import printable, variables

SPARKRUN, EUGR, COMPOSE, DOCKER = "sparkrun", "eugr's launcher", "Docker Compose", "Docker"
# Old versions have one id in the name, and no labels.
_SPARKRUN_NAME = re.compile(r"(sparkrun(?:_[0-9a-f]+){1,2})_(?:solo|head|worker|node_\d+)")
_EUGR_IMAGE = re.compile(r"vllm-node|eugr/spark-vllm")
_EUGR_MAIN = re.compile(r"^sleep infinity$|^earlyoom|run-cluster-node\.sh")


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    image: str = ""
    image_id: str = ""
    pid: int = 0  # of its main process
    command: str = field(default="", repr=False)
    labels: dict[str, str] = field(default_factory=dict, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    mounts: list[tuple[str, str, bool]] = field(default_factory=list)  # source, target, writable
    is_removed_on_stop: bool = False
    address: str = ""  # in a network of its own
    published: dict[int, tuple[str, int]] = field(default_factory=dict)  # by the port inside

    @property
    def sparkrun_id(self) -> str:
        """Return what sparkrun calls the model that this container is a part of."""
        named = _SPARKRUN_NAME.fullmatch(self.name)
        return self.labels.get("sparkrun.cluster_id") or (named[1] if named else "")

    @property
    def launcher(self) -> str:
        if self.sparkrun_id:
            return SPARKRUN
        if "com.docker.compose.project" in self.labels:
            return COMPOSE
        is_eugrs = (
            self.name == "vllm_node"
            or _EUGR_IMAGE.match(self.image)
            or "RAY_OVERRIDE_NODE_IP_ADDRESS" in self.env
        )
        is_idle = self.is_removed_on_stop and _EUGR_MAIN.search(self.command)
        return EUGR if is_eugrs and is_idle else DOCKER


def inspect(ids: Iterable[str]) -> list[str]:
    return ["docker", "container", "inspect", *ids]


def parse(text: str) -> dict[str, Container]:
    """Return the containers by id. Docker prints those that it knows, even if it lacks another."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return {row["Id"]: _container(row) for row in json.loads(text)}
    return {}


def _container(row: dict[str, Any]) -> Container:
    config, network = row["Config"], row.get("NetworkSettings") or {}
    addresses = (one.get("IPAddress") for one in (network.get("Networks") or {}).values())
    return Container(
        id=row["Id"],
        name=printable(row["Name"].lstrip("/")),
        image=printable(config["Image"]),
        image_id=row["Image"],
        pid=row["State"]["Pid"],
        command=" ".join(config.get("Cmd") or ()),
        labels={name: printable(value) for name, value in (config.get("Labels") or {}).items()},
        env=variables(config.get("Env") or ()),
        mounts=[
            (printable(mount["Source"]), printable(mount["Destination"]), mount["RW"])
            for mount in row.get("Mounts") or ()
        ],
        is_removed_on_stop=row["HostConfig"]["AutoRemove"],
        address=next(filter(None, addresses), ""),
        published={
            int(port.removesuffix("/tcp")): _widest(bindings)
            for port, bindings in (network.get("Ports") or {}).items()
            if bindings and port.endswith("/tcp")
        },
    )


def _widest(bindings: list[dict[str, str]]) -> tuple[str, int]:
    """Return the binding that most callers can reach, so that no open one is overlooked."""
    places = [(binding["HostIp"] or "0.0.0.0", int(binding["HostPort"])) for binding in bindings]
    return min(places, key=lambda place: (place[0].startswith(("127.", "::1")), ":" in place[0]))


def image_variables(image_id: str) -> list[str]:
    return ["docker", "image", "inspect", "--format", "{{json .Config.Env}}", image_id]


def parse_image_variables(text: str) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return variables(json.loads(text))
    return {}
