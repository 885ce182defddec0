"""Stand-ins for the tools that report on a GB10. The name that launch.py is called by selects one."""

import json
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

import qos
from hardware import BOARD_ID, FUNCTIONS, Function, State, load, read_counter, read_ports

LINK_MODES = """1000baseT/Full 10000baseT/Full 1000baseKX/Full 10000baseKR/Full 10000baseR_FEC
    40000baseKR4/Full 40000baseCR4/Full 25000baseCR/Full 25000baseKR/Full 50000baseCR2/Full
    100000baseKR4/Full 100000baseCR4/Full 100000baseCR2/Full 200000baseKR4/Full 200000baseCR4/Full
    100000baseCR/Full 200000baseKR2/Full 200000baseCR2/Full""".split()
CLOCK_CAP = Path("/run/gb10-clock-cap")  # a reboot forgets it


def fail(message: str, code: int = 1) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)


def option(args: list[str], *names: str) -> str | None:
    """The value of an option given as `NAME VALUE` or `NAME=VALUE`."""
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if name in names:
            return value if equals else following
    return None


def ibdev2netdev(state: State, args: list[str]) -> None:
    for port in read_ports(state):
        print(
            f"{port.function.rdma} port 1 ==> {port.function.netdev} ({'Up' if port.active else 'Down'})"
        )


def show_gids(state: State, args: list[str]) -> None:
    print("DEV\tPORT\tINDEX\tGID\t\t\t\t\tIPv4  \t\tVER\tDEV")
    print("---\t----\t-----\t---\t\t\t\t\t------------  \t---\t---")
    ports = [port for port in read_ports(state) if not args or port.function.rdma in args]
    for port in ports:
        for index, gid in enumerate(port.gids):
            address = f"{gid.ipv4}  " if gid.ipv4 else "\t"
            print(
                f"{port.function.rdma}\t1\t{index}\t{gid.text}\t{address}\tv{gid.version}\t{port.function.netdev}"
            )
    print(f"n_gids_found={sum(len(port.gids) for port in ports)}")


def ibv_devinfo(state: State, args: list[str]) -> None:
    ports = read_ports(state)
    if "-l" in args or "--list" in args:
        print("4 HCAs found:\n" + "".join(f"\t{port.function.rdma}\n" for port in ports))
        return
    wanted = option(args, "-d", "--ib-dev")
    chosen = [port for port in ports if wanted in (None, port.function.rdma)]
    if not chosen:
        fail(f"IB device '{wanted}' wasn't found", 255)
    for port in chosen:
        print(f"""hca_id:\t{port.function.rdma}
\ttransport:\t\t\tInfiniBand (0)
\tfw_ver:\t\t\t\t{state["nic_firmware"]}
\tnode_guid:\t\t\t{port.guid}
\tsys_image_guid:\t\t\t{ports[0].guid}
\tvendor_id:\t\t\t0x02c9
\tvendor_part_id:\t\t\t4129
\thw_ver:\t\t\t\t0x0
\tboard_id:\t\t\t{BOARD_ID}
\tphys_port_cnt:\t\t\t1
\t\tport:\t1
\t\t\tstate:\t\t\t{"PORT_ACTIVE (4)" if port.active else "PORT_DOWN (1)"}
\t\t\tmax_mtu:\t\t4096 (5)
\t\t\tactive_mtu:\t\t{port.roce_mtu} ({port.roce_mtu.bit_length() - 8})
\t\t\tsm_lid:\t\t\t0
\t\t\tport_lid:\t\t0
\t\t\tport_lmc:\t\t0x00
\t\t\tlink_layer:\t\tEthernet""")
        if "-v" in args or "--verbose" in args:
            full_speed = state["cages"][port.function.cage]["speed"] >= 200_000
            lane = (
                "10.0 Gbps (4)"
                if not port.active
                else "50.0 Gbps (64)"
                if full_speed
                else "25.0 Gbps (32)"
            )
            print(f"\t\t\tactive_width:\t\t4X (2)\n\t\t\tactive_speed:\t\t{lane}")
            print(f"\t\t\tphys_state:\t\t{'LINK_UP (5)' if port.active else 'DISABLED (3)'}")
        print()


