"""netplan, and the commands of its two renderers."""

from tasks.demo import renderers
from tasks.demo.kernel import Interface
from tasks.demo.process import Exit, Process, option, unsupported


def netplan(process: Process, args: list[str]) -> None:
    if args not in (["generate"], ["apply"]):
        raise unsupported("netplan", args)
    process.need_root("ERROR: Permission denied")
    kernel = process.kernel
    try:
        kernel.netplan = renderers.generate(process.unit.disk)
    except ValueError as error:
        raise Exit(str(error)) from None
    if args == ["apply"]:
        kernel.managers |= {definition["renderer"] for definition in kernel.netplan.values()}
        for interface in kernel.interfaces.values():
            renderers.configure(process.unit, interface, renderers.choose(kernel, interface))


def _device(process: Process, name: str) -> Interface:
    if name not in process.kernel.interfaces:
        raise Exit(f"Error: Device '{name}' not found.", 10)
    return process.kernel.interfaces[name]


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
            for interface in [_device(process, name) for name in names]:
                chosen = renderers.choose(kernel, interface)
                if chosen and kernel.netplan[chosen]["renderer"] == "networkd":
                    renderers.configure(process.unit, interface, chosen)
        case _:
            raise unsupported("networkctl", args)


def nmcli(process: Process, args: list[str]) -> None:
    profiles = {
        name: renderers.profile_name(name, definition)
        for name, definition in process.kernel.netplan.items()
        if definition["renderer"] == "NetworkManager"
    }
    match args:
        case [*_, "GENERAL.CONNECTION", "device", "show", name]:
            process.print(profiles.get(_device(process, name).definition, ""))
        case ["connection", "reload"]:
            process.need_root("Error: failed to reload connections: access denied.")
            _drop_orphans(process)
        case [*_, "connection", "up", "id", profile, "ifname", _]:
            process.need_root("Error: Connection activation failed: Not authorized to control networking.", 4)
            interface = _device(process, option(args, "ifname"))
            if not (named := [name for name, title in profiles.items() if title == profile]):
                raise Exit(f"Error: unknown connection '{profile}'.", 10)
            if not renderers.matches(named[0], process.kernel.netplan[named[0]], interface):
                raise Exit(f"Error: device '{interface.name}' not compatible with connection '{profile}'.", 4)
            renderers.configure(process.unit, interface, named[0])
        case _:
            raise unsupported("nmcli", args)
