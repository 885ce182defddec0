"""Explains `ib_write_bw`, `ib_write_lat` and their relatives: their tables, JSON and failures."""

import re

from cluster.network.plan import JUMBO_MTU
from cluster.network.probing.bandwidth_plan import SLOW_MICROSECONDS
from cluster.network.wiring import HALVES
from cluster.nodes.facts.network.perftest import parse_bandwidth, parse_latency
from cluster.validation.checks.slow_link_causes import (
    HEALTHY_ALONE,
    THROTTLED,
    USABLE,
    is_throttled,
)
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, every, number

CRAWLING = 10  # Gb/s: slower than a throttled NIC
NEAR_FULL_SPEED = 100  # Gb/s: small frames have not held such a link back
REBOOT = (
    "Reboot both nodes with the cable in. If that fails, unplug the mains for a minute;"
    " then update."
)
_GID = "Run show_gids on each node, and pass -x the index of its RoCE v2 GID with an IPv4 address."
_DEVICE = "Pass -d a name that ibdev2netdev shows as Up."
_RERUN = "Start the server again, then the client, with the same options."
# A line, what it means ({0} is its group) and the fix. The first that is found counts.
FAILURES = (
    (r"IB device (\S+) not found", "There is no RDMA device named {0}.", _DEVICE),
    (
        r"Unable to find the Infiniband/RoCE device|Did not detect devices",
        "There is no such RDMA device.",
        ports.CABLE_IT,
    ),
    (r"Port number \d state is Down", "The device's port is down.", _DEVICE),
    (
        r"Couldn't connect to (\S+:\d+)",
        "No server listens at {0}.",
        "Start the server first; check address and firewall.",
    ),
    (
        r"Couldn't listen to port (\d+)",
        "Port {0} is taken, likely by an earlier server.",
        "End it, or pass another -p.",
    ),
    (
        r"Incompatibility issue with GID types",
        "One end's GID index is an IPv4 one; the other's is IPv6 or empty.",
        _GID,
    ),
    (
        r"Failed to modify QP \d+ to RTR|Unable to Connect the HCA",
        "The ends could not connect: the GID index is likely wrong or empty.",
        _GID,
    ),
    (
        r"Couldn't read reports|Failed to exchange data between",
        "The other end hung up, or it was not perftest but something like a port scan.",
        _RERUN,
    ),
    (
        r"Failed status 12",
        "Packets went unanswered until the retries ran out.",
        f"Set MTU {JUMBO_MTU} along the path.",
    ),
    (r"Failed status (\d+)", "A transfer ended with the error status {0}.", _RERUN),
    (
        r"Couldn't allocate MR",
        "Memory could not be registered.",
        "Raise `ulimit -l`; on kernel 7.0.0-1019 boot with kho=off.",
    ),
)
_ONCE = (r"Waiting for client", r"(?:BW|Latency) Test$|test_info", r"^#bytes")
_LATENCY = r"Latency Test$|\[usec\]|\bt_typical\b|^\$ .*\bib_\w+_lat\b"
_BANDWIDTH = r"BW Test$|BW average|BW_average|BW peak won't|^\$ .*\bib_\w+_bw\b"
_FAILED = "|".join(pattern for pattern, _, _ in FAILURES)


def _setting(section: Section, name: str) -> str | None:
    """Return a value from the banner or the JSON.

    JSON keys have underscores and, in old versions, no quotes.
    """
    return section.first(rf"""\b{name.replace(" ", "[ _]")}"? ?: "?([\w.]+)""")


def _common(section: Section, reading: Reading) -> None:
    """Add the banner's values, and the failure if there is one."""
    reading.values = {
        "device": _setting(section, "Device"),
        "link_type": _setting(section, "Link type"),
        "qps": number(_setting(section, "Number of qps")),
        "mtu": number(_setting(section, "Mtu")),
        "gid_index": number(_setting(section, "GID index")),
    }
    for pattern, cause, fix in FAILURES:
        match = re.search(pattern, section.text)
        if match:
            summary = f"The test failed. {cause.format(*match.groups())}"
            reading.add("fail", "perftest.failed", summary, fix)
            return


def _rows(section: Section) -> list[list[str]]:
    table = section.text.partition("#bytes")[2]
    return [row.split() for row in every(rf"^\d+ \d+(?: {NUMBER}){{2,}}$", table)]


def _no_figure(section: Section, reading: Reading) -> None:
    if "#bytes" in section.text:
        summary = (
            "The test printed its header but no result, as it does with a wrong GID,"
            " although it may exit 0."
        )
        reading.add("fail", "perftest.failed", summary, _GID)
    elif section.has(r"^(?:Usage:|Version: \d)"):
        summary = "This is perftest's help or version, not a measurement."
        reading.add("info", "perftest.help", summary)
    else:
        summary = "There is no result here. A server waits for ever until a client connects."
        fix = "Run the same command on the other node, with this one's address."
        reading.add("unknown", "perftest.result", summary, fix)