def rdma(state: State, args: list[str]) -> None:
    words = [arg for arg in args if not arg.startswith("-")]
    if words[:1] != ["link"] or words[1:2] not in ([], ["show"]):
        fail("rdma: only `rdma link [show [DEV/PORT]]` is simulated")
    rows = [
        {
            "ifindex": index,
            "ifname": port.function.rdma,
            "port": 1,
            "state": "ACTIVE" if port.active else "DOWN",
            "physical_state": "LINK_UP" if port.active else "DISABLED",
            "netdev": port.function.netdev,
        }
        for index, port in enumerate(read_ports(state))
        if len(words) < 3 or words[2].split("/")[0] == port.function.rdma
    ]
    if not rows:
        fail("Wrong device name")
    if "-j" in args or "--json" in args:
        print(json.dumps(rows, separators=(",", ":")))
        return
    for row in rows:
        print(
            "link {ifname}/1 state {state} physical_state {physical_state} netdev {netdev}".format(
                **row
            )
        )


class Link:
    """What ethtool needs of a function. `read_ports` would make it half as slow again."""

    def __init__(self, function: Function) -> None:
        self.function = function
        try:
            self.active = Path(f"/sys/class/net/{function.netdev}/carrier").read_text() == "1\n"
        except OSError:  # it is down
            self.active = False


def ethtool_settings(state: State, port: Link) -> None:
    cage = state["cages"][port.function.cage]
    modes = ("\n\t" + " " * 24).join(LINK_MODES)
    speed = f"{cage['speed']}Mb/s\n\tLanes: 4" if port.active else "Unknown!"
    link = (
        "yes"
        if port.active
        else "no (Autoneg, No partner detected)"
        if cage["cable"]
        else "no (No cable)"
    )
    print(f"""Settings for {port.function.netdev}:
\tSupported ports: [ {"Backplane" if cage["cable"] else ""} ]
\tSupported link modes:   {modes}
\tSupported pause frame use: Symmetric
\tSupports auto-negotiation: Yes
\tSupported FEC modes: None\t RS\t BASER
\tAdvertised link modes:  {modes}
\tAdvertised pause frame use: Symmetric
\tAdvertised auto-negotiation: Yes
\tAdvertised FEC modes: {"RS" if port.active else "Not reported"}
\tSpeed: {speed}
\tDuplex: {"Full" if port.active else "Unknown! (255)"}
\tAuto-negotiation: on
\tPort: {"Direct Attach Copper" if cage["cable"] else "Other"}
\tPHYAD: 0
\tTransceiver: internal
\tLink detected: {link}""")


def ethtool_driver(state: State, port: Link) -> None:
    print(f"""driver: mlx5_core
version: {state["kernel"]}
firmware-version: {state["nic_firmware"]} ({BOARD_ID})
expansion-rom-version:\x20
bus-info: {port.function.pci}
supports-statistics: yes
supports-test: yes
supports-eeprom-access: no
supports-register-dump: no
supports-priv-flags: yes""")


def ethtool_module(state: State, port: Link) -> None:
    cage = state["cages"][port.function.cage]
    if os.geteuid() != 0:
        fail("netlink error: Operation not permitted")
    if not cage["cable"]:
        fail("netlink error: Input/output error")
    for name, value in {
        "Identifier": "0x11 (QSFP28)",
        "Transceiver type": "40G Ethernet: 40G Base-CR4",
        "Encoding": "0x08 (PAM4)",
        "BR, Nominal": "25500Mbps",
        "Length (OM1 62.5um)": "7m",
        "Length (Copper or Active cable)": "1m",
        "Transmitter technology": "0xa0 (Copper cable unequalized)",
        "Vendor name": "Amphenol",
        "Vendor PN": "NJAAKK-N911",
        "Vendor SN": cage["serial"],
        "Revision Compliance": "Unallocated",
    }.items():
        print(f"\t{name:<42}: {value}")


def ethtool_statistics(state: State, port: Link) -> None:
    net = Path("/sys/class/net") / port.function.netdev
    values = {
        name: int((net / "statistics" / name).read_text())
        for name in ("rx_packets", "rx_bytes", "tx_packets", "tx_bytes")
    }
    for way, counter in (("rx", "port_rcv_data"), ("tx", "port_xmit_data")):
        rdma_bytes = 4 * read_counter(port.function, f"counters/{counter}")
        values[f"{way}_vport_rdma_unicast_bytes"] = rdma_bytes
        values[f"{way}_bytes_phy"] = rdma_bytes + values[f"{way}_bytes"]
    values |= dict.fromkeys(
        (
            "rx_crc_errors_phy",
            "rx_symbol_err_phy",
            "rx_discards_phy",
            "tx_discards_phy",
            "rx_out_of_buffer",
        ),
        0,
    )
    halves = [function for function in FUNCTIONS if function.cage == port.function.cage]
    priorities = [
        f"prio{number}"
        for number, on in qos.read(port.function.netdev, "pfc").items()
        if on == "on"
    ]
    for way in ("rx", "tx"):
        pauses = sum(read_counter(half, f".pauses/{way}") for half in halves)
        values[f"{way}_{priorities[0] if priorities else 'global'}_pause"] = pauses
    # The kernel counts one drop for the time before the first carrier; the NIC does not.
    values["link_down_events_phy"] = max(0, int((net / "carrier_down_count").read_text()) - 1)
    lanes = (
        (1_843_211, 2_207_954) if port.active else (0, 0)
    )  # millions are normal on a working link
    values |= {
        "rx_corrected_bits_phy": sum(lanes),
        "rx_err_lane_0_phy": lanes[0],
        "rx_err_lane_1_phy": lanes[1],
    }
    print("NIC statistics:")
    for name, value in values.items():
        print(f"     {name}: {value}")


