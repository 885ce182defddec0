"""Explains `ib_write_bw`, `ib_write_lat` and their relatives: their tables, JSON and failures."""

import re

from cluster.network.plan import JUMBO_MTU
from cluster.network.probing.bandwidth_plan import SLOW_MICROSECONDS
from cluster.network.wiring import HALVES
from cluster.nodes.facts.network.perftest import parse_bandwidth, parse_latency
from cluster.results import Result
from cluster.validation.checks.slow_link_causes import HEALTHY_ALONE, USABLE, is_throttled
from cluster.validation.explain import ports
from cluster.validation.explain.kind import (
    NUMBER,
    Reading,
    Values,
    every,
    finding,
    first,
    kind,
    number,
)
from cluster.validation.explain.paste import Section

CRAWLING = 10  # Gb/s: slower than a throttled NIC
NEAR_FULL_SPEED = 100  # Gb/s: small frames have not held such a link back
REBOOT = (
    "Reboot both nodes with the cable in. If that fails, unplug the mains for a minute;"
    " then update."
)
_GID = "Run show_gids on each node, and pass -x the index of its RoCE v2 GID with an IPv4 address."
_RERUN = "Start the server again, then the client, with the same options."
# A line, what it means ({0} is its group) and the fix. The first that is found counts.
FAILURES = (
    (
        r"IB device (\S+) not found",
        "There is no RDMA device named {0}.",
        "Pass -d a name that ibdev2netdev shows as Up.",
    ),
    (
        r"Unable to find the Infiniband/RoCE device|Did not detect devices",
        "There is no such RDMA device.",
        ports.CABLE_IT,
    ),
    (
        r"Port number \d state is Down",
        "The device's port is down.",
        "Pass -d a name that ibdev2netdev shows as Up.",
    ),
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


def _setting(name: str, text: str) -> str | None:
    """Return a value from the banner or the JSON.

    JSON keys have underscores and, in old versions, no quotes.
    """
    return first(rf"""\b{name.replace(" ", "[ _]")}"? ?: "?([\w.]+)""", text)


def _common(section: Section) -> tuple[Values, list[Result]]:
    text = section.text
    figures = {"qps": "Number of qps", "mtu": "Mtu", "gid_index": "GID index"}
    values: Values = {"device": _setting("Device", text), "link_type": _setting("Link type", text)}
    values |= {key: number(_setting(name, text)) for key, name in figures.items()}
    for pattern, summary, fix in FAILURES:
        match = re.search(pattern, text)
        if match:
            return values, [
                finding(
                    "fail",
                    "perftest.failed",
                    f"The test failed. {summary.format(*match.groups())}",
                    fix,
                )
            ]
    return values, []


def _rows(text: str) -> list[list[str]]:
    return [
        row.split() for row in every(rf"^\d+ \d+(?: {NUMBER}){{2,}}$", text.partition("#bytes")[2])
    ]


def _no_figure(section: Section) -> Result:
    if "#bytes" in section.text:
        summary = (
            "The test printed its header but no result, as it does with a wrong GID,"
            " although it may exit 0."
        )
        return finding("fail", "perftest.failed", summary, _GID)
    if first(r"^(Usage:|Version: \d)", section.text):
        return finding(
            "info", "perftest.help", "This is perftest's help or version, not a measurement."
        )
    summary = "There is no result here. A server waits for ever until a client connects."
    return finding(
        "unknown",
        "perftest.result",
        summary,
        "Run the same command on the other node, with this one's address.",
    )


@kind(
    "ib_write_bw", "ib_write_bw", rf"{_BANDWIDTH}|{_FAILED}|^ib_\w+_bw start a server", once=_ONCE
)
def bandwidth(section: Section) -> Reading | None:
    text = section.text
    if re.search(_LATENCY, section.with_command, re.MULTILINE):
        return None
    values, results = _common(section)
    rows = _rows(text)
    gbps = parse_bandwidth(text)
    columns = ("MsgSize", "n iterations", "BW peak", "BW average")
    figures = rows[-1][:4] if rows else (_setting(column, text) for column in columns)
    size, iterations, peak, average = map(number, figures)
    if gbps is None and average is not None:
        # The JSON names no unit, but its message rate, in millions a second, gives Gb/s.
        from_rate = (number(_setting("MsgRate", text)) or 0) * (size or 0) * 8 / 1000
        gbps = from_rate if from_rate and average > 10 * from_rate else average
    peak_gbps = round(peak * gbps / average, 2) if peak and gbps and average else None
    values |= {
        "gbps": gbps and round(gbps, 2),
        "peak_gbps": peak_gbps,
        "bytes": size,
        "rows": len(rows),
    }
    if results:
        return Reading(values, results)
    if gbps is None:
        return Reading(values, [_no_figure(section)])
    if not gbps:
        return Reading(values | {"gbps": None if iterations else 0}, [_nothing_moved(iterations)])
    both_ways = "Bidirectional" in text
    each_way = gbps / 2 if both_ways else gbps
    results = [_judge(each_way, values, " each way" if both_ways else "")]
    if not peak:
        results.append(
            finding(
                "info", "perftest.peak", "A peak of 0.00 only means that the peak was not measured."
            )
        )
    if values["mtu"] and values["mtu"] < ports.ROCE_JUMBO_MTU and each_way < NEAR_FULL_SPEED:
        summary = (
            f"The RoCE MTU is {values['mtu']}, so at least one end has no jumbo frames."
            " About 92 Gb/s is normal then."
        )
        results.append(
            finding(
                "info", "mtu.jumbo", summary, f"For full speed, set MTU {JUMBO_MTU} on both ends."
            )
        )
    return Reading(values, results)


def _nothing_moved(iterations: float | None) -> Result:
    if iterations:
        summary = (
            "Data moved, but perftest could not calibrate its clock,"
            " so its 0 Gb/s is not a measurement."
        )
        return finding("unknown", "bandwidth", summary, "Run it again on idle nodes.")
    summary = (
        "Not one message arrived, although the test may exit 0. The path likely drops jumbo frames."
    )
    return finding(
        "fail",
        "bandwidth",
        summary,
        f"Set MTU {JUMBO_MTU} on both ends, and let a switch's ports pass frames of 9216 bytes (on"
        " a MikroTik, the setting is l2mtu).",
    )


def _judge(gbps: float, values: Values, direction: str) -> Result:
    measured = f"{gbps:.2f} Gb/s{direction}"
    if gbps >= HEALTHY_ALONE:
        summary = (
            f"{measured} is healthy. One test uses one half of the cable;"
            " both halves at once make 200G."
        )
        return finding("pass", "bandwidth", summary)
    slow = f"{measured} is slow: one half of a healthy cable moves {HEALTHY_ALONE} to 112."
    if values["bytes"] and values["bytes"] < 4096:
        summary = (
            f"{measured} with messages of {values['bytes']} bytes,"
            " which are too small to fill the link."
        )
        return finding("unknown", "bandwidth", summary, "Run it with -s 65536 -q 4.")
    if is_throttled(gbps):
        cause = (
            "That is typical of a throttled network card,"
            " likely from a cable plugged in while running."
        )
        return finding("fail", "bandwidth", f"{slow} {cause}", REBOOT)
    if gbps < CRAWLING:
        cause = (
            "Likely a switch forwards it in its CPU or over the LAN, or the device is Soft-RoCE."
        )
        fix = (
            "On a switch, keep all 200G ports in the one bridge that its chip forwards for,"
            " and see that its loop protection (RSTP) blocks none."
        )
        return finding("fail", "bandwidth", f"{slow} {cause}", fix)
    fix = (
        "Stop other traffic and run it with -q 4."
        " At about half, look for a PCIe link at x2 in `sudo lspci -vv`."
    )
    return finding("fail" if gbps * len(HALVES) < USABLE else "warn", "bandwidth", slow, fix)


@kind("ib_write_lat", "ib_write_lat", _LATENCY, once=_ONCE)
def latency(section: Section) -> Reading:
    text = section.text
    values, results = _common(section)
    header = every(r"(t_\w+|[\d.]+% percentile)\[usec\]", first(r"^(#bytes.*)", text) or "")
    row = dict(zip(header, next(iter(_rows(text)), [])[2:], strict=False))
    for name in ("min", "max", "avg"):
        values[f"{name}_us"] = number(row.get(f"t_{name}") or _setting(f"t {name}", text))
    values["p99_us"] = number(row.get("99% percentile") or _setting("percentile 99", text))
    values["typical_us"] = typical = parse_latency(text) or number(_setting("t typical", text))
    if results or typical is None:
        return Reading(values, results or [_no_figure(section)])
    if typical <= SLOW_MICROSECONDS:
        return Reading(
            values, [finding("pass", "latency", f"A typical latency of {typical:g} µs is healthy.")]
        )
    summary = f"A typical latency of {typical:g} µs is high: a direct cable takes about 1.5."
    fix = (
        "Measure again on idle nodes, with small messages."
        " Then look for a switch that forwards in its CPU."
    )
    return Reading(values, [finding("warn", "latency", summary, fix)])
