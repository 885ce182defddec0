"""Parses the list of installed packages, and the output of `apt-get --simulate`."""

import re
from dataclasses import dataclass

LIST_INSTALLED = ["dpkg-query", "--show", r"--showformat=${db:Status-Status} ${Package}\n"]
# Inst NAME [OLD] (NEW ORIGIN [ARCH]), Conf NAME (NEW ...) and Remv NAME [OLD]
_ACTION = re.compile(r"^(Inst|Conf|Remv|Purg) (\S+)(?: \[([^\]\s]*)\])?(?: \((\S+))?", re.MULTILINE)
_KERNEL_IMAGE = re.compile(r"linux-image-(?:unsigned-)?(\d+\.\d+[^:]*)")


@dataclass(frozen=True)
class Change:
    name: str
    old: str  # empty for something new
    new: str  # empty for a removal

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.name} {self.old} to {self.new}"
        return f"{self.name} {self.new} (new)" if self.new else f"{self.name} {self.old} (removed)"


def parse_installed(text: str) -> frozenset[str]:
    """Return the packages that are installed, wholly or in part."""
    rows = (line.partition(" ") for line in text.splitlines())
    return frozenset(
        name for state, _, name in rows if name and state not in ("not-installed", "config-files")
    )


def parse_changes(text: str) -> list[Change]:
    """Return the changes. A package that is removed and installed again counts once."""
    changes = {
        name: Change(name, old, new)
        for action, name, old, new in _ACTION.findall(text)
        if action != "Conf"
    }
    return list(changes.values())


def parse_unfinished(text: str) -> list[str]:
    """Return the packages that an interrupted dpkg unpacked and did not configure."""
    changed = {change.name for change in parse_changes(text)}
    return [
        name
        for action, name, *_ in _ACTION.findall(text)
        if action == "Conf" and name not in changed
    ]


def kernel_in(package: str) -> str:
    """Return the release of the package's kernel, as `uname -r` gives it, if it has one."""
    match = _KERNEL_IMAGE.match(package)
    return match[1] if match else ""


def first_error(text: str) -> str:
    """Return the first error, since apt ends with a summary that names no cause."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    errors = (line for line in lines if line.startswith(("E: ", "dpkg: error")))
    return next(errors, lines[-1] if lines else "").removeprefix("E: ")[:300]
