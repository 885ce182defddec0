"""The systemd commands for a rank without a container, and for a rank's helper services.

Such a rank is a transient unit, with its settings and its log in a folder of its own.
"""

import re
import shlex
from collections.abc import Iterable, Mapping

from cluster.serving.runtime.docker import Container

PATTERN = "/run/systemd/transient/patchbay-*-rank*.service"
DRAIN_SECONDS = 240  # what DGPP's own launcher allows


def folder(home: str, name: str) -> str:
    return f"{home}/.local/state/patchbay/{name}"


def name_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def script(argv: list[str], env: Mapping[str, str]) -> str:
    """Return the rank's start script.

    In a file, secrets stay private and systemd expands no `$` or `%`.
    """
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    return f'{exports}PATH="$PATH:$HOME/.local/bin"\nexec {shlex.join(argv)}\n'


def start(name: str, user: str, home: str) -> list[str]:
    properties = (
        f"WorkingDirectory={folder(home, name)}",
        f"StandardOutput=append:{folder(home, name)}/log",
        "StandardError=inherit",
        "LimitMEMLOCK=infinity",
        "LimitNOFILE=1048576",
        "KillSignal=SIGINT",
        f"TimeoutStopSec={DRAIN_SECONDS}",
    )
    options = [f"--unit={name}", f"--uid={user}", "--remain-after-exit", *_options(properties)]
    return ["systemd-run", *options, "bash", "start"]


def run_service(unit: str, properties: Iterable[str], argv: Iterable[str]) -> list[str]:
    """Return the command that starts a helper service, which is forgotten when it ends."""
    return ["systemd-run", "--quiet", "--collect", f"--unit={unit}", *_options(properties), *argv]


def _options(properties: Iterable[str]) -> list[str]:
    return [f"--property={setting}" for setting in properties]


def show(name: str) -> list[str]:
    return [
        "systemctl",
        "show",
        "--property=SubState,MainPID,ExecMainCode,ExecMainStatus",
        f"{name}.service",
    ]


def parse_state(text: str) -> tuple[Container, str]:
    """Return a unit's state and its process's id, from the output of `show`."""
    fields = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    pid = fields.get("MainPID", "0")
    if pid != "0":
        return Container("running", "Up"), pid
    code = int(fields.get("ExecMainStatus") or 0)
    if fields.get("ExecMainCode") in ("2", "3"):  # by a signal, to which a shell would add 128
        code += 128
    return Container("exited", f"Exited ({code})"), pid


def logs(name: str, home: str, pid: str, tail: str) -> list[str]:
    following = ["--follow", f"--pid={pid}"] if pid != "0" else []
    lines = "+1" if tail == "all" else tail
    return ["tail", f"--lines={lines}", *following, f"{folder(home, name)}/log"]
