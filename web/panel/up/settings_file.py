"""Settings kept in the data folder, so that a service and the commands beside it share them."""

import os
import re
from collections.abc import Mapping

from cluster import home
from cluster.results import Problem
from cluster.text import decode

NAME = "settings.env"
MAX_BYTES = 64 * 1024
LINE = re.compile(r"(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(.*)", re.ASCII)
NOT_THE_PANELS = ("PATCHBAY_HOME", "PATCHBAY_URL", "PATCHBAY_TOKEN", "PATCHBAY_PASSPHRASE")


def is_setting(name: str) -> bool:
    return name.startswith(("PATCHBAY_", "PG")) and name not in NOT_THE_PANELS


def load() -> None:
    """The environment wins, unless it is empty there."""
    for name, value in read().items():
        os.environ[name] = os.environ.get(name) or value


def read() -> dict[str, str]:
    found = {}
    for number, line in enumerate(map(str.strip, _text().splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = LINE.fullmatch(line)
        if match and match[1].upper() in NOT_THE_PANELS:
            summary = f"{match[1].upper()} has no effect in {home.folder() / NAME}."
            raise Problem(
                "up.settings", summary, f"Delete line {number}, and set it in the environment."
            )
        if (
            not (match and is_setting(match[1].upper())) or "\0" in line
        ):  # not quoted back: it may hold a password
            summary = f"Line {number} of {home.folder() / NAME} is not one of the panel's settings."
            raise Problem("up.settings", summary, "Write it like PATCHBAY_WATCH_SECONDS=5.")
        quoted = re.fullmatch(r"""(["'])(.*)\1(?:\s+#.*)?""", match[2])
        found[match[1].upper()] = quoted[2] if quoted else re.split(r"\s+#", match[2])[0]
    return found


def add(values: Mapping[str, str]) -> list[str]:
    """Keeps what the owner wrote; a later line wins. Gives the names that were added."""
    kept = read()
    new = {
        name: value
        for name, value in sorted(values.items())
        if is_setting(name) and kept.get(name) != value
    }
    broken = [name for name, value in new.items() if not value.isprintable()]
    if broken:
        raise Problem(
            "up.settings",
            f"{broken[0]} holds a line break or a control character.",
            "Set it again.",
        )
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
        raise Problem(
            "up.settings",
            f"{path} is larger than {MAX_BYTES // 1024} KiB.",
            "Keep only settings in it.",
        )
    return decode(path.read_bytes())
