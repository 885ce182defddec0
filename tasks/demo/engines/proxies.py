"""The proxy that checks a model's API key, on a simulated unit. No socket is opened."""

import ast
import json
import re

from cluster.serving.launch import proxy, rank_firewall
from tasks.demo.state.lab import UnitState
from tasks.serving.runtime.key_proxy import Settings

# They are kept on the disk, so that they outlast the panel as the containers do.
SERVICES = "/run/systemd/transient"


def service_file(name: str) -> str:
    return f"{SERVICES}/{name}.service"


def settings_in(program: str) -> Settings:
    call = program.splitlines()[-1].removeprefix("main")
    return Settings(**json.loads(ast.literal_eval(call)))


def listening(unit: UnitState) -> dict[int, Settings]:
    programs = (
        unit.disk.read(path) or "" for path in unit.disk.glob(service_file(proxy.unit_of("*")))
    )
    return {settings.port: settings for settings in map(settings_in, programs)}


def at(unit: UnitState, port: int) -> Settings | None:
    """Return the proxy that gets the connections to that port, also by way of the firewall."""
    rules = " ".join(unit.disk.read(path) or "" for path in unit.disk.glob(rank_firewall.PATTERN))
    diverted = re.search(rf"dport {port} dnat to :(\d+)", rules)
    return listening(unit).get(int(diverted[1]) if diverted else port)
