"""Explains the state of the RDMA devices, from whichever tool shows it."""

from collections.abc import Sequence

from cluster.nodes.facts.network import rdma
from cluster.nodes.facts.network.rdma import Device
from cluster.text import counted, listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, every, first, number

_RATE = rf"({NUMBER}) Gb/sec \((\d+)X[^)]{{0,10}}\)"
_STATE = r"\b\d: (DOWN|INIT|ARMED|ACTIVE)\b"


def _judge(reading: Reading, devices: Sequence[Device]) -> None:
    states = {
        d.netdev if d.netdev and not ports.on_fabric(d.name) else d.name: d.up for d in devices
    }
    known = {name: up for name, up in states.items() if up is not None}
    linked = ports.ports_up(known)
    rows = [
        {key: value for key, value in device._asdict().items() if value is not None}
        for device in devices
    ]
    reading.values = {"devices": rows, "ports_up": linked, "cables": len(linked)}
    ports.judge_links(reading, known)
    for device in devices:
        _judge_device(reading, device)
    sizes = {d.name: d.active_mtu for d in devices if d.active_mtu and d.up is not False}
    ports.judge_mtus(reading, sizes, ports.ROCE_JUMBO_MTU)
    if devices and not reading.results:
        summary = "The text ends before the state of a port."
        reading.add("unknown", "link.up", summary, "Paste all of it.")


def _judge_device(reading: Reading, device: Device) -> None:
    name = device.name or "The port"
    if device.gbps and device.up is not False:
        note = " Two lanes of 100 are as good as four of 50." if device.lanes == 2 else ""
        ports.judge_speed(reading, name, device.gbps, note)
    elif device.gbps:
        summary = f"A port that is down reports {device.gbps:g} Gb/sec. That means nothing."
        reading.add("info", "link.speed", summary)
    if (device.physical_state or "").upper() == "POLLING":
        summary = f"{name} is down and polling: it waits for the far end."
        reading.add("warn", "link.down", summary, ports.CABLE_IT)


@kind("ibdev2netdev", "ibdev2netdev", r"==> \S+ \((?:Up|Down)\)", once=(r"==> (\S+)",))
def ibdev2netdev(section: Section, reading: Reading) -> None:
    _judge(reading, rdma.parse_ibdev2netdev(section.text))


@kind("rdma-link", "rdma link", r"physical_state", once=(r"^link (\S+)",))
def rdma_link(section: Section, reading: Reading) -> None:
    _judge(reading, rdma.parse_links(section.text))


@kind(
    "ibv_devinfo",
    "ibv_devinfo",
    r"^(?:hca_id:|state: PORT_|active_(?:mtu|width):)",
    once=(r"^hca_id: (\S+)",),
)
def ibv_devinfo(section: Section, reading: Reading) -> None:
    _judge(reading, rdma.parse_devinfo(section.text))


@kind(
    "rdma-devices",
    "ibv_devices or rdma dev",
    r"^device node GUID|node_type\W{1,4}ca\b|^No IB devices found",
)
def rdma_devices(section: Section, reading: Reading) -> None:
    reading.values["devices"] = guids = rdma.parse_guids(section.text)
    if guids:
        summary = (
            f"There are {counted(len(guids), 'RDMA device')}: {listed(guids)}."
            " This does not show their links."
        )
        reading.add("info", "nic.present", summary)
    elif section.has("^(?:device node GUID|No IB devices)"):
        summary = (
            "There is no RDMA device."
            " Without a cable, a GB10 switches its ConnectX-7 off soon after boot."
        )
        fix = "Plug the cable in and reboot. In a container, pass --device /dev/infiniband."
        reading.add("fail", "nic.present", summary, fix)


@kind(
    "sysfs",
    "RDMA ports in sysfs",
    rf"Gb/sec \(\d+X|/ports/1/state:|^\w+:? {_STATE}",
    once=(r"^(\w+):? \d+ Gb/sec",),
)
def sysfs(section: Section, reading: Reading) -> None:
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
            up = state == "ACTIVE" if state else None
            devices.append(Device(name, up, gbps=number(rate), lanes=int(lanes) or None))
    if devices:
        _judge(reading, devices)
    elif lines_by_device:
        reading.values["devices"] = []
        summary = (
            "This rate is low, but a port without a link reports 40 Gb/sec too,"
            " and the state is not shown."
        )
        reading.add("unknown", "link.speed", summary, "Paste ports/1/state with it.")
