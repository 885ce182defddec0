"""Services that have a unit file, and run their commands once."""

import re
import shlex
from typing import TYPE_CHECKING

from tasks.demo.process import Exit

if TYPE_CHECKING:
    from tasks.demo.host import SimulatedHost

UNITS = "/etc/systemd/system"
WANTED = f"{UNITS}/multi-user.target.wants"


def text_of(host: "SimulatedHost", name: str) -> str | None:
    return host.read(f"{UNITS}/{name}.service")


def start(host: "SimulatedHost", name: str) -> None:
    text = text_of(host, name) or ""
    if name not in host.kernel.oneshots:
        if not _run_lines(host, text, "ExecStart"):
            raise Exit(
                f"Job for {name}.service failed because the control process exited with error code."
            )
        if "RemainAfterExit=yes" in text:
            host.kernel.oneshots[name] = text


def stop(host: "SimulatedHost", name: str) -> None:
    _run_lines(host, host.kernel.oneshots.pop(name, ""), "ExecStop")


def _run_lines(host: "SimulatedHost", text: str, key: str) -> bool:
    """Up to the first that fails, unless a dash lets it."""
    lines = re.findall(rf"^{key}=(-?)(.*)$", text, re.MULTILINE)
    return all(host.run(shlex.split(command)).code == 0 or lenient for lenient, command in lines)
