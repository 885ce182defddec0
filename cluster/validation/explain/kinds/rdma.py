"""Explains the state of the RDMA devices, from whichever tool shows it."""

from collections.abc import Iterator, Sequence

from cluster.nodes.facts.network import rdma
from cluster.nodes.facts.network.rdma import Device
from cluster.results import Result
from cluster.text import counted, listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import NUMBER, Reading, every, finding, first, kind, number
from cluster.validation.explain.paste import Section

_RATE = rf"({NUMBER}) Gb/sec \((\d+)X[^)]{{0,10}}\)"
_STATE = r"\b\d: (DOWN|INIT|ARMED|ACTIVE)\b"


def _reading(devices: Sequence[Device]) -> Reading | None:
    states = {
        d.netdev if d.netdev and not ports.on_fabric(d.name) else d.name: d.up for d in devices
    }
    known = {name: up for name, up in states.items() if up is not None}
    values = {
        "devices": [
            {key: value for key, value in device._asdict().items() if value is not None}
            for device in devices
        ],
        "ports_up": ports.ports_up(known),
        "cables": len(ports.ports_up(known)),
    }
    results = [*ports.judge_links(known), *_details(devices)]
    cut_short = finding(
        "unknown", "link.up", "The text ends before the state of a port.", "Paste all of it."
    )
    return Reading(values, results or [cut_short]) if devices else None


def _details(devices: Sequence[Device]) -> Iterator[Result]:
    for device in devices:
        name = device.name or "The port"
        if device.gbps and device.up is not False:
            note = " Two lanes of 100 are as good as four of 50." if device.lanes == 2 else ""
            yield ports.judge_speed(name, device.gbps, note)
        elif device.gbps:
            yield finding(
                "info",
                "link.speed",
                f"A port that is down reports {device.gbps:g} Gb/sec. That means nothing.",
            )
        if (device.physical_state or "").upper() == "POLLING":
            yield finding(
                "warn",
                "link.down",
                f"{name} is down and polling: it waits for the far end.",
                ports.CABLE_IT,
            )
    sizes = {
        device.name: device.active_mtu
        for device in devices
        if device.active_mtu and device.up is not False
    }
    yield from ports.judge_mtus(sizes, ports.ROCE_JUMBO_MTU)


@kind("ibdev2netdev", "ibdev2netdev", r"==> \S+ \((?:Up|Down)\)", once=(r"==> (\S+)",))
def ibdev2netdev(section: Section) -> Reading | None:
    return _reading(rdma.parse_ibdev2netdev(section.text))


@kind("rdma-link", "rdma link", r"physical_state", once=(r"^link (\S+)",))
def rdma_link(section: Section) -> Reading | None:
    return _reading(rdma.parse_links(section.text))


@kind(
    "ibv_devinfo",
    "ibv_devinfo",
    r"^(?:hca_id:|state: PORT_|active_(?:mtu|width):)",
    once=(r"^hca_id: (\S+)",),
)
def ibv_devinfo(section: Section) -> Reading | None:
    return _reading(rdma.parse_devinfo(section.text))


@kind(
    "rdma-devices",
    "ibv_devices or rdma dev",
    r"^device node GUID|node_type\W{1,4}ca\b|^No IB devices found",
)
def rdma_devices(section: Section) -> Reading | None:
    guids = rdma.parse_guids(section.text)
    if guids:
        summary = (
            f"There are {counted(len(guids), 'RDMA device')}: {listed(guids)}."
            " This does not show their links."
        )
        return Reading({"devices": guids}, [finding("info", "nic.present", summary)])
    if not first(r"^(device node GUID|No IB devices)", section.text):
        return None
    summary = (
        "There is no RDMA device."
        " Without a cable, a GB10 switches its ConnectX-7 off soon after boot."
    )
    fix = "Plug the cable in and reboot. In a container, pass --device /dev/infiniband."
    return Reading({"devices": {}}, [finding("fail", "nic.present", summary, fix)])


@kind(
    "sysfs",
    "RDMA ports in sysfs",
    rf"Gb/sec \(\d+X|/ports/1/state:|^\w+:? {_STATE}",
    once=(r"^(\w+):? \d+ Gb/sec",),
)
def sysfs(section: Section) -> Reading | None:
    """Read the output of `grep`, `cat` or a shell loop over the devices' rate and state files."""
    lines_by_device: dict[str, list[str]] = {}
    for line in section.text.split("\n"):
        if first(_RATE, line) or first(_STATE, line):
            name = first(r"(?:^|/)(\w+)/ports/1/", line) or first(r"^([a-z]\w+):? \d", line)
            name = name or first(r"infiniband/(\w+)/", section.command) or ""
            lines_by_device.setdefault(name, []).append(line)
    devices = []
    for name, lines in lines_by_device.items():
        rate, lanes = next(iter(every(_RATE, "\n".join(lines))), ("", "0"))
        state = first(_STATE, "\n".join(lines))
        # A lower rate with no state may be that of a port that is down.
        if state or (number(rate) or 0) >= 100:
            devices.append(
                Device(
                    name,
                    state == "ACTIVE" if state else None,
                    gbps=number(rate),
                    lanes=int(lanes) or None,
                )
            )
    if lines_by_device and not devices:
        summary = (
            "This rate is low, but a port without a link reports 40 Gb/sec too,"
            " and the state is not shown."
        )
        return Reading(
            {"devices": []},
            [finding("unknown", "link.speed", summary, "Paste ports/1/state with it.")],
        )
    return _reading(devices)
