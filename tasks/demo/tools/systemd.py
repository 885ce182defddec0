"""Simulates `systemctl` and `systemd-run`. A service is a thread."""

import math
import re
import shlex
import threading
import uuid
from itertools import dropwhile

from cluster.serving.launch import proxy
from tasks.agent import guard
from tasks.demo.arguments import option
from tasks.demo.engines import proxies, servers
from tasks.demo.process import Exit, Process, UnitHost, unsupported

RENDERERS = {"NetworkManager": "NetworkManager", "systemd-networkd": "networkd"}
SERVICE_PID = 5000
RUNNING = {"LoadState": "loaded", "ActiveState": "active", "SubState": "running"}
ABSENT = {"LoadState": "not-found", "ActiveState": "inactive", "SubState": "dead"}
DENIED = "Interactive authentication required."
UNITS = "/etc/systemd/system"
WANTED = f"{UNITS}/multi-user.target.wants"


def start_service(host: UnitHost, name: str, argv: list[str], delay: float = 0) -> None:
    def run() -> None:
        try:
            host.killed.wait(delay)
            if argv[: len(guard.COMMAND)] != guard.COMMAND:
                host.run(argv)
            elif host.read(guard.SCRIPT) and host.unit.has_tool("python3"):
                guard.main(host, argv[len(guard.COMMAND) :])
        except Exception:
            if not (host.killed.is_set() or host.kernel.halted):
                raise
        finally:
            host.kernel.services.pop(name, None)

    host.kernel.services[name] = host.killed
    threading.Thread(target=run, daemon=True, name=f"demo-{name}").start()


def _start_kept(host: UnitHost, name: str, argv: list[str], flags: list[str]) -> None:
    """Start a service that has a log file, and whose exit status stays on record."""
    settings = dict(flag.split("=", 2)[1:] for flag in flags if flag.startswith("--property="))
    log = settings["StandardOutput"].partition(":")[2]
    state = {
        "LoadState": "loaded",
        "SubState": "running",
        "Result": "success",
        "MainPID": str(SERVICE_PID),
        "Description": option(flags, "--description"),
    }

    def append(line: str) -> None:
        host.write(log, f"{host.read(log)}{line}\n", 0o644)

    def run() -> None:
        try:
            code = host.run(argv, timeout=math.inf, on_line=append).code
        except Exception:
            if not host.kernel.halted:
                raise
        else:
            good = str(code) in ("0", settings.get("SuccessExitStatus"))
            with host.unit.lab.lock:
                if good:
                    state.update(SubState="exited")
                else:
                    state.update(SubState="failed", Result="exit-code")
                state.update(MainPID="0", ExecMainStatus=str(code))

    host.write(log, "", 0o644)
    host.kernel.kept_units[name] = state
    threading.Thread(target=run, daemon=True, name=f"demo-{name}").start()


def _start_proxy(process: Process, name: str, flags: list[str]) -> None:
    program = next(
        process.host.read(flag.partition("file:")[2]) or ""
        for flag in flags
        if "StandardInput" in flag
    )
    if proxies.settings_in(program).port in servers.addresses(process.unit):
        raise Exit(
            f"Job for {name}.service failed because the control process exited with error code."
        )
    process.host.write(proxies.service_file(name), program)


def systemd_run(process: Process, args: list[str]) -> None:
    process.need_root(f"Failed to start transient service unit: {DENIED}")
    argv = list(dropwhile(lambda arg: arg.startswith("-"), args))
    flags = args[: len(args) - len(argv)]
    name = option(flags, "--unit", default=f"run-{uuid.uuid4().hex}")
    if name in process.kernel.services or name in process.kernel.kept_units:
        raise Exit(f"Failed to start transient service unit: Unit {name}.service already exists.")
    if not argv:
        raise Exit("Command line to execute required.")
    if name.startswith(proxy.unit_of("")):
        _start_proxy(process, name, flags)
    elif "--remain-after-exit" in flags:
        _start_kept(process.host.as_root(), name, argv, flags)
    else:
        delay = float(option(flags, "--on-active", default="0").rstrip("s"))
        start_service(process.host.as_root(), name, argv, delay)


