"""The key's proxy on a simulated unit. The real one's rules decide; no socket is opened."""

import ast
import json
import re
from typing import TYPE_CHECKING

from cluster.serving.launch import proxy, rank_firewall
from tasks.serving.runtime.key_proxy import Settings

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

SERVICES = (
    "/run/systemd/transient"  # on the disk, so that they outlast the panel as the containers do
)


def service_file(name: str) -> str:
    return f"{SERVICES}/{name}.service"


def settings_in(program: str) -> Settings:
    call = program.splitlines()[-1].removeprefix("main")
    return Settings(**json.loads(ast.literal_eval(call)))


def listening(unit: "Unit") -> dict[int, Settings]:
    programs = (
        unit.disk.read(path) or "" for path in unit.disk.glob(service_file(proxy.unit_of("*")))
    )
    return {settings.port: settings for settings in map(settings_in, programs)}


def at(unit: "Unit", port: int) -> Settings | None:
    """Returns the proxy that gets the connections to that port, also by way of the firewall."""
    rules = " ".join(unit.disk.read(path) or "" for path in unit.disk.glob(rank_firewall.PATTERN))
    diverted = re.search(rf"dport {port} dnat to :(\d+)", rules)
    return listening(unit).get(int(diverted[1]) if diverted else port)
