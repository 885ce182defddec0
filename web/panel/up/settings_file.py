"""Reads and writes `settings.env`, through which a service and other commands share settings.

A value stands between its quotes as it is, with no escapes. So python-dotenv cannot read the file:
it would change a password that holds a backslash or a quote.
"""

import os
import re
from collections.abc import Mapping

from cluster import home
from cluster.results import Problem
from cluster.text import decode

NAME = "settings.env"
MAX_BYTES = 64 * 1024
LINE = re.compile(r"(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(.*)", re.ASCII)
QUOTED = re.compile(r"""(["'])(.*)\1(?:\s+#.*)?""")
ENVIRONMENT_ONLY = ("PATCHBAY_HOME", "PATCHBAY_URL", "PATCHBAY_TOKEN", "PATCHBAY_PASSPHRASE")


def is_setting(name: str) -> bool:
    return name.startswith(("PATCHBAY_", "PG")) and name not in ENVIRONMENT_ONLY


def load() -> None:
    """Put the settings into the environment. A variable that is set, and not empty, wins."""
    for name, value in read().items():
        os.environ[name] = os.environ.get(name) or value


def read() -> dict[str, str]:
    path = home.folder() / NAME
    values = {}
    for number, line in enumerate(map(str.strip, _text().splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = LINE.fullmatch(line)
        name = match[1].upper() if match else ""
        if name in ENVIRONMENT_ONLY:
            fix = f"Delete line {number}, and set it in the environment."
            raise Problem("up.settings", f"{name} has no effect in {path}.", fix)
        if not match or not is_setting(name) or "\0" in line:
            # The line is not quoted, since it may hold a password.
            summary = f"Line {number} of {path} is not one of the panel's settings."
            raise Problem("up.settings", summary, "Write it like PATCHBAY_WATCH_SECONDS=5.")
        quoted = QUOTED.fullmatch(match[2])
        values[name] = quoted[2] if quoted else re.split(r"\s+#", match[2])[0]
    return values


def add(values: Mapping[str, str]) -> list[str]:
    """Append the settings that differ, and return their names. A later line wins."""
    kept = read()
    new = {
        name: value
        for name, value in sorted(values.items())
        if is_setting(name) and kept.get(name) != value
    }
    for name, value in new.items():
        if not value.isprintable():
            summary = f"{name} holds a line break or a control character."
            raise Problem("up.settings", summary, "Set it again.")
    if new:
        lines = [*_text().splitlines(), *(f'{name}="{value}"' for name, value in new.items())]
        (home.folder() / NAME).write_text("\n".join(lines) + "\n", encoding="utf-8")
        (home.folder() / NAME).chmod(0o600)
    return list(new)


def _text() -> str:
    path = home.folder() / NAME
    if not path.exists():
        return ""
    if path.stat().st_size > MAX_BYTES:
        summary = f"{path} is larger than {MAX_BYTES // 1024} KiB."
        raise Problem("up.settings", summary, "Keep only settings in it.")
    return decode(path.read_bytes())
