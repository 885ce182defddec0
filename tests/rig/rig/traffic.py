"""What the simulated fabric carries: which frames cross, and at what rate. Rates are in Gb/s."""

import atexit
import os
import random
import socket
import time
from pathlib import Path

import qos
from hardware import LIVE, Function, Port, add_to_counter, load

HALF_DIRECT = 111.8  # what one PCIe x4 half can move
HALF_SWITCHED = 109.1
HALF_SMALL_MTU = 92.6  # at a RoCE MTU of 1024 or less
HALF_THROTTLED = 13.2
PORT_EFFICIENCY = 0.98  # of the link speed, shared by the two halves
PORT_CPU_FORWARDED = 4.85
SHARED_WITH_DROPS = 163.8 / 196  # of a switch port that several senders fill, without PFC
MESSAGES_PER_SECOND = 6e6
ROCE_HEADERS = 32  # inside the UDP payload
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2
PAUSED_COUNTERS = {
    "tx": (".pauses/rx", "hw_counters/rp_cnp_handled"),
    "rx": ("hw_counters/np_ecn_marked_roce_packets", "hw_counters/np_cnp_sent"),
}


class FrameProbe:
    """A UDP socket on one device, which learns whether small and full-size frames arrive."""

    def __init__(self, port: Port, ipv4: str) -> None:
        self.netdev = port.function.netdev
        self.address: tuple[str, int] | None = None
        if ipv4:
            self.receiver = socket.socket(type=socket.SOCK_DGRAM)
            self.receiver.bind((ipv4, 0))
            self.receiver.settimeout(0.2)
            self.address = self.receiver.getsockname()

    def exchange(self, peer: tuple[str, int], mtu: int) -> tuple[bool, bool]:
        """Both sides call this at once. Returns whether the peer's small and full frames came."""
        assert self.address
        small, full = 16, mtu + ROCE_HEADERS
        seen: set[int] = set()
        deadline = time.monotonic() + 2
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self.netdev.encode())
            sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
            sender.bind((self.address[0], 0))
            while full not in seen and time.monotonic() < deadline:
                try:
                    for size in (small, full):
                        sender.sendto(bytes(size), tuple(peer))
                    while full not in seen:
                        seen.add(len(self.receiver.recv(full)))
                except TimeoutError:
                    if seen:  # the peer is heard, so its full frame will not be long
                        deadline = min(deadline, time.monotonic() + 0.4)
                except OSError:
                    time.sleep(0.2)
        return bool(seen), full in seen


class Flow:
    """One end of a running test. It is listed in /run/gb10/flows so that others share with it."""

    def __init__(self, function: Function, ways: list[str], mtu: int, passes: bool) -> None:
        self.function, self.ways, self.mtu, self.passes = function, ways, mtu, passes
        self.lossy = load()["cages"][function.cage]["cpu_forwarded"]
        self.offered: dict[str, float] = {}
        for way in ways if passes else []:
            entry = LIVE / "flows" / f"{function.cage}-{way}-{function.half}-{os.getpid()}"
            entry.touch()
            atexit.register(entry.unlink, missing_ok=True)

    def halves_in_use(self, way: str) -> list[int]:
        """The half of every live flow that goes this way through this cage."""
        entries = [
            entry.name.split("-")
            for entry in (LIVE / "flows").glob(f"{self.function.cage}-{way}-*")
        ]
        return [int(half) for _, _, half, pid in entries if Path(f"/proc/{pid}/exe").is_symlink()]

    def congestion(self) -> str:
        """What a switch does to the senders of a receiver that has several: "paused", "dropped", or nothing."""
        cage = load()["cages"][self.function.cage]
        if not (
            "rx" in self.ways
            and cage["switch"]
            and self.halves_in_use("rx").count(self.function.half) > 1
        ):
            return ""
        return (
            "paused"
            if cage["honours_pfc"] and qos.pausing_priority(self.function.netdev)
            else "dropped"
        )

    def share(self, way: str) -> float:
        state = load()
        cage = state["cages"][self.function.cage]
        half = (
            HALF_SMALL_MTU if self.mtu <= 1024 else HALF_SWITCHED if cage["switch"] else HALF_DIRECT
        )
        half *= state["pcie_width"][self.function.half] / 4
        if state["throttled"]:
            half = min(half, HALF_THROTTLED)
        port = (
            PORT_CPU_FORWARDED if cage["cpu_forwarded"] else cage["speed"] / 1000 * PORT_EFFICIENCY
        )
        halves = self.halves_in_use(way)
        if way == "rx" and self.congestion() == "dropped":
            port *= SHARED_WITH_DROPS
        return min(half, port / len(set(halves))) / halves.count(self.function.half)

    def offer(self, size: int) -> dict[str, float]:
        """What this end can move now, each way. A port that has lost its link moves nothing."""
        up = Path(f"/sys/class/net/{self.function.netdev}/operstate").read_text() == "up\n"
        ceiling = MESSAGES_PER_SECOND * size * 8 / 1e9
        self.offered = {
            way: min(self.share(way), ceiling) * random.uniform(0.9995, 1.0005)
            if up and self.passes
            else 0.0
            for way in self.ways
        }
        return self.offered

    def carry(
        self, far_offer: dict[str, float], seconds: float, lossy: bool, congestion: str
    ) -> float:
        """Moves the counters by the slower end's rate, and returns the sum of both ways."""
        total = 0.0
        for way, offered in self.offered.items():
            gbps = min(offered, far_offer["rx" if way == "tx" else "tx"])
            octets = gbps * 1e9 / 8 * seconds
            prefix = "counters/port_xmit" if way == "tx" else "counters/port_rcv"
            add_to_counter(self.function, f"{prefix}_data", octets / 4)  # counted in 4-byte words
            add_to_counter(self.function, f"{prefix}_packets", octets / self.mtu)
            if lossy or congestion == "dropped":
                name = "packet_seq_err" if way == "tx" else "out_of_sequence"
                add_to_counter(
                    self.function, f"hw_counters/{name}", octets / self.mtu / (50 if lossy else 700)
                )
            if congestion == "paused":
                for name in PAUSED_COUNTERS[way]:
                    add_to_counter(self.function, name, octets / self.mtu / 100)
            if not self.passes and way == "tx":
                add_to_counter(self.function, "hw_counters/local_ack_timeout_err", 1)
            total += gbps
        return total

    def latency(self) -> float:
        """Microseconds for a tiny message."""
        return (
            85.0 if self.lossy else 2.6 if load()["cages"][self.function.cage]["switch"] else 1.47
        )
