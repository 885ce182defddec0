"""Parses the facts that the watcher polls to notice that a verdict is out of date."""

from dataclasses import dataclass, field, replace

from cluster.nodes.facts.host import REBOOT_REQUIRED
from cluster.nodes.facts.identity import BOOT_FILES, parse_boot
from cluster.nodes.facts.network import nic
from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.raw import Raw, Request
from cluster.validation.history.traits import DRIVER, VERSION_FILES, Traits, versions

NET = "/sys/class/net"
_LINK_FILES = ("device/vendor", "phys_port_name", "carrier", "speed", "carrier_down_count")
REQUEST = Request(
    files=(*BOOT_FILES, *VERSION_FILES, REBOOT_REQUIRED, *(f"{NET}/*/{f}" for f in _LINK_FILES)),
    links=(f"{NET}/*/device", "/sys/class/infiniband/*/device"),
)


@dataclass(frozen=True)
class WatchedFacts:
    away: bool = False  # the rest is then as last seen
    boot: str = ""
    versions: Traits = field(default_factory=dict)
    awaits_reboot: bool = False
    # Of each port that has a link: how often it has lost it.
    drops: dict[str, int] = field(default_factory=dict)

    def after(self, known: "WatchedFacts") -> "WatchedFacts":
        """Return these facts, completed from the known ones."""
        if self.away:
            return replace(known, away=True)
        return replace(self, versions=known.versions | self.versions)


AWAY = WatchedFacts(away=True)


def functions_of(raw: Raw) -> list[nic.Function]:
    """Return the 200G interfaces from sysfs. Running `ip` would cost more than all the rest."""
    names = (path.split("/")[4] for path in raw.links if path.startswith(f"{NET}/"))
    interfaces = {
        name: Interface(name, "", 0, True, raw.text(f"{NET}/{name}/carrier") == "1", ())
        for name in names
    }
    return list(nic.parse_functions(raw, interfaces).values())


def parse_watched_facts(raw: Raw, driver: str) -> WatchedFacts:
    drops: dict[str, int] = {}
    for function in functions_of(raw):
        if function.interface.carrier:
            count = raw.number(f"{NET}/{function.name}/carrier_down_count") or 0
            drops[str(function.port)] = max(count, drops.get(str(function.port), 0))
    traits = versions(raw) | ({DRIVER: driver} if driver else {})
    return WatchedFacts(False, parse_boot(raw), traits, REBOOT_REQUIRED in raw.files, drops)