def ethtool_fec(state: State, port: Link) -> None:
    print(f"FEC parameters for {port.function.netdev}:\nSupported/Configured FEC encodings: Auto")
    print(f"Active FEC encoding: {'RS' if port.active else 'None'}")


def ethtool_pause(state: State, port: Link) -> None:
    ways = qos.read(port.function.netdev, "pause")
    print(
        f"Pause parameters for {port.function.netdev}:\nAutonegotiate:\toff\nRX:\t\t{ways['rx']}\nTX:\t\t{ways['tx']}"
    )


def ethtool(state: State, args: list[str]) -> None:
    reports = {
        "": ethtool_settings,
        "-i": ethtool_driver,
        "--driver": ethtool_driver,
        "-m": ethtool_module,
        "--module-info": ethtool_module,
        "--dump-module-eeprom": ethtool_module,
        "-S": ethtool_statistics,
        "--statistics": ethtool_statistics,
        "--show-fec": ethtool_fec,
        "-a": ethtool_pause,
    }
    if args[:1] == ["-A"] and any([function.netdev] == args[1:2] for function in FUNCTIONS):
        qos.store(
            args[1],
            "pause",
            qos.read(args[1], "pause") | dict(zip(args[2::2], args[3::2], strict=True)),
        )
        return
    port = next((Link(function) for function in FUNCTIONS if [function.netdev] == args[-1:]), None)
    report = reports.get(" ".join(args[:-1]))
    if port is None or report is None:
        os.execv("/usr/sbin/ethtool", ["ethtool", *args])
    report(state, port)


def gpu_clock() -> int:
    return min(2405, int(CLOCK_CAP.read_text())) if CLOCK_CAP.exists() else 2405


def lock_clock(args: list[str]) -> None:
    if os.geteuid():
        print(
            "The current user does not have permission to change clocks for GPU 0000000F:01:00.0."
        )
        sys.exit(4)
    if args[0] == "-lgc":
        CLOCK_CAP.write_text(args[1].rpartition(",")[2])
    else:
        CLOCK_CAP.unlink(missing_ok=True)
    print("All done.")


def gpu_fields(state: State) -> dict[str, tuple[object, str]]:
    """Field name -> (value, unit). The GPU shares the system's memory, so it reports none."""
    uuid = f"GPU-6b1d0c52-7a3e-4f90-b8c4-{state['node']:012x}"
    plain: dict[str, object] = {
        "index": 0,
        "count": 1,
        "name": "NVIDIA GB10",
        "gpu_name": "NVIDIA GB10",
        "uuid": uuid,
        "gpu_uuid": uuid,
        "pci.bus_id": "0000000F:01:00.0",
        "gpu_bus_id": "0000000F:01:00.0",
        "driver_version": state["gpu_driver"],
        "compute_cap": "12.1",
        "temperature.gpu": 40,
        "pstate": "P0",
        "persistence_mode": "Enabled",
        "compute_mode": "Default",
        "vbios_version": "9A.0B.0F.00.16",
        "serial": "[N/A]",
        "timestamp": time.strftime("%Y/%m/%d %H:%M:%S.000"),
        "pcie.link.gen.current": 1,
        "pcie.link.width.current": 1,
    }
    for prefix in ("clocks_throttle_reasons", "clocks_event_reasons"):
        plain[f"{prefix}.active"] = "0x0000000000000000"
        for reason in ("hw_slowdown", "hw_thermal_slowdown", "sw_thermal_slowdown", "sw_power_cap"):
            plain[f"{prefix}.{reason}"] = "Not Active"
    fields = {name: (value, "") for name, value in plain.items()}
    for names, value, unit in (
        ("memory.total memory.used memory.free memory.reserved", "[N/A]", "MiB"),
        ("power.limit", "[N/A]", "W"),
        ("fan.speed", "[N/A]", "%"),
        ("clocks.mem clocks.current.memory", "[N/A]", "MHz"),
        ("power.draw power.draw.average power.draw.instant", "11.02", "W"),
        ("utilization.gpu", 94 if state["gpu_processes"] else 0, "%"),
        ("utilization.memory", 0, "%"),
        ("clocks.sm clocks.gr clocks.current.sm clocks.current.graphics", gpu_clock(), "MHz"),
        ("clocks.max.sm clocks.max.gr clocks.max.graphics", 3003, "MHz"),
    ):
        fields |= dict.fromkeys(names.split(), (value, unit))
    return fields


