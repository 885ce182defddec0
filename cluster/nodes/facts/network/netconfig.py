"""Parses a node's netplan files and NetworkManager profiles, and masks their secrets."""

import configparser
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any

import yaml

from cluster.document import Malformed
from cluster.nodes.facts.network import yaml_size
from cluster.nodes.facts.network.ip import Interface, valid_addresses
from cluster.nodes.facts.raw import Raw, Request
from cluster.redaction import MASK

# A file in a later folder replaces one of the same name in an earlier folder.
NETPLAN_FOLDERS = ("/lib/netplan", "/etc/netplan", "/run/netplan")
PROFILE_FOLDER = "/etc/NetworkManager/system-connections"
MEMORY_FOLDER = "/run/NetworkManager/system-connections"  # profiles that a reboot loses
PROFILE_FOLDERS = (PROFILE_FOLDER, MEMORY_FOLDER)
ROOT_REQUEST = Request(
    files=(
        *(f"{folder}/*.yaml" for folder in NETPLAN_FOLDERS),
        *(f"{folder}/*" for folder in PROFILE_FOLDERS),
    )
)

_FROM_NETPLAN = f"{MEMORY_FOLDER}/netplan-"  # these repeat what the netplan files say
_IGNORED_PROFILES = ("~", ".nmmeta", ".pem", ".der")  # NetworkManager does not load these

_SECRET_KEY = re.compile(
    r"pass(word|phrase)|psk|secret|private|shared|(^|[.-])(pass|cak|pin|keys?\d?)$", re.IGNORECASE
)

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

Tree = dict[str, Any]


@dataclass(frozen=True)
class Stanza:
    """What one file says about one Ethernet device, or about all that a pattern matches."""

    path: str
    id: str
    names: tuple[str, ...] = ()  # patterns; none means any name
    mac: str = ""
    drivers: tuple[str, ...] = ()
    addresses: tuple[IPv4Interface, ...] = ()
    mtu: int | None = None
    dhcp: bool | None = None
    default_route: bool = False
    at_boot: bool = True  # whether it is still there after a reboot, and comes up by itself
    routes: tuple[tuple[IPv4Network, IPv4Address], ...] = ()  # destination and gateway
    # NetworkManager makes it anew at each boot, unless the interface has another profile.
    automatic: bool = False

    @property
    def is_profile(self) -> bool:
        return self.path.startswith(PROFILE_FOLDERS)

    @property
    def in_memory(self) -> bool:
        return self.path.startswith(MEMORY_FOLDER)

    def matches(self, interface: Interface, driver: str) -> bool:
        return (
            (not self.names or any(fnmatchcase(interface.name, name) for name in self.names))
            and self.mac in ("", interface.mac)
            and (not self.drivers or any(fnmatchcase(driver, pattern) for pattern in self.drivers))
        )


@dataclass(frozen=True)
class NetConfig:
    files: dict[str, str]

    @cached_property
    def netplan(self) -> dict[str, Tree | None]:
        """Return each file's `network` tree, in netplan's order. None for an invalid file."""
        by_name = {
            path.rpartition("/")[2]: path
            for folder in NETPLAN_FOLDERS
            for path in self.files
            if path.startswith(f"{folder}/")
        }
        return {path: network_tree(self.files[path]) for _, path in sorted(by_name.items())}

    @property
    def unreadable(self) -> list[str]:
        return [path for path, tree in self.netplan.items() if tree is None]

    @cached_property
    def stanzas(self) -> tuple[Stanza, ...]:
        entries = [
            (path, name, _mapping(entry))
            for path, tree in self.netplan.items()
            for name, entry in _mapping(_mapping(tree).get("ethernets")).items()
            if name != "renderer"
        ]
        # Files add to each other by id, so a `match` in one holds for all.
        matches = {name: entry for _, name, entry in entries if "match" in entry}
        from_netplan = (
            _from_netplan(path, name, entry, matches.get(name)) for path, name, entry in entries
        )
        profiles = (
            _from_profile(path, text)
            for path, text in self.files.items()
            if path.startswith(PROFILE_FOLDERS)
        )
        return (*from_netplan, *filter(None, profiles))

    def users_of(self, stanza_id: str) -> Iterator[tuple[str, str]]:
        """Yield the file and name of each bond, bridge or VLAN that is built on this device."""
        for path, tree in self.netplan.items():
            for kind in ("bonds", "bridges", "vlans", "vrfs"):
                for name, value in _mapping(_mapping(tree).get(kind)).items():
                    entry = _mapping(value)
                    if stanza_id in (*_strings(entry.get("interfaces")), entry.get("link")):
                        yield path, name


def parse_netconfig(raw: Raw) -> NetConfig | None:
    """Return the configuration, or None if root was refused, which reading it needs."""
    if raw.root_refused:
        return None
    return NetConfig({path: text for path, text in raw.files.items() if _is_config(path)})


def _is_config(path: str) -> bool:
    folder = path.rpartition("/")[0]
    return folder in (*NETPLAN_FOLDERS, *PROFILE_FOLDERS) and not path.startswith(_FROM_NETPLAN)


def load(text: str) -> Any:
    """Load YAML with every scalar as text, as netplan does.

    YAML 1.1 would turn a MAC that has only digits into a number in base 60.
    """
    return yaml.load(text, Loader=_LOADER)


def network_tree(text: str) -> Tree | None:
    """Return a netplan file's `network` tree, or None if the file is invalid or too large."""
    try:
        if not yaml_size.is_within_limits(text, _LOADER):
            return None
        document = load(text)
    except (yaml.YAMLError, Malformed):
        return None
    if document and not isinstance(document, dict):
        return None
    return _mapping(_mapping(document).get("network"))


