"""One node's simulated GB10 hardware: its state file, and the /sys and /proc files made from it.

gb10-hardware show               print the state
gb10-hardware set KEY=VALUE...   change it, e.g. mem_available_kb=9000000 cages.0.speed=100000
gb10-hardware boot NODE          create the files (the rig calls this at power-on)
gb10-hardware watch              follow link and address changes (a service runs this)
"""

import fcntl
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import qos

STATE = Path("/var/lib/gb10/hardware.json")
LIVE = Path("/run/gb10")
BOARD_ID = "NVD0000000087"
MEM_TOTAL_KB = 127_600_812
GID_SLOTS = 16
EMPTY_GID = ":".join(["0000"] * 8)
# Reading this raises EINVAL, as reading the attributes of an empty GID slot does.
UNREADABLE = "/sys/devices/virtual/net/lo/speed"
COUNTERS = {
    "counters": """port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets port_rcv_errors
        port_xmit_discards port_xmit_wait symbol_error link_downed link_error_recovery""",
    "hw_counters": """packet_seq_err out_of_sequence out_of_buffer duplicate_request
        implied_nak_seq_err local_ack_timeout_err rnr_nak_retry_err req_cqe_error resp_cqe_error
        roce_adp_retrans np_cnp_sent np_ecn_marked_roce_packets rp_cnp_handled rx_write_requests
        rx_icrc_encapsulated""",
    ".pauses": "rx tx",  # not in a real sysfs: ethtool prints them
}


class Cage(TypedDict):
    """One of the two QSFP ports. `cable` is empty when nothing is plugged in."""

    cable: str
    serial: str
    switch: bool
    speed: int
    cpu_forwarded: bool
    honours_pfc: bool  # its switch does


class GpuProcess(TypedDict):
    pid: int
    name: str
    mib: int


class State(TypedDict):
    node: int
    kernel: str
    kernel_options: str
    mem_available_kb: int
    cma_total_kb: int
    cma_free_kb: int
    gpu_driver: str
    gpu_processes: list[GpuProcess]
    nic_firmware: str
    pcie_width: list[int]
    throttled: bool
    gid_shift: bool
    cages: list[Cage]


class Function(NamedTuple):
    """One PCIe function of the ConnectX-7. Each cage is reached through two, one per half."""

    rdma: str
    netdev: str
    pci: str
    cage: int
    half: int


FUNCTIONS = (
    Function("rocep1s0f0", "enp1s0f0np0", "0000:01:00.0", 0, 0),
    Function("rocep1s0f1", "enp1s0f1np1", "0000:01:00.1", 1, 0),
    Function("roceP2p1s0f0", "enP2p1s0f0np0", "0002:01:00.0", 0, 1),
    Function("roceP2p1s0f1", "enP2p1s0f1np1", "0002:01:00.1", 1, 1),
)


class Gid(NamedTuple):
    text: str
    version: int
    ipv4: str


class Port(NamedTuple):
    """A function as the kernel has it now."""

    function: Function
    mac: str
    mtu: int
    active: bool
    ipv4: list[str]
    gids: list[Gid]

    @property
    def roce_mtu(self) -> int:
        return next((size for size in (4096, 2048, 1024, 512) if size + 96 <= self.mtu), 256)

    @property
    def guid(self) -> str:
        mac = self.mac.replace(":", "")
        return grouped(bytes.fromhex(mac[:6] + "0300" + mac[6:]))


def factory_state(node: int) -> State:
    return State(
        node=node,
        kernel="6.17.0-1032-nvidia",
        kernel_options="ro quiet splash iommu.passthrough=0 console=tty0",
        mem_available_kb=123_904_512,
        cma_total_kb=131_072,
        cma_free_kb=118_528,
        gpu_driver="580.142",
        gpu_processes=[],
        nic_firmware="28.45.4028",
        pcie_width=[4, 4],
        throttled=False,
        gid_shift=False,
        cages=[
            Cage(
                cable="",
                serial="",
                switch=False,
                speed=200_000,
                cpu_forwarded=False,
                honours_pfc=True,
            )
            for _ in range(2)
        ],
    )


def load() -> State:
    state: State = json.loads(STATE.read_text())
    return state


def save(state: State) -> None:
    draft = STATE.with_suffix(".new")
    write(draft, json.dumps(state, indent=2))
    draft.replace(STATE)


def grouped(raw: bytes) -> str:
    return raw.hex(":", 2)


def gid_table(mac: str, ipv4: list[str], ipv6: list[str], shifted: bool) -> list[Gid]:
    """The default GID, then one per address; each as RoCE v1 and as RoCE v2."""
    import socket  # here and below: most calls of a tool need neither this nor subprocess, and both are slow to import

    octets = bytes.fromhex(mac.replace(":", ""))
    link_local = bytes.fromhex("fe80") + bytes(6)
    entries = {link_local + bytes([octets[0] ^ 2]) + octets[1:3] + b"\xff\xfe" + octets[3:]: ""}
    if shifted:  # a second link-local address that arrived before the IPv4 one
        entries[link_local + b"\x9c\x1e" + octets[::-1]] = ""
    entries |= {bytes(10) + b"\xff\xff" + socket.inet_aton(address): address for address in ipv4}
    entries |= {socket.inet_pton(socket.AF_INET6, address): "" for address in ipv6}
    table = [
        Gid(grouped(raw), version, address)
        for raw, address in entries.items()
        for version in (1, 2)
    ]
    return table[:GID_SLOTS]


