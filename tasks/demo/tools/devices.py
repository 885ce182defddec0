"""Simulates `ethtool` and `nvidia-smi`."""

from tasks.demo.arguments import option
from tasks.demo.engines import servers
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process, unsupported
from tasks.demo.state.kernel import Interface
from tasks.demo.tools.dcb import card_of

UNITS = {"clocks.sm": " MHz", "utilization.gpu": " %", "power.draw": " W"}


def ethtool(process: Process, args: list[str]) -> None:
    if (
        args[:1] == ["-A"]
        and args[2:] == ["rx", "on", "tx", "on"]
        and args[1] in process.kernel.interfaces
    ):
        process.need_root("netlink error: Operation not permitted")
        card_of(process.kernel.interfaces[args[1]]).pause = True
        return
    if args[:-1] not in ([], ["-m"], ["--show-fec"], ["-S"], ["-a"]) or not args:
        raise unsupported("ethtool", args)
    interface = process.kernel.interfaces.get(args[-1])
    if not interface:
        raise Exit("netlink error: No such device")
    cable = interface.function and process.unit.cable(interface.function.port)
    if args[0] == "-m":
        process.need_root("netlink error: Operation not permitted")
        if not cable:
            raise Exit("netlink error: Input/output error")
        fields = {
            "Identifier": "0x11 (QSFP28)",
            "Vendor name": "Amphenol",
            "Vendor PN": "NJAAKK-N911",
            "Vendor SN": cable.serial,
        }
        process.print(*(f"\t{name:<42}: {value}" for name, value in fields.items()))
    elif args[0] == "--show-fec":
        active = "RS" if interface.carrier else "None"
        process.print("Supported/Configured FEC encodings: Auto", f"Active FEC encoding: {active}")
    elif args[0] == "-S":
        process.print(
            "NIC statistics:",
            *(f"     {name}: {count}" for name, count in _statistics(process, interface)),
        )
    elif args[0] == "-a":
        state = "on" if card_of(interface).pause else "off"
        process.print(
            f"Pause parameters for {interface.name}:",
            "Autonegotiate:\toff",
            f"RX:\t\t{state}",
            f"TX:\t\t{state}",
        )
    elif interface.carrier:
        speed = wires.speed(process.unit, interface.function.port) if interface.function else 10_000
        process.print(
            f"Settings for {interface.name}:", f"\tSpeed: {speed}Mb/s", "\tLink detected: yes"
        )
    else:
        reason = ""
        if interface.up:
            reason = " (Autoneg, No partner detected)" if cable else " (No cable)"
        process.print(
            f"Settings for {interface.name}:", "\tSpeed: Unknown!", f"\tLink detected: no{reason}"
        )


def _statistics(process: Process, interface: Interface) -> list[tuple[str, int]]:
    """Return the port's counters, which both halves print alike.

    The driver names a pause counter after the priority that pauses.
    """
    halves = process.kernel.halves(interface.function.port) if interface.function else []
    kind = f"prio{min(card_of(interface).pfc)}" if card_of(interface).pfc else "global"
    pauses = [
        (f"{way}_{kind}_pause", sum(half.counters[f"{way}_pause"] for half in halves))
        for way in ("rx", "tx")
    ]
    return [("rx_discards_phy", 0), *pauses]


def _gpu(process: Process, busy: bool) -> dict[str, str]:
    return {
        "index": "0",
        "name": "NVIDIA GB10",
        "driver_version": process.unit.software.driver,
        "compute_cap": "12.1",
        "clocks.sm": str(process.unit.faults.gpu_mhz),
        "utilization.gpu": "93" if busy else "0",
        "power.draw": "48.50" if busy else "11.02",
        "temperature.gpu": "61" if busy else "40",
        **dict.fromkeys(("memory.total", "memory.used", "memory.free"), "[N/A]"),
    }


def nvidia_smi(process: Process, args: list[str]) -> None:
    models = [server for server in servers.running(process.unit.lab) if server.unit is process.unit]
    gpu_query = option(args, "--query-gpu")
    query = gpu_query or option(args, "--query-compute-apps")
    if gpu_query:
        known = _gpu(process, busy=bool(models))
        units = {} if "nounits" in option(args, "--format") else UNITS
        rows = [{name: value + units.get(name, "") for name, value in known.items()}]
    elif query:
        known = {"pid": "", "process_name": "", "used_memory": "96000"}
        rows = [
            known
            | {
                "pid": str(pid),
                "process_name": "llama-server" if server.is_llama else "VLLM::Worker",
            }
            for pid, server in enumerate(models, 4000)
        ]
    else:
        raise unsupported("nvidia-smi", args)
    names = query.split(",")
    unknown = [name for name in names if name not in known]
    if unknown:
        raise Exit(f'Field "{unknown[0]}" is not a valid field to query.', 2)
    if "noheader" not in option(args, "--format"):
        process.print(", ".join(names))
    process.print(*(", ".join(row[name] for name in names) for row in rows))