def _mapping(value: object) -> Tree:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> tuple[str, ...]:
    if not value:
        return ()
    items = value if isinstance(value, list) else [value]
    return tuple(str(next(iter(item), "") if isinstance(item, dict) else item) for item in items)


def _routes(pairs: Iterable[tuple[object, object]]) -> tuple[tuple[IPv4Network, IPv4Address], ...]:
    routes = []
    for to, via in pairs:
        with suppress(ValueError):
            routes.append((IPv4Network(str(to), strict=False), IPv4Address(str(via))))
    return tuple(routes)


def _number(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}", value):
        return int(value) or None
    return None


def _from_netplan(path: str, name: str, entry: Tree, matching: Tree | None) -> Stanza:
    match = _mapping(matching["match"]) if matching else {"name": name}
    renamed = _strings(matching.get("set-name")) if matching and "name" in match else ()
    routes = list(map(_mapping, entry["routes"])) if isinstance(entry.get("routes"), list) else []
    has_default = any(route.get("to") in ("default", "0.0.0.0/0") for route in routes)
    profile = _mapping(entry.get("networkmanager"))
    passthrough = _mapping(profile.get("passthrough"))
    is_manual = passthrough.get("connection.autoconnect") == "false"
    names = match.get("name") or passthrough.get("connection.interface-name")
    if not (match or names):
        # NetworkManager sometimes saves an empty `match`. The profile's name still tells the
        # device.
        device = re.fullmatch(r"(?:netplan-)?(en[Pp]\d\w+)", str(profile.get("name", name)))
        names = device and device[1]
    dhcp = str(entry["dhcp4"]).lower() in ("true", "yes", "on", "y") if "dhcp4" in entry else None
    return Stanza(
        path=path,
        id=name,
        names=_strings(names) + renamed,
        mac=str(match.get("macaddress", "")).lower(),
        drivers=_strings(match.get("driver")),
        addresses=valid_addresses(_strings(entry.get("addresses"))),
        mtu=_number(entry.get("mtu")),
        dhcp=dhcp,
        default_route="gateway4" in entry or has_default,
        at_boot=not (path.startswith("/run/") or "activation-mode" in entry or is_manual),
        routes=_routes((route.get("to"), route.get("via")) for route in routes),
    )


def _from_profile(path: str, text: str) -> Stanza | None:
    if path.endswith(_IGNORED_PROFILES):
        return None
    profile = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        profile.read_string(text)
    except configparser.Error:
        return None
    sections = {name: dict(section) for name, section in profile.items()}
    connection = sections.get("connection", {})
    ipv4 = sections.get("ipv4", {})
    wired = sections.get("ethernet", sections.get("802-3-ethernet", {}))
    is_wired = connection.get("type") in ("ethernet", "802-3-ethernet")
    if not is_wired or connection.get("autoconnect") == "false":
        return None
    addresses = [
        value.split(",") for key, value in ipv4.items() if re.fullmatch(r"address(es)?\d*", key)
    ]
    routes = [
        f"{value},".split(",") for key, value in ipv4.items() if re.fullmatch(r"routes?\d*", key)
    ]
    has_gateway = "gateway" in ipv4 or any(len(parts) > 1 for parts in addresses)
    automatic = profile.get(".nmmeta", "nm-generated", fallback="") == "true"
    return Stanza(
        path=path,
        id=connection.get("id", ""),
        names=_strings(connection.get("interface-name")),
        mac=wired.get("mac-address", "").lower(),
        addresses=valid_addresses(parts[0].rstrip(";") for parts in addresses),
        mtu=_number(wired.get("mtu")),
        dhcp=ipv4.get("method", "auto") == "auto",
        default_route=has_gateway and ipv4.get("never-default") != "true",
        at_boot=automatic or not path.startswith(MEMORY_FOLDER),
        routes=_routes((parts[0], parts[1]) for parts in routes),
        automatic=automatic,
    )


def without_secrets(path: str, text: str) -> str:
    """Mask a file's Wi-Fi and VPN keys, which must reach no page, log or database."""
    if path.startswith(PROFILE_FOLDERS):
        if "[connection]" not in text:  # such as a private key that is kept beside the profiles
            return MASK
        text = re.sub(r"(?ms)^(\[vpn-secrets\]).*?(?=^\[|\Z)", rf"\1\n# {MASK}\n", text)
        pairs = (line.partition("=") for line in text.split("\n"))
        return "\n".join(
            key + sign + (MASK if sign and _SECRET_KEY.search(key) else value)
            for key, sign, value in pairs
        )
    if not _is_config(path):
        return text
    if network_tree(text) is None:
        return "# Not valid YAML, so its secrets cannot be told from the rest.\n[\n"
    document = load(text)
    masked = _masked(document)
    if masked != document:
        return yaml.safe_dump(masked, sort_keys=False)
    return re.sub(r"(?<!\S)#.*", lambda comment: _masked_comment(comment[0]), text)


def _masked_comment(comment: str) -> str:
    """Mask a comment that may hold a key: owners comment out whole Wi-Fi networks."""
    return f"# {MASK}" if any(map(_SECRET_KEY.search, re.findall(r"[\w.-]+", comment))) else comment


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {
            key: MASK if _SECRET_KEY.search(key) else _masked(item) for key, item in value.items()
        }
    return [_masked(item) for item in value] if isinstance(value, list) else value


def scrubbed(raw: Raw) -> Raw:
    """Return the report without secrets, so that it may be stored."""
    kept = (path for path in raw.files if not path.startswith(_FROM_NETPLAN))
    return replace(raw, files={path: without_secrets(path, raw.files[path]) for path in kept})
