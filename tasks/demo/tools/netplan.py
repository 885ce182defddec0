"""Simulates `netplan`, `networkctl` and `nmcli`."""

from tasks.agent.profiles import FROM_NETPLAN
from tasks.demo.network import renderers
from tasks.demo.process import Exit, Process, Unsupported


def netplan(process: Process, args: list[str]) -> None:
    if args[:2] == ["generate", "--root-dir"]:
        _generate(process, args[2])
        return
    if args not in (["generate"], ["apply"]):
        raise Unsupported
    process.need_root("ERROR: Permission denied")
    kernel = process.kernel
    kernel.netplan = _generate(process, "")
    if args == ["apply"]:
        kernel.managers |= {definition["renderer"] for definition in kernel.netplan.values()}
        for interface in kernel.interfaces.values():
            renderers.configure(process.unit, interface, renderers.choose(kernel, interface))


def _generate(process: Process, root: str) -> dict[str, renderers.Tree]:
    try:
        return renderers.generate(process.unit.disk, root)
    except ValueError as error:
        raise Exit(str(error)) from None


def _drop_orphans(process: Process) -> None:
    for interface in process.kernel.interfaces.values():
        if interface.definition not in process.kernel.netplan:
            renderers.configure(process.unit, interface, "")


def networkctl(process: Process, args: list[str]) -> None:
    process.need_root("Failed to reload network settings: Access denied")
    kernel = process.kernel
    if "networkd" not in kernel.managers:
        raise Exit("systemd-networkd is not running.")
    match args:
        case ["reload"]:
            _drop_orphans(process)
        case ["reconfigure", *names]:
            for interface in map(process.interface, names):
                chosen = renderers.choose(kernel, interface)
                if chosen and kernel.netplan[chosen]["renderer"] == "networkd":
                    renderers.configure(process.unit, interface, chosen)
        case _:
            raise Unsupported


def nmcli(process: Process, args: list[str]) -> None:
    """Act as nmcli. A profile's UUID is its netplan id."""
    if "NetworkManager" not in process.kernel.managers:
        raise Exit("Error: NetworkManager is not running.", 8)
    interfaces = process.kernel.interfaces.values()
    profiles = {
        name: renderers.profile_name(name, definition)
        for name, definition in process.kernel.netplan.items()
        if definition["renderer"] == "NetworkManager"
    }
    match args:
        case ["-t", "-f", "DEVICE,TYPE,STATE", "device"]:
            for link in (link for link in interfaces if link.name != "lo"):
                unmanaged = renderers.renderer_of(process.kernel, link) == "networkd"
                process.print(f"{link.name}:ethernet:{'unmanaged' if unmanaged else 'connected'}")
        case ["-t", "-f", "UUID,DEVICE,FILENAME,NAME", "connection", "show"]:
            devices = {link.definition: link.name for link in interfaces if link.definition}
            for name in (*profiles, *(devices.keys() - process.kernel.netplan.keys())):
                path = f"{FROM_NETPLAN}{name}.nmconnection"
                process.print(f"{name}:{devices.get(name, '')}:{path}:{profiles.get(name, name)}")
        case ["connection", "load", *_]:
            process.need_root("Error: failed to load connections: access denied.")
            _drop_orphans(process)
        case [*_, "connection", "up", "uuid", profile, "ifname", device]:
            process.need_root(
                "Error: Connection activation failed: Not authorized to control networking.", 4
            )
            interface = process.interface(device)
            if profile not in profiles:
                raise Exit(f"Error: unknown connection '{profile}'.", 10)
            if not renderers.matches(profile, process.kernel.netplan[profile], interface):
                error = f"Error: device '{device}' not compatible with connection '{profile}'."
                raise Exit(error, 4)
            renderers.configure(process.unit, interface, profile)
        case _:
            raise Unsupported
