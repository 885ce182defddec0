"""Stand-ins for ib_write_bw and ib_write_lat.

The two sides meet over TCP and send real UDP frames between the chosen devices to learn what
the wire lets through. No bulk data moves: traffic.py works out the rate.
"""

import getopt
import json
import random
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from hardware import EMPTY_GID, Gid, Port, load, read_ports
from traffic import Flow, FrameProbe

TOOL = Path(sys.argv[0]).name
LATENCY = TOOL == "ib_write_lat"
RULE = "-" * 87
TICK = 0.1
# rdma_cm bypasses the host's firewall. Its stand-in is marked with this TOS so that it can too.
RDMA_CM_TOS = 0x68
NO_SOCKET = (
    "Unable to open file descriptor for socket connection\n Unable to init the socket connection"
)

# perftest 6.24's flags. A trailing = means that the flag takes a value.
SHORT_FLAGS = dict(
    pair.split(":")
    for pair in """a:all b:bidirectional c:connection= d:ib-dev= D:duration=
    f:margin= F:CPU-freq h:help i:ib-port= I:inline_size= l:post_list= L:hop_limit= m:mtu= n:iters= N:noPeak
    O:dualport p:port= q:qp= Q:cq-mod= R:rdma_cm s:size= S:sl= t:tx-depth= T:tos= u:qp-timeout= V:version
    w:limit_bw= W:report-counters= x:gid-index= y:limit_msgrate= z:comm_rdma_cm C:report-cycles
    H:report-histogram U:report-unsorted""".split()
)
LONG_FLAGS = """bind_source_ip= burst_size= congest_type= cpu_util disable_pcie_relaxed dlid= dont_xchg_versions
    flow_label= force-link= ipv6 ipv6-addr latency_gap= mmap= mmap-offset= mr_per_qp no_ddp no_lock odp out_json
    out_json_file= output= payload_file_path= perform_warm_up pkey_index= rate_limit= rate_limit_type= rate_units=
    recv_post_list= report-both report-per-port report_gbits retry_count= reversed run_infinitely tclass=
    typical_pkt_size= use-null-mr use_hugepages use_old_post_send wait_destroy= write_with_imm""".split()

Message = dict[str, Any]


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(1)


def refuse(message: str) -> NoReturn:
    fail(f"{message}\n Parser function exited with Error")


