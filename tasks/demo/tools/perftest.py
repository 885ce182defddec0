"""Simulates `ib_write_bw` and `ib_write_lat`.

The rates are those measured on real units: see docs/getting-started.md for the credit.
"""

from collections.abc import Iterator
from ipaddress import IPv4Address

from tasks.demo import sysfs
from tasks.demo.arguments import option
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process
from tasks.demo.state.lab import Station, Stream, UnitState
from tasks.demo.tools.dcb import card_of

HALF_DIRECT, HALF_SWITCHED, HALF_SMALL_MTU, THROTTLED = 111.86, 109.2, 92.6, 13.2  # Gb/s
CPU_FORWARDED = 4.85  # Gb/s for a whole port
DIRECT_USEC, SWITCH_USEC = 1.47, 1.0
WIRE_SHARE = 0.9804  # of the link's speed, when both halves fill it
TRUNK = 200 * WIRE_SHARE
SHARED_WITH_DROPS = 163.8 / 196  # of a link that several senders fill, with neither PFC nor ECN
ROCE_HEADERS = 96
SAMPLES = 4


def _test(process: Process, args: list[str], seconds: float) -> Stream:
    device = option(args, "-d")
    port = int(option(args, "-p"))
    interface = next(
        (i for i in process.kernel.interfaces.values() if i.function and i.function.rdma == device),
        None,
    )
    if not interface:
        raise Exit(f"IB device {device} not found\n Unable to find the Infiniband/RoCE device")
    if not interface.carrier:
        raise Exit(
            " Port number 1 state is Down\n Couldn't set the link layer\n"
            " Couldn't get context for the device"
        )
    index = int(option(args, "-x"))
    gid = sysfs.gids(process.unit, interface).get(index)
    station = Station(process.unit, interface)
    address = gid.ipv4_mapped if gid else None
    # A client names its server last.
    if "." in args[-1]:
        stream = _send(process, station, address, args[-1], port, seconds)
    else:
        stream = _serve(process, Stream(station, address), port)
    if stream.gbps is None:
        raise Exit("Failed to modify QP to RTR\n Unable to Connect the HCA's through the link")
    return stream


def ib_write_lat(process: Process, args: list[str]) -> None:
    stream = _test(process, args, seconds=0)
    cable = stream.receiver.cable
    switches = wires.crossing(stream.sender, stream.receiver).switches if stream.sender else 0
    usec = DIRECT_USEC + SWITCH_USEC * max(switches, bool(cable and cable.switch))
    figures = (usec - 0.06, usec + 0.5, usec, usec + 0.01, 0.02, usec + 0.1, usec + 0.5)
    process.print(
        " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]   "
        " t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]",
        f" 2       {option(args, '-n'):<14}" + "".join(f"{figure:<15.2f}" for figure in figures),
    )


def ib_write_bw(process: Process, args: list[str]) -> None:
    seconds = float(option(args, "-D"))
    stream = _test(process, args, seconds)
    size = int(option(args, "-s", default="65536"))
    messages = (stream.gbps or 0) * 1e9 / 8 / size
    process.print(
        " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]",
        f" {size:<10} {int(messages * seconds):<16} 0.00               {stream.gbps:<6.2f}\t\t  "
        f" {messages / 1e6:.6f}",
    )


def _serve(process: Process, stream: Stream, port: int) -> Stream:
    listeners = process.kernel.listeners
    if port in listeners:
        raise Exit(
            f"Couldn't listen to port {port}\nUnable to open file descriptor for socket connection"
        )
    listeners[port] = stream
    process.print("* Waiting for client to connect... *")
    try:
        process.wait_until(lambda: stream.ended)
    finally:
        stream.ended = True
        if listeners.get(port) is stream:
            del listeners[port]
    return stream


def _send(
    process: Process,
    station: Station,
    gid: IPv4Address | None,
    server: str,
    port: int,
    seconds: float,
) -> Stream:
    lab = process.unit.lab
    control = wires.reach(process.unit, server)
    stream = control.target.kernel.listeners.get(port) if control else None
    if not (control and isinstance(stream, Stream)):
        raise Exit(f"Couldn't connect to {server}:{port}\nUnable to init the socket connection")
    del control.target.kernel.listeners[port]
    stream.sender = station
    lab.streams.append(stream)
    try:
        stream.mtu = min(_roce_mtu(station), _roce_mtu(stream.receiver))
        gbps = _rate(stream, lab.streams)
        # The lowest, so that the figure does not hang on which thread started first.
        for _ in range(SAMPLES):
            process.sleep(seconds * lab.pace / SAMPLES)
            gbps = min(gbps, _rate(stream, lab.streams))
        path = (
            gid
            and stream.gid
            and wires.round_trip(process.unit, stream.gid, gid, station.interface.name)
        )
        if path and not stream.ended:
            # The real one, too, exits 0 when big frames are lost.
            stream.gbps = gbps if path.mtu > stream.mtu else 0
            _count(station, stream.receiver, int(stream.gbps * 1e9 / 8 * seconds), stream.contended)
    finally:
        stream.ended = True
        lab.streams.remove(stream)
    return stream


