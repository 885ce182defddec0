"""Runs the panel as a systemd service: the user's own, or the system's for root."""

import getpass
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cluster import home
from cluster.results import Problem, Result
from web.core import panel_state
from web.panel.up import settings_file

NAME = "patchbay.service"
MARK = (
    "# Written by `patchbay service install`, which replaces it. Make changes with `systemctl"
    " edit`."
)
UNIT = """\
{mark}
[Unit]
Description=Patchbay, the control panel for GB10 clusters
After=network-online.target
StartLimitIntervalSec=0

[Service]
Environment={home} {path}
ExecStart={command}
Restart=always
RestartSec=3
UMask=0077

[Install]
WantedBy={target}
"""


def unit(flags: list[str]) -> str:
    argv = (sys.executable, str(panel_state.MANAGE), "up", *flags)
    return UNIT.format(
        mark=MARK,
        home=_quoted(f"PATCHBAY_HOME={home.folder()}"),
        # With this PATH, Redis and git were found.
        path=_quoted(f"PATH={os.environ.get('PATH', os.defpath)}"),
        command=" ".join(_quoted(word).replace("$", "$$") for word in argv),
        target="multi-user.target" if _is_system() else "default.target",
    )


def install(flags: list[str]) -> list[Result]:
    path = _own_unit_file()
    panel_state.make_home_private()
    if panel_state.is_running() and _systemctl("is-active", NAME, check=False).returncode:
        fix = "Stop it with Ctrl-C, then install the service."
        raise Problem("service.running", f"A panel is already running from {home.folder()}.", fix)
    # Without a systemd to talk to, this fails before anything is written.
    _systemctl("show-environment")
    text = unit(flags)
    added = settings_file.add(os.environ)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o644)
    _systemctl("daemon-reload")
    _systemctl("enable", NAME)
    _systemctl("restart", NAME)
    results = []
    if added:
        summary = f"{', '.join(added)} went into {home.folder() / settings_file.NAME}."
        results.append(Result("service.settings", "info", (), summary))
    if (
        not _is_system()
        and subprocess.run(["loginctl", "enable-linger"], capture_output=True).returncode
    ):
        summary = "The service runs only while you are logged in."
        fix = f"Run: sudo loginctl enable-linger {getpass.getuser()}"
        results.append(Result("service.boot", "warn", (), summary, fix))
    return results


def remove() -> bool:
    path = _own_unit_file()
    if not path.exists():
        return False
    _systemctl("disable", "--now", NAME)
    path.unlink()
    _systemctl("daemon-reload")
    return True


def has_crashed() -> bool:
    substate = _systemctl("show", "--value", "--property=SubState", NAME).stdout.strip()
    return substate not in ("running", "start")


def journal_command() -> str:
    return f"journalctl {'--unit' if _is_system() else '--user-unit'} {NAME}"


def _is_system() -> bool:
    return os.geteuid() == 0


def _own_unit_file() -> Path:
    """Return the unit file's path. Raise if Patchbay cannot, or should not, write it."""
    if not shutil.which("systemctl"):
        fix = "Have this machine's own supervisor run `patchbay up`."
        raise Problem("service.systemd", "This machine has no systemd.", fix)
    under_sudo = _is_system() and os.environ.get("SUDO_USER", "root") != "root"
    if under_sudo and not os.environ.get("PATCHBAY_HOME"):
        summary = "Under sudo, the service would use root's data folder and SSH keys, not yours."
        fix = "Run it without sudo. For a service of root's, set PATCHBAY_HOME."
        raise Problem("service.sudo", summary, fix)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    path = Path("/etc/systemd/system", NAME) if _is_system() else config / "systemd/user" / NAME
    if path.exists() and not path.read_text().startswith(MARK):
        raise Problem("service.unit", f"{path} was not written by Patchbay.", "Move it away first.")
    return path


def _systemctl(*words: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
    argv = ["systemctl", *([] if _is_system() else ["--user"]), *words]
    done = subprocess.run(argv, capture_output=True, text=True)
    if check and done.returncode:
        fix = "Run this in a login of your own, such as over SSH, on a machine that systemd runs."
        raise Problem("service.systemd", f"`{' '.join(argv)}` failed: {done.stderr.strip()}", fix)
    return done


def _quoted(word: str) -> str:
    if not word.isprintable():
        summary = f"{word!r} holds a line break or a control character."
        raise Problem("service.unit", summary, "Use another path.")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