def _is_active(process: Process, name: str) -> bool:
    if name in RENDERERS:
        return RENDERERS[name] in process.kernel.managers
    started = name in process.kernel.services or name in process.kernel.oneshots
    return started or (name in ("ssh", "docker") and process.unit.has_tool(name))


def _manage(process: Process, verb: str, name: str, now: bool) -> None:
    host, enabling_link = process.host, f"{WANTED}/{name}.service"
    if verb == "enable":
        host.link(enabling_link, f"{UNITS}/{name}.service")
    elif verb == "disable":
        host.remove(enabling_link)
    if verb == "restart" or (verb == "disable" and now):
        stop_oneshot(host, name)
    if verb in ("start", "restart") or (verb == "enable" and now):
        start_oneshot(host, name)


def systemctl(process: Process, args: list[str]) -> None:
    verb, *names = [arg.removesuffix(".service") for arg in args if not arg.startswith("-")] or [""]
    if verb == "is-active":
        states = [_is_active(process, name) for name in names]
        process.print(*("active" if state else "inactive" for state in states))
        if not any(states):
            raise Exit(code=3)
        return
    if verb == "is-system-running":
        process.print("running")
        return
    if verb == "show":
        state = process.kernel.kept_units.get(
            names[0], RUNNING if names[0] in process.kernel.services else ABSENT
        )
        process.print(*(f"{name}={value}" for name, value in state.items()))
        return
    process.need_root(f"Failed to {verb}: {DENIED}")
    match verb, names:
        case "start", ["systemd-networkd"]:
            process.kernel.managers.add("networkd")
        case ("reload", ["systemd-logind"]) | ("daemon-reload", []):
            pass
        case "stop", [name] if process.host.read(proxies.service_file(name)):
            process.host.remove(proxies.service_file(name))
        case "stop", [name] if name in process.kernel.oneshots:
            stop_oneshot(process.host, name)
        case "start" | "stop" | "restart" | "enable" | "disable", [name] if unit_file(
            process.host, name
        ):
            _manage(process, verb, name, "--now" in args)
        case "stop" | "reset-failed", [name] if (
            process.kernel.kept_units.get(name, {}).get("MainPID") == "0"
        ):
            del process.kernel.kept_units[name]
        case "kill" | "stop", [name]:
            switch = process.kernel.services.get(name)
            if not switch:
                raise Exit(f"Failed to {verb} unit {name}.service: Unit {name}.service not loaded.")
            switch.set()
        case "reboot", []:
            process.unit.reboot()
        case _:
            raise unsupported("systemctl", args)


def unit_file(host: UnitHost, name: str) -> str | None:
    return host.read(f"{UNITS}/{name}.service")


def start_oneshot(host: UnitHost, name: str) -> None:
    """Run the commands of a service that has a unit file."""
    text = unit_file(host, name) or ""
    if name not in host.kernel.oneshots:
        if not _run_lines(host, text, "ExecStart"):
            raise Exit(
                f"Job for {name}.service failed because the control process exited with error code."
            )
        if "RemainAfterExit=yes" in text:
            host.kernel.oneshots[name] = text


def stop_oneshot(host: UnitHost, name: str) -> None:
    _run_lines(host, host.kernel.oneshots.pop(name, ""), "ExecStop")


def _run_lines(host: UnitHost, text: str, key: str) -> bool:
    """Run a unit file's commands, up to the first that fails without a dash before it."""
    lines = re.findall(rf"^{key}=(-?)(.*)$", text, re.MULTILINE)
    return all(host.run(shlex.split(command)).code == 0 or lenient for lenient, command in lines)