def _count(sender: Station, receiver: Station, size: int, contended: bool) -> None:
    packets = size // 4096
    paused = _pauses(sender, receiver)
    lost = packets // 700 * (contended and not paused)
    if _crosses_cpu(sender, receiver):
        lost = packets // 50
    pauses = packets // 100 * (contended and paused)
    marks = packets // 200 * (contended and wires.crossing(sender, receiver).ecn)
    sender.interface.counters.update(
        port_xmit_data=size // 4, port_xmit_packets=packets, packet_seq_err=lost
    )
    sender.interface.counters.update(rx_pause=pauses, rp_cnp_handled=marks)
    receiver.interface.counters.update(port_rcv_data=size // 4, out_of_sequence=lost)
    receiver.interface.counters.update(np_ecn_marked_roce_packets=marks, np_cnp_sent=marks)


def _pauses(sender: Station, receiver: Station) -> bool:
    return wires.crossing(sender, receiver).pfc and card_of(sender.interface).pauses_roce


def _crosses_cpu(sender: Station, receiver: Station) -> bool:
    ends = (sender, receiver) if sender.unit is not receiver.unit else ()
    by_fault = (
        end.interface.function and end.interface.function.port in end.unit.faults.cpu_forwarded
        for end in ends
    )
    return any(by_fault) or bool(ends and wires.crossing(sender, receiver).in_cpu)


def _half_rate(unit: UnitState, side: str, healthy: float) -> float:
    """Return the Gb/s that a half's PCIe link carries, given what a healthy one would."""
    return THROTTLED if unit.faults.throttled else healthy * unit.faults.pcie_width[side] / 4


def port_rate(unit: UnitState, port: int) -> float:
    """Return what both halves carry together, in Gb/s."""
    halves = sum(_half_rate(unit, side, HALF_DIRECT) for side in "AB")
    if port in unit.faults.cpu_forwarded:
        return min(halves, CPU_FORWARDED)
    return min(halves, wires.speed(unit, port) / 1000 * WIRE_SHARE)


def _roce_mtu(station: Station) -> int:
    return next(
        (size for size in (4096, 2048, 1024, 512) if size + ROCE_HEADERS <= station.interface.mtu),
        256,
    )


def _rate(stream: Stream, streams: list[Stream]) -> float:
    """Return a stream's Gb/s. Streams in one direction share each PCIe link and wire."""
    limits = []
    for end in ("sender", "receiver"):
        station: Station = getattr(stream, end)
        unit, function, cable = station.unit, station.interface.function, station.cable
        assert function
        beside = [
            getattr(other, end).interface.function
            for other in streams
            if getattr(other, end).unit is unit
        ]
        half = HALF_SWITCHED if cable and cable.switch else HALF_DIRECT
        if stream.mtu < 4096:
            half = HALF_SMALL_MTU
        half = _half_rate(unit, function.side, half)
        wire = wires.speed(unit, function.port) / 1000 * WIRE_SHARE
        if stream.sender and _crosses_cpu(stream.sender, stream.receiver):
            wire = CPU_FORWARDED
        limits += [half / sum(other.side == function.side for other in beside)]
        limits += [wire / sum(other.port == function.port for other in beside)]
    return min(*limits, *_through_switches(stream, streams))


def _switched_links(stream: Stream) -> dict[object, float]:
    """Return the links where it can meet other units' traffic, with their Gb/s."""
    sender, receiver = stream.sender, stream.receiver
    if not (sender and receiver.cable and receiver.cable.switch) or sender.unit is receiver.unit:
        return {}
    way = wires.crossing(sender, receiver)
    return dict.fromkeys((receiver.cable.serial, *way.links), min(TRUNK, way.gbps))


def _through_switches(stream: Stream, streams: list[Stream]) -> Iterator[float]:
    for link, gbps in _switched_links(stream).items():
        senders = [
            other.sender for other in streams if other.sender and link in _switched_links(other)
        ]
        contended = len({sender.unit.name for sender in senders}) > 1
        stream.contended |= contended
        dropping = contended and stream.sender and not _pauses(stream.sender, stream.receiver)
        yield gbps * (SHARED_WITH_DROPS if dropping else 1) / len(senders)
