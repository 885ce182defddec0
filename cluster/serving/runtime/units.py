"""Ranks without a container: each is a transient systemd unit, with its settings and log in a folder of its own."""

import re
import shlex
from collections.abc import Mapping

from cluster.serving.runtime.docker import Container

PATTERN = "/run/systemd/transient/patchbay-*-rank*.service"
DRAIN_SECONDS = 240  # what DGPP's own launcher allows


def folder(home: str, name: str) -> str:
    return f"{home}/.local/state/patchbay/{name}"


def name_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def script(argv: list[str], env: Mapping[str, str]) -> str:
    """In a file, where secrets stay private and systemd expands no `$` or `%`."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    return f'{exports}PATH="$PATH:$HOME/.local/bin"\nexec {shlex.join(argv)}\n'


def start(name: str, user: str, home: str) -> list[str]:
    here = folder(home, name)
    settings = {
        "WorkingDirectory": here,
        "StandardOutput": f"append:{here}/log",
        "StandardError": "inherit",
    }
    settings |= {"LimitMEMLOCK": "infinity", "LimitNOFILE": "1048576"}
    settings |= {"KillSignal": "SIGINT", "TimeoutStopSec": str(DRAIN_SECONDS)}
    properties = (f"--property={key}={value}" for key, value in settings.items())
    return [
        "systemd-run",
        f"--unit={name}",
        f"--uid={user}",
        "--remain-after-exit",
        *properties,
        "bash",
        "start",
    ]


def show(name: str) -> list[str]:
    return [
        "systemctl",
        "show",
        "--property=SubState,MainPID,ExecMainCode,ExecMainStatus",
        f"{name}.service",
    ]


def parse_state(text: str) -> tuple[Container, str]:
    """And its process's id."""
    fields = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    pid = fields.get("MainPID", "0")
    if pid != "0":
        return Container("running", "Up"), pid
    signalled = fields.get("ExecMainCode") in (
        "2",
        "3",
    )  # a shell's way to say so is 128 and the signal
    return (
        Container("exited", f"Exited ({int(fields.get('ExecMainStatus') or 0) + 128 * signalled})"),
        pid,
    )


def logs(name: str, home: str, pid: str, tail: str) -> list[str]:
    following = ["--follow", f"--pid={pid}"] if pid != "0" else []
    return [
        "tail",
        f"--lines={'+1' if tail == 'all' else tail}",
        *following,
        f"{folder(home, name)}/log",
    ]