@kind(
    "ib_write_bw", "ib_write_bw", rf"{_BANDWIDTH}|{_FAILED}|^ib_\w+_bw start a server", once=_ONCE
)
def bandwidth(section: Section, reading: Reading) -> None:
    if re.search(_LATENCY, section.with_command, re.MULTILINE):
        return
    _common(section, reading)
    rows = _rows(section)
    gbps = parse_bandwidth(section.text)
    columns = ("MsgSize", "n iterations", "BW peak", "BW average")
    figures = rows[-1][:4] if rows else (_setting(section, column) for column in columns)
    size, iterations, peak, average = map(number, figures)
    if gbps is None and average is not None:
        # The JSON names no unit, but its message rate, in millions a second, gives Gb/s.
        from_rate = (number(_setting(section, "MsgRate")) or 0) * (size or 0) * 8 / 1000
        gbps = from_rate if from_rate and average > 10 * from_rate else average
    reading.values |= {
        "gbps": gbps and round(gbps, 2),
        "peak_gbps": round(peak * gbps / average, 2) if peak and gbps and average else None,
        "bytes": size,
        "rows": len(rows),
    }
    if reading.results:
        return
    if gbps is None:
        _no_figure(section, reading)
    elif not gbps:
        _nothing_moved(reading, iterations)
    else:
        both_ways = "Bidirectional" in section.text
        each_way = gbps / 2 if both_ways else gbps
        _judge(reading, each_way, size, " each way" if both_ways else "")
        if not peak:
            summary = "A peak of 0.00 only means that the peak was not measured."
            reading.add("info", "perftest.peak", summary)
        mtu = reading.values["mtu"]
        if mtu and mtu < ports.ROCE_JUMBO_MTU and each_way < NEAR_FULL_SPEED:
            summary = (
                f"The RoCE MTU is {mtu}, so at least one end has no jumbo frames."
                " About 92 Gb/s is normal then."
            )
            fix = f"For full speed, set MTU {JUMBO_MTU} on both ends."
            reading.add("info", "mtu.jumbo", summary, fix)


def _nothing_moved(reading: Reading, iterations: float | None) -> None:
    reading.values["gbps"] = None if iterations else 0
    if iterations:
        summary = (
            "Data moved, but perftest could not calibrate its clock,"
            " so its 0 Gb/s is not a measurement."
        )
        reading.add("unknown", "bandwidth", summary, "Run it again on idle nodes.")
        return
    summary = (
        "Not one message arrived, although the test may exit 0. The path likely drops jumbo frames."
    )
    fix = (
        f"Set MTU {JUMBO_MTU} on both ends, and let a switch's ports pass frames of 9216 bytes"
        " (on a MikroTik, the setting is l2mtu)."
    )
    reading.add("fail", "bandwidth", summary, fix)


def _judge(reading: Reading, gbps: float, size: float | None, direction: str) -> None:
    measured = f"{gbps:.2f} Gb/s{direction}"
    slow = f"{measured} is slow: one half of a healthy cable moves {HEALTHY_ALONE} to 112."
    if gbps >= HEALTHY_ALONE:
        scope = "One test uses one half of the cable; both halves at once make 200G."
        reading.add("pass", "bandwidth", f"{measured} is healthy. {scope}")
    elif size and size < 4096:
        summary = f"{measured} with messages of {size} bytes, which are too small to fill the link."
        reading.add("unknown", "bandwidth", summary, "Run it with -s 65536 -q 4.")
    elif is_throttled(gbps):
        reading.add("fail", "bandwidth", f"{slow} {THROTTLED}", REBOOT)
    elif gbps < CRAWLING:
        cause = (
            "Likely a switch forwards it in its CPU or over the LAN, or the device is Soft-RoCE."
        )
        fix = (
            "On a switch, keep all 200G ports in the one bridge that its chip forwards for,"
            " and see that its loop protection (RSTP) blocks none."
        )
        reading.add("fail", "bandwidth", f"{slow} {cause}", fix)
    else:
        fix = (
            "Stop other traffic and run it with -q 4."
            " At about half, look for a PCIe link at x2 in `sudo lspci -vv`."
        )
        reading.add("fail" if gbps * len(HALVES) < USABLE else "warn", "bandwidth", slow, fix)


@kind("ib_write_lat", "ib_write_lat", _LATENCY, once=_ONCE)
def latency(section: Section, reading: Reading) -> None:
    _common(section, reading)
    values = reading.values
    header = every(r"(t_\w+|[\d.]+% percentile)\[usec\]", section.first(r"^(#bytes.*)") or "")
    row = dict(zip(header, next(iter(_rows(section)), [])[2:], strict=False))
    for name in ("min", "max", "avg"):
        values[f"{name}_us"] = number(row.get(f"t_{name}") or _setting(section, f"t {name}"))
    values["p99_us"] = number(row.get("99% percentile") or _setting(section, "percentile 99"))
    typical = parse_latency(section.text) or number(_setting(section, "t typical"))
    values["typical_us"] = typical
    if reading.results:
        return
    if typical is None:
        _no_figure(section, reading)
    elif typical <= SLOW_MICROSECONDS:
        reading.add("pass", "latency", f"A typical latency of {typical:g} µs is healthy.")
    else:
        summary = f"A typical latency of {typical:g} µs is high: a direct cable takes about 1.5."
        fix = (
            "Measure again on idle nodes, with small messages."
            " Then look for a switch that forwards in its CPU."
        )
        reading.add("warn", "latency", summary, fix)