def read_ports(state: State) -> list[Port]:
    import subprocess

    links = {
        link["ifname"]: link
        for link in json.loads(subprocess.check_output(["/usr/sbin/ip", "-j", "address"]))
    }
    ports = []
    for function in FUNCTIONS:
        link = links[function.netdev]
        addresses = link["addr_info"] if "UP" in link["flags"] else []
        ipv4 = [entry["local"] for entry in addresses if entry["family"] == "inet"]
        ipv6 = [entry["local"] for entry in addresses if entry["family"] == "inet6"]
        gids = gid_table(link["address"], ipv4, ipv6, state["gid_shift"])
        ports.append(
            Port(function, link["address"], link["mtu"], "LOWER_UP" in link["flags"], ipv4, gids)
        )
    return ports


def write(path: Path, value: object) -> None:
    """Write in place, so that bind mounts follow and a reader never finds the file empty."""
    if path.is_symlink():
        path.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+") as file:
        if file.read() != f"{value}\n":
            file.seek(0)
            file.write(f"{value}\n")
            file.truncate()


def write_all(folder: Path, files: dict[str, object]) -> None:
    for name, value in files.items():
        write(folder / name, value)


def symlink(path: Path, target: object) -> None:
    if not path.is_symlink():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(str(target))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def port_folder(function: Function) -> Path:
    return LIVE / "class/infiniband" / function.rdma / "ports/1"


def read_counter(function: Function, name: str) -> int:
    return int((port_folder(function) / name).read_text())


def add_to_counter(function: Function, name: str, amount: float) -> None:
    with locked(port_folder(function) / name):
        write(port_folder(function) / name, read_counter(function, name) + int(amount))


def write_gids(port: Port) -> None:
    folder = port_folder(port.function)
    for index in range(GID_SLOTS):
        kind, netdev = folder / f"gid_attrs/types/{index}", folder / f"gid_attrs/ndevs/{index}"
        if index < len(port.gids):
            write(kind, "RoCE v2" if port.gids[index].version == 2 else "IB/RoCE v1")
            write(netdev, port.function.netdev)
            write(folder / f"gids/{index}", port.gids[index].text)
        else:
            write(folder / f"gids/{index}", EMPTY_GID)
            symlink(kind, UNREADABLE)
            symlink(netdev, UNREADABLE)


def write_nic(state: State) -> None:
    """The files that follow carrier, addresses and the state."""
    ports = read_ports(state)
    for port in ports:
        function = port.function
        speed = state["cages"][function.cage]["speed"]
        rate = f"{speed // 1000} Gb/sec (4X {'HDR' if speed >= 200_000 else 'EDR'})"
        write_all(
            port_folder(function),
            {
                "state": "4: ACTIVE" if port.active else "1: DOWN",
                "phys_state": "5: LinkUp" if port.active else "3: Disabled",
                "rate": rate if port.active else "40 Gb/sec (4X QDR)",
            },
        )
        write_gids(port)
        write_all(
            LIVE / "class/infiniband" / function.rdma,
            {
                "fw_ver": state["nic_firmware"],
                "node_guid": port.guid,
                "sys_image_guid": ports[0].guid,
            },
        )
        write_all(
            LIVE / "net" / function.netdev,
            {
                "speed": speed if port.active else -1,
                "phys_switch_id": ports[0].guid.replace(":", ""),
            },
        )
        write(
            LIVE / "pci" / function.pci / "current_link_width", state["pcie_width"][function.half]
        )