class Options:
    def __init__(self, args: list[str]) -> None:
        letters = "".join(letter + ":" * name.endswith("=") for letter, name in SHORT_FLAGS.items())
        try:
            pairs, hosts = getopt.gnu_getopt(args, letters, [*SHORT_FLAGS.values(), *LONG_FLAGS])
        except getopt.GetoptError as error:
            problem = (
                f"unrecognized option '--{error.opt}'"
                if len(error.opt) > 1
                else f"invalid option -- '{error.opt}'"
            )
            if "requires" in error.msg:
                problem = f"option requires an argument -- '{error.opt}'"
            refuse(
                f"{TOOL}: {problem}\n Invalid Command or flag.\n Please check command line and run again.\n"
            )
        if len(hosts) > 1:
            refuse(" Invalid Command line. Please check command rerun ")
        self.flags = {
            flag[2:] if flag[1] == "-" else SHORT_FLAGS[flag[1]].rstrip("="): value
            for flag, value in pairs
        }
        self.server_name = hosts[0] if hosts else ""
        self.rdma_cm = "rdma_cm" in self.flags or "comm_rdma_cm" in self.flags
        self.endless = "run_infinitely" in self.flags
        self.tcp_port = self.number("port", 18515)
        self.duration = self.number("duration", 5 if self.endless else 0)
        self.margin = 0 if self.endless else self.number("margin", self.duration // 4)
        self.iterations = self.number("iters", 1000 if LATENCY else 5000)
        self.queue_pairs = self.number("qp", 1)
        self.sizes = (
            [2**n for n in range(1, 24)]
            if "all" in self.flags
            else [self.number("size", 2 if LATENCY else 65536)]
        )
        if LATENCY and self.queue_pairs > 1:
            fail(" Multiple QPs only available on bw tests")
        if self.duration and "all" in self.flags:
            fail("Duration mode currently doesn't support running on all sizes.")
        if self.duration and self.duration <= 2 * self.margin:
            fail(" Sample time is too short: the margin takes the whole duration")
        if min(self.iterations, self.queue_pairs, *self.sizes) < 1 or not 0 < self.tcp_port < 65536:
            refuse(" Invalid Command line. Please check command rerun ")

    def number(self, name: str, default: int) -> int:
        text = self.flags.get(name, str(default))
        scale = {"K": 1 << 10, "M": 1 << 20}.get(text[-1:], 1)
        digits = text[:-1] if scale > 1 else text
        if not digits.isdigit():
            refuse(f" Invalid value for {name}: {text}")
        return int(digits) * scale


class Channel:
    """The control connection. Both sides send one message and then read the other's."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 15_000)
        self.local_address: str = connection.getsockname()[0]
        self.connection, self.lines = connection, connection.makefile()

    def swap(self, **message: object) -> Message:
        try:
            self.connection.sendall(json.dumps(message).encode() + b"\n")
            reply: Message = json.loads(self.lines.readline())
        except (OSError, ValueError):
            fail(
                "ethernet_read_data: Couldn't read reports\n Unable to read to socket/rdma_cm\n"
                " Failed to exchange data between server and clients"
            )
        return reply


def open_device(options: Options, ports: list[Port]) -> Port:
    name = options.flags.get("ib-dev", ports[0].function.rdma)
    port = next((port for port in ports if port.function.rdma == name), None)
    if port is None:
        fail(f"IB device {name} not found\n Unable to find the Infiniband/RoCE device")
    if options.number("ib-port", 1) != 1:
        fail(
            f" Unable to query port {options.flags['ib-port']} attributes\n Couldn't get context for the device"
        )
    if not port.active:
        fail(
            " Port number 1 state is Down\n Couldn't set the link layer\n Couldn't get context for the device"
        )
    return port


def new_socket(options: Options) -> socket.socket:
    endpoint = socket.socket()
    endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if options.rdma_cm:
        endpoint.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, RDMA_CM_TOS)
    return endpoint


def accept(options: Options) -> Channel:
    if "output" not in options.flags:
        print(f"\n{'*' * 36}\n* Waiting for client to connect... *\n{'*' * 36}")
    with new_socket(options) as listener:
        try:
            listener.bind((options.flags.get("bind_source_ip", ""), options.tcp_port))
            listener.listen(1)
        except OSError:
            if options.rdma_cm:
                fail(
                    " rdma_bind_addr failed\n Unable to perform rdma_server function\n Unable to init the socket connection"
                )
            fail(f"Couldn't listen to port {options.tcp_port}\n{NO_SOCKET}")
        return Channel(listener.accept()[0])


def fail_rdma_cm(reason: str) -> NoReturn:
    fail(
        f"{reason}\n Unable to perform rdma_client function\n Unable to init the socket connection"
    )


def connect(options: Options) -> Channel:
    endpoint = new_socket(options)
    source = options.flags.get("bind_source_ip", "")
    try:
        if options.rdma_cm:
            endpoint.settimeout(20)
        if source:
            endpoint.bind((source, 0))
        endpoint.connect((options.server_name, options.tcp_port))
    except OSError as error:
        if options.rdma_cm:
            refused = isinstance(error, ConnectionRefusedError)
            fail_rdma_cm(
                "Unexpected CM event bl blka 8" if refused else "Received 10 times ADDR_ERROR"
            )
        fail(f"Couldn't connect to {options.server_name}:{options.tcp_port}\n{NO_SOCKET}")
    return Channel(endpoint)


def choose_gid(options: Options, port: Port, address: str) -> tuple[int, Gid]:
    usable = [
        index
        for index, gid in enumerate(port.gids)
        if gid.version == 2 and gid.ipv4 and address in ("", gid.ipv4)
    ]
    index = usable[0] if usable else 1
    if not options.rdma_cm:
        index = options.number("gid-index", index)
    return index, port.gids[index] if index < len(port.gids) else Gid(EMPTY_GID, 0, "")


def test_info(options: Options, port: Port, gid_index: int, mtu: int) -> Message:
    info: Message = {
        "test": f"RDMA_Write_{'Latency' if LATENCY else 'Bidirectional_BW' if 'bidirectional' in options.flags else 'BW'}_Test",
        "Dual_port": "OFF",
        "Device": port.function.rdma,
        "Number_of_qps": options.queue_pairs,
        "Transport_type": "IB",
        "Connection_type": options.flags.get("connection", "RC"),
        "Using_SRQ": "OFF",
        "PCIe_relax_order": "OFF" if LATENCY else "ON",
        "ibv_wr_API": "ON",
        "TX_depth": options.number("tx-depth", 1 if LATENCY else 128)
        if options.server_name
        else None,
        "CQ_Moderation": None if LATENCY else 1,
        "Mtu": mtu,
        "Link_type": options.flags.get("force-link", "Ethernet"),
        "GID_index": None if options.flags.get("force-link") == "IB" else gid_index,
        "Max_inline_data": 220 if LATENCY else 0,
        "rdma_cm_QPs": "ON" if "rdma_cm" in options.flags else "OFF",
        "Data_ex_method": "rdma_cm" if options.rdma_cm else "Ethernet",
    }
    return {key: value for key, value in info.items() if value is not None}


def print_header(info: Message) -> None:
    print(f"{RULE}\n{' ' * 20}RDMA_{info['test'][5:].replace('_', ' ')}")
    for line in (
        " Dual-port       : {Dual_port}\t\tDevice         : {Device}",
        " Number of qps   : {Number_of_qps}\t\tTransport type : {Transport_type}",
        " Connection type : {Connection_type}\t\tUsing SRQ      : {Using_SRQ}",
        " PCIe relax order: {PCIe_relax_order}",
        " ibv_wr* API     : {ibv_wr_API}",
        " TX depth        : {TX_depth}",
        " CQ Moderation   : {CQ_Moderation}",
        " Mtu             : {Mtu}[B]",
        " Link type       : {Link_type}",
        " GID index       : {GID_index}",
        " Max inline data : {Max_inline_data}[B]",
        " rdma_cm QPs\t : {rdma_cm_QPs}",
        " Data ex. method : {Data_ex_method}",
        RULE,
    ):
        try:
            print(line.format(**info))
        except KeyError:  # a line that this kind of run does not print
            pass


def print_addresses(options: Options, info: Message, local: Message, remote: Message) -> None:
    for side, end in (("local", local), ("remote", remote)):
        for queue in range(options.queue_pairs):
            keys = "" if options.rdma_cm else " RKey 0x184300 VAddr 0x00ec99bedad000"
            print(
                f" {side} address: LID 0000 QPN {end['qpn'] + queue:#06x} PSN {random.getrandbits(24):#08x}{keys}"
            )
            if "GID_index" in info:
                print(
                    " GID: "
                    + ":".join(
                        f"{octet:02}" for octet in bytes.fromhex(end["gid"].replace(":", ""))
                    )
                )
    print(RULE)
    unit = "Gb/sec" if "report_gbits" in options.flags else "MiB/sec"
    columns = f" #bytes     #iterations    BW peak[{unit}]    BW average[{unit}]   MsgRate[Mpps]"
    if LATENCY and options.duration:
        columns = " #bytes        #iterations       t_avg[usec]    tps average"
    elif LATENCY:
        columns = (
            " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]"
            "   99% percentile[usec]   99.9% percentile[usec] "
        )
    print(columns + ("    CPU_Util[%]" if "cpu_util" in options.flags else ""))


def run_bandwidth(channel: Channel, flow: Flow, plan: Message, size: int) -> tuple[float, int]:
    """Returns Gb/s and the iterations counted. Both sides tick together, by the client's clock."""
    start, before, bits, seconds = time.monotonic(), 0.0, 0.0, 0.0
    wanted_bits = plan["iterations"] * size * 8
    while True:
        time.sleep(TICK if plan["duration"] or bits else 0.001)
        mine: Message = {
            "offer": flow.offer(size),
            "now": time.monotonic() - start,
            "congestion": flow.congestion(),
        }
        theirs = channel.swap(**mine, lossy=flow.lossy)
        now = (mine if plan["driving"] else theirs)["now"]
        congestion = mine["congestion"] or theirs["congestion"]
        gbps = flow.carry(theirs["offer"], now - before, flow.lossy or theirs["lossy"], congestion)
        if plan["duration"]:
            counted = max(
                0.0, min(now, plan["duration"] - plan["margin"]) - max(before, plan["margin"])
            )
        else:
            counted = now - before
        before, bits, seconds = now, bits + gbps * 1e9 * counted, seconds + counted
        if plan["duration"] and now >= plan["duration"]:
            return bits / seconds / 1e9, int(bits / 8 / size)
        if not plan["duration"] and (bits >= wanted_bits or not gbps):
            return bits / seconds / 1e9, plan["iterations"] if gbps else 0


def bandwidth_row(options: Options, size: int, gbps: float, iterations: int) -> tuple[str, Message]:
    average = gbps if "report_gbits" in options.flags else gbps * 1e9 / 8 / 2**20
    peak = 0.0 if options.duration or "noPeak" in options.flags else average * 1.0001
    rate = gbps * 1e3 / 8 / size
    row = f" {size:<7}    {iterations:<10}       {peak:<7.2f}            {average:<7.2f}\t\t   {rate:<7.6f}"
    if not gbps:
        row = f" {size:<7}    0           0.000000            0.000000            0.000000"
    return row, {
        "MsgSize": size,
        "n_iterations": iterations,
        "BW_peak": round(peak, 2),
        "BW_average": round(average, 2),
        "MsgRate": round(rate, 6),
    }


def latency_row(options: Options, size: int, usec: float) -> tuple[str, Message]:
    usec += size * 8 / 100e3
    if options.duration:
        count, per_second = int((options.duration - 2 * options.margin) * 5e5 / usec), 5e5 / usec
        return (
            f" {size:<7}       {count}            {usec:<7.2f}        {per_second:<7.2f}",
            {
                "MsgSize": size,
                "n_iterations": count,
                "t_avg": round(usec, 2),
                "tps_average": round(per_second, 2),
            },
        )
    times = {
        "t_min": usec - 0.05,
        "t_max": usec + 0.46,
        "t_typical": usec,
        "t_avg": usec,
        "t_stdev": 0.0,
        "percentile_99": usec + 0.1,
        "percentile_99.9": usec + 0.46,
    }
    layout = " {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     \t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}"
    results: Message = {"MsgSize": size, "n_iterations": options.iterations}
    return layout.format(*results.values(), *times.values()), results | {
        key: round(t, 2) for key, t in times.items()
    }


def measure(options: Options, channel: Channel, flow: Flow, plan: Message) -> Message:
    """Prints one row per message size, or rows without end, and returns the last result."""
    while True:
        for size in plan["sizes"]:
            if LATENCY:
                time.sleep(plan["duration"])
                while size > flow.mtu // 4 and not flow.passes:  # the real tool waits for ever
                    signal.pause()
                usec = max(flow.latency(), channel.swap(usec=flow.latency())["usec"])
                row, results = latency_row(options, size, usec)
            else:
                row, results = bandwidth_row(
                    options, size, *run_bandwidth(channel, flow, plan, size)
                )
            if "output" in options.flags:
                key = {"bandwidth": "BW_average", "message_rate": "MsgRate"}.get(
                    options.flags["output"], "t_avg"
                )
                print(f"{results.get(key, 0):f}", flush=True)
            elif plan["driving"] or not plan["endless"]:
                print(row + ("\t    5.07" if "cpu_util" in options.flags else ""), flush=True)
        if not plan["endless"]:
            return results


def main() -> None:
    options = Options(sys.argv[1:])
    if "version" in options.flags:
        print("Version: 6.24")
        sys.exit(1)
    if "help" in options.flags:
        print(
            f"Usage:\n  {TOOL}            start a server and wait for connection\n"
            f"  {TOOL} <host>     connect to server at <host>\n\nOptions:"
        )
        print(*(f"  -{letter}, --{name}" for letter, name in SHORT_FLAGS.items()), sep="\n")
        print(*(f"      --{name}" for name in LONG_FLAGS), sep="\n")
        return
    verbose, client = "output" not in options.flags, bool(options.server_name)
    if options.duration and verbose and not LATENCY:
        print(" WARNING: BW peak won't be measured in this run.")
    state = load()
    ports = read_ports(state)
    port = open_device(options, ports)
    channel = connect(options) if client else accept(options)
    if options.rdma_cm:  # the address, not -d, decides which device is used
        owners = [port for port in ports if channel.local_address in port.ipv4]
        port = owners[0] if owners else fail_rdma_cm("Received 10 times ADDR_ERROR")
    gid_index, gid = choose_gid(options, port, channel.local_address if options.rdma_cm else "")
    if options.number("mtu", 0) > port.roce_mtu:
        print(
            f"Requested mtu is higher than active mtu \nChanging to active mtu - {port.roce_mtu.bit_length() - 8}"
        )

    probe = FrameProbe(port, gid.ipv4 or next(iter(port.ipv4), ""))
    local: Message = {
        "gid": gid.text,
        "version": gid.version,
        "ipv4": bool(gid.ipv4),
        "probe": probe.address,
        "qpn": random.randrange(0x100, 0x500),
        "cable": state["cages"][port.function.cage]["cable"],
        "mtu": min(port.roce_mtu, options.number("mtu", 4096)),
        "plan": {
            "duration": options.duration,
            "margin": options.margin,
            "sizes": options.sizes,
            "iterations": options.iterations * options.queue_pairs,
            "endless": options.endless,
            "both": "bidirectional" in options.flags,
            "reversed": "reversed" in options.flags,
        },
    }
    remote = channel.swap(**local)
    plan = (local if client else remote)["plan"] | {"driving": client}
    mtu = min(local["mtu"], remote["mtu"])
    info = test_info(options, port, gid_index, mtu)
    if verbose:
        print_header(info)
    if local["ipv4"] != remote["ipv4"]:
        fail(
            "\n Found Incompatibility issue with GID types.\n Please Try to use a different IP version.\n"
        )

    if probe.address and remote["probe"]:
        small, full = probe.exchange(remote["probe"], mtu)
    else:  # link-local GIDs on a device without IPv4
        small = full = local["cable"] == remote["cable"]
    heard = channel.swap(small=small, full=full)
    if not (small and heard["small"] and local["version"] and remote["version"]):
        fail(
            f"Failed to modify QP {local['qpn']} to RTR\n Unable to Connect the HCA's through the link"
        )
    if verbose:
        print_addresses(options, info, local, remote)

    sending = client != plan["reversed"]
    ways = [] if LATENCY else ["tx", "rx"] if plan["both"] else ["tx" if sending else "rx"]
    passes = full and heard["full"] and local["version"] == remote["version"]
    results = measure(options, channel, Flow(port.function, ways, mtu, passes), plan)
    if verbose:
        print(RULE)
    if "out_json" in options.flags:
        report = json.dumps({"test_info": info, "results": results}, indent=0)
        Path(options.flags.get("out_json_file", "perftest_out.json")).write_text(report + "\n")


def start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    main()
