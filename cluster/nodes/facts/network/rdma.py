"""Parses RDMA devices and GIDs from `ibdev2netdev`, `rdma`, `ibv_*` and `show_gids`."""

import re
from contextlib import suppress
from ipaddress import IPv6Address
from typing import NamedTuple

_GID = r"[0-9a-fA-F]{4}(?::[0-9a-fA-F]{4}){7}"


class Device(NamedTuple):
    name: str
    up: bool | None
    netdev: str | None = None
    physical_state: str | None = None
    active_mtu: int | None = None
    gbps: float | None = None
    lanes: int | None = None
    firmware: str | None = None
    sys_image_guid: str | None = None


class Gid(NamedTuple):
    device: str
    slot: int
    gid: str
    roce_version: int | None

    @property
    def ipv4(self) -> str | None:
        with suppress(ValueError):
            return str(IPv6Address(self.gid).ipv4_mapped or "") or None
        return None


def _field(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def parse_ibdev2netdev(text: str) -> list[Device]:
    """Parse `ibdev2netdev`. With -v, a row also has the PCI address and the card's details."""
    rows = re.findall(
        r"^(?:[\d:.a-f]{12} )?(\w+) .{0,300}?==> (\S+) \((Up|Down)\)", text, re.MULTILINE
    )
    return [Device(name, state == "Up", netdev) for name, netdev, state in rows]


def parse_links(text: str) -> list[Device]:
    """Parse `rdma link`, plain or as JSON, which may be cut short."""
    plain = re.findall(r"^(?:link |\d+/\d+: )(\w+)/\d+:? (.*\bstate .*)", text, re.MULTILINE)
    objects = [
        re.sub(r'[":,\s]+', " ", row)
        for row in re.findall(r"\{[^{}]*\}", text)
        if '"physical_state"' in row
    ]
    return [
        Device(
            name,
            " state ACTIVE" in f" {row}",
            _field(r"netdev (\S+)", row),
            _field(r"physical_state (\w+)", row),
        )
        for name, row in [*plain, *((_field(r"ifname (\w+)", row) or "", row) for row in objects)]
    ]


def parse_devinfo(text: str) -> list[Device]:
    """Parse `ibv_devinfo`. An excerpt may lack the device's name."""
    devices = []
    for block in re.split(r"^(?=hca_id:)", text, flags=re.MULTILINE):
        name = _field(r"^hca_id: (\S+)", block)
        state = _field(r"^state: PORT_(\w+)", block)
        mtu = _field(r"^active_mtu: (\d+)", block)
        lanes = _field(r"^active_width: (\d+)X", block)
        speed = _field(r"^active_speed: (\d+(?:\.\d+)?) Gbps", block)
        if name or state or mtu or lanes:
            device = Device(
                name=name or "",
                up=state == "ACTIVE" if state else None,
                physical_state=_field(r"^phys_state: (\w+)", block),
                active_mtu=int(mtu) if mtu else None,
                gbps=int(lanes) * float(speed) if lanes and speed else None,
                lanes=int(lanes) if lanes else None,
                firmware=_field(r"^fw_ver: (\S+)", block),
                sys_image_guid=_field(r"^sys_image_guid: (\S+)", block),
            )
            devices.append(device)
    return devices


def parse_guids(text: str) -> dict[str, str]:
    """Return each device's node GUID, from `ibv_devices`, or `rdma dev` plain or as JSON."""
    table = re.findall(r"^(\w+) ([0-9a-f]{16})$", text, re.MULTILINE)
    plain = re.findall(r"^\d+: (\w+): node_type .{0,100}?node_guid (\S+)", text, re.MULTILINE)
    in_json = re.findall(r'"ifname": ?"(\w+)"[^{}]{0,200}?"node_guid": ?"([\w:]+)"', text)
    return dict(table + plain + in_json)


def parse_gids(text: str) -> list[Gid]:
    """Parse `show_gids`, or a loop over sysfs that prints index, GID, type and interface."""
    table = re.findall(rf"^(\w+) \d+ (\d+) ({_GID})(?: [\d.]+)? v([12])\b", text, re.MULTILINE)
    loop = re.findall(rf"^(\d+):? ({_GID}) (?:IB/)?RoCE v([12]) ?(\S*)", text, re.MULTILINE)
    rows = [*table, *((netdev, slot, gid, version) for slot, gid, version, netdev in loop)]
    return [Gid(device, int(slot), gid, int(version)) for device, slot, gid, version in rows]