def process_fields(state: State, pid: int, name: str, mib: int) -> dict[str, tuple[object, str]]:
    gpu = {
        key: value
        for key, value in gpu_fields(state).items()
        if key.startswith("gpu_") or key == "timestamp"
    }
    return gpu | {
        "pid": (pid, ""),
        "name": (name, ""),
        "process_name": (name, ""),
        "used_memory": (mib, "MiB"),
        "used_gpu_memory": (mib, "MiB"),
    }


def print_csv(
    args: list[str],
    query: str,
    known: dict[str, tuple[object, str]],
    rows: list[dict[str, tuple[object, str]]],
) -> None:
    style = (option(args, "--format") or "").replace(" ", "").split(",")
    names = [name.strip() for name in query.split(",")]
    for name in names:
        if name not in known:
            print(f'Field "{name}" is not a valid field to query.\n')
            sys.exit(2)
    if "csv" not in style:
        print("\"--format=\" switch is missing. Please run 'nvidia-smi -h' for help.\n")
        sys.exit(2)
    if "noheader" not in style:
        print(", ".join(f"{name} [{known[name][1]}]" if known[name][1] else name for name in names))
    for row in rows:
        cells = (row[name] for name in names)
        print(
            ", ".join(
                f"{value} {unit}"
                if unit and value != "[N/A]" and "nounits" not in style
                else str(value)
                for value, unit in cells
            )
        )


def print_gpu_table(state: State) -> None:
    driver, load_percent = state["gpu_driver"], gpu_fields(state)["utilization.gpu"][0]
    processes = [
        f"|    0   N/A  N/A {process['pid']:>15}      C   {process['name'][-35:]:<35}{process['mib']:>8}MiB |"
        for process in state["gpu_processes"]
    ] or [f"|  {'No running processes found':<87}|"]
    listing = "\n".join(processes)
    print(f"""{time.ctime():<31}
+-----------------------------------------------------------------------------------------+
| NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: 13.0     |
+-----------------------------------------+------------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|
|   0  NVIDIA GB10                    On  |   0000000F:01:00.0 Off |                  N/A |
| N/A   40C    P0             11W /  N/A  | Not Supported          |    {load_percent!s:>3}%      Default |
|                                         |                        |                  N/A |
+-----------------------------------------+------------------------+----------------------+

+-----------------------------------------------------------------------------------------+
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|        ID   ID                                                               Usage      |
|=========================================================================================|
{listing}
+-----------------------------------------------------------------------------------------+""")


def nvidia_smi(state: State, args: list[str]) -> None:
    query = option(args, "--query-gpu")
    if query is not None:
        print_csv(args, query, gpu_fields(state), [gpu_fields(state)])
    elif (query := option(args, "--query-compute-apps")) is not None:
        rows = [process_fields(state, **process) for process in state["gpu_processes"]]
        print_csv(args, query, process_fields(state, 0, "", 0), rows)
    elif args in (["-L"], ["--list-gpus"]):
        print(f"GPU 0: NVIDIA GB10 (UUID: {gpu_fields(state)['uuid'][0]})")
    elif args[:1] in (["-lgc"], ["-rgc"]):
        lock_clock(args)
    elif not args:
        print_gpu_table(state)
    else:
        fail(
            "nvidia-smi: only the table, -L, -lgc, -rgc, --query-gpu and --query-compute-apps are simulated",
            2,
        )


def nvidia_ctk(state: State, args: list[str]) -> None:
    if args != ["--version"]:
        fail("nvidia-ctk: only --version is simulated")
    print("NVIDIA Container Toolkit CLI version 1.18.0")


TOOLS = {
    "ethtool": ethtool,
    "ibdev2netdev": ibdev2netdev,
    "ibv_devinfo": ibv_devinfo,
    "nvidia-ctk": nvidia_ctk,
    "nvidia-smi": nvidia_smi,
    "rdma": rdma,
    "show_gids": show_gids,
}


def start() -> None:
    TOOLS[Path(sys.argv[0]).name](load(), sys.argv[1:])
