"""A request to a node, and its unparsed answer.

The answer is plain JSON, so a stored validation can be judged again.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

NOT_INSTALLED = 127


class Output(NamedTuple):
    """How a command ended. The code is 127 for a missing tool, and 124 for a timeout."""

    code: int
    out: str = ""
    err: str = ""

    @property
    def ok(self) -> bool:
        return self.code == 0


@dataclass(frozen=True)
class Request:
    """What to ask a node for. Paths may hold wildcards, and `~` is the login user's home."""

    files: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    commands: dict[str, list[str]] = field(default_factory=dict)

    def __or__(self, other: "Request") -> "Request":
        return Request(
            tuple(dict.fromkeys(self.files + other.files)),
            tuple(dict.fromkeys(self.links + other.links)),
            self.commands | other.commands,
        )


@dataclass(frozen=True)
class Raw:
    files: dict[str, str] = field(default_factory=dict)  # those that exist and could be read
    links: dict[str, str] = field(default_factory=dict)  # path to where it really leads
    commands: dict[str, Output] = field(default_factory=dict)
    login: dict[str, str] = field(default_factory=dict)  # user, uid, gid, home, ssh_connection
    root_refused: str = ""  # why what needs root is missing

    def __or__(self, other: "Raw") -> "Raw":
        return Raw(
            self.files | other.files,
            self.links | other.links,
            self.commands | other.commands,
            self.login or other.login,
            self.root_refused or other.root_refused,
        )

    def text(self, path: str) -> str:
        return self.files.get(path, "").strip()

    def number(self, path: str) -> int | None:
        """Return the file's number, or None if it holds none that a kernel could have written."""
        text = self.text(path)
        return int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else None

    def stdout(self, command: str) -> str | None:
        """Return the command's output, or None unless it ran and succeeded."""
        output = self.commands.get(command)
        return output.out if output and output.ok else None

    def to_json(self) -> dict[str, Any]:
        commands = {name: list(output) for name, output in self.commands.items()}
        return vars(self) | {"commands": commands}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Raw":
        commands = {name: Output(*output) for name, output in data.get("commands", {}).items()}
        return replace(cls(**data), commands=commands)