def write_proc(state: State) -> None:
    available = state["mem_available_kb"]
    cached = min(2_306_048, available // 2)
    memory = {
        "MemTotal": MEM_TOTAL_KB,
        "MemFree": available - cached,
        "MemAvailable": available,
        "Buffers": 104_448,
        "Cached": cached,
        "SwapCached": 0,
        "Active": 1_912_832,
        "Inactive": 1_310_720,
        "SwapTotal": 16_777_212,
        "SwapFree": 16_777_212,
        "Dirty": 128,
        "Shmem": 5_428,
        "Slab": 612_352,
        "SReclaimable": 104_960,
        "CommitLimit": 80_577_618,
        "Committed_AS": 4_718_592,
        "CmaTotal": state["cma_total_kb"],
        "CmaFree": state["cma_free_kb"],
        "Hugepagesize": 2048,
    }
    write_all(
        LIVE / "proc",
        {
            "osrelease": state["kernel"],
            "cmdline": f"BOOT_IMAGE=/boot/vmlinuz-{state['kernel']} root=/dev/nvme0n1p2 {state['kernel_options']}",
            "meminfo": "\n".join(f"{name + ':':<16}{kb:>8} kB" for name, kb in memory.items()),
        },
    )


def write_identity(node: int) -> None:
    serial = f"19830250{node:05}"
    dmi: dict[str, object] = {
        "sys_vendor": "NVIDIA",
        "product_name": "NVIDIA_DGX_Spark",
        "board_name": "P4242",
    }
    if node % 2 == 0:
        dmi = {"sys_vendor": "MSI", "product_name": "MS-C931", "board_name": "EdgeXpert (MS-C931)"}
    write_all(
        LIVE / "class/dmi/id",
        dmi
        | {
            "product_family": "DGX Spark",
            "product_version": "A.7",
            "product_serial": serial,
            "bios_version": "5.36_0ACUM018",
            "bios_date": "08/06/2025",
        },
    )
    (LIVE / "class/dmi/id/product_serial").chmod(0o400)
    release = Path("/etc/dgx-release")
    if not release.exists():
        write(
            release,
            f'''DGX_NAME="DGX Spark"
DGX_PRETTY_NAME="NVIDIA DGX Spark"
DGX_SWBUILD_DATE="2025-09-10-13-50-03"
DGX_SWBUILD_VERSION="7.2.3"
DGX_COMMIT_ID="833b4a7"
DGX_PLATFORM="DGX Server for KVM"
DGX_SERIAL_NUMBER="{serial}"

DGX_OTA_VERSION="7.5.0"
DGX_OTA_DATE="Thu Jun 18 17:40:28 EDT 2026"''',
        )


def create_function(function: Function) -> None:
    """The files of one function that never change, and its counters at zero."""
    pci, rdma = LIVE / "pci" / function.pci, LIVE / "class/infiniband" / function.rdma
    write_all(
        pci,
        {
            "vendor": "0x15b3",
            "device": "0x1021",
            "subsystem_vendor": "0x15b3",
            "subsystem_device": "0x21ec",
            "max_link_width": 4,
            "current_link_speed": "32.0 GT/s PCIe",
            "max_link_speed": "32.0 GT/s PCIe",
            "uevent": f"DRIVER=mlx5_core\nPCI_ID=15B3:1021\nPCI_SLOT_NAME={function.pci}",
        },
    )
    (LIVE / "drivers/mlx5_core").mkdir(parents=True, exist_ok=True)
    symlink(pci / "driver", LIVE / "drivers/mlx5_core")
    symlink(pci / "net" / function.netdev, f"/sys/class/net/{function.netdev}")
    symlink(pci / "infiniband" / function.rdma, rdma)
    symlink(rdma / "device", pci)
    symlink(LIVE / "net" / function.netdev / "device", pci)
    write(LIVE / "net" / function.netdev / "phys_port_name", f"p{function.cage}")
    qos.reset(function.netdev)
    for role in ("roce_np", "roce_rp"):
        write_all(
            LIVE / "net" / function.netdev / "ecn" / role / "enable", dict.fromkeys("01234567", 1)
        )
    write_all(
        rdma,
        {
            "board_id": BOARD_ID,
            "hca_type": "MT4129",
            "node_type": "1: CA",
            "ports/1/link_layer": "Ethernet",
        },
    )
    for group, names in COUNTERS.items():
        for name in names.split():
            write(port_folder(function) / group / name, 0)
            (port_folder(function) / group / name).chmod(0o666)  # any user's perftest moves them


def boot(node: int) -> None:
    state = load() if STATE.exists() else factory_state(node)
    state["throttled"], state["gpu_processes"] = False, []
    save(state)
    write_identity(node)
    for function in FUNCTIONS:
        create_function(function)
    (LIVE / "flows").mkdir()
    (LIVE / "flows").chmod(0o777)
    write_proc(state)
    write_nic(state)


def watch() -> None:
    import subprocess

    monitor = subprocess.Popen(
        ["/usr/sbin/ip", "monitor", "link", "address"], stdout=subprocess.PIPE
    )
    assert monitor.stdout
    time.sleep(
        0.1
    )  # let it subscribe, so that nothing falls between the first look and the first event
    while True:
        with locked(LIVE):
            write_nic(load())
        if not os.read(monitor.stdout.fileno(), 1 << 16):
            sys.exit("ip monitor ended")


def assign(state: State, assignment: str) -> None:
    path, value = assignment.split("=", 1)
    *parents, key = [int(part) if part.isdigit() else part for part in path.split(".")]
    holder: Any = state
    for parent in parents:
        holder = holder[parent]
    parsed = value if isinstance(holder[key], str) else json.loads(value)
    if type(parsed) is not type(holder[key]):
        raise TypeError(f"expected {type(holder[key]).__name__}")
    holder[key] = parsed


def change(assignments: list[str]) -> None:
    with locked(LIVE):
        state = load()
        for assignment in assignments:
            try:
                assign(state, assignment)
            except (LookupError, TypeError, ValueError) as error:
                sys.exit(f"cannot set {assignment}: {error!r}")
        save(state)
        write_proc(state)
        write_nic(state)


def start() -> None:
    match sys.argv[1:]:
        case ["show"]:
            print(STATE.read_text(), end="")
        case ["set", *assignments]:
            change(assignments)
        case ["boot", number]:
            boot(int(number))
        case ["watch"]:
            watch()
        case _:
            sys.exit(__doc__)
