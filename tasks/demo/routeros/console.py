"""Runs the part of RouterOS's scripting that settings need: add, set, remove, find, on-error."""

import re
from contextlib import suppress

from tasks.demo.state.switch import SwitchState
from tasks.demo.state.switch_menus import Refusal

_STRING = r'"(?:[^"\\$]|\\[0-9A-F]{2}|\\["\\$])*"'  # a bare $ would name a variable
_PAIR = re.compile(rf" (?:!([a-z0-9-]+)|([a-z0-9-]+)=({_STRING}|[\w.,-]+))", re.ASCII)
_PAIRS = rf"(?: (?:![a-z0-9-]+|[a-z0-9-]+=(?:{_STRING}|[\w.,-]+)))*"
_COMMAND = re.compile(
    rf"/([a-z /-]+?)[ /](add|set|remove|save)(?: \[find({_PAIRS})\])?({_PAIRS})", re.ASCII
)
_GUARDED = re.compile(r":do \{ (.*) \} on-error=\{\}")


def run(device: SwitchState, script: str) -> None:
    """Run a script, up to the first command that fails."""
    for line in map(str.strip, script.splitlines()):
        guarded = _GUARDED.fullmatch(line)
        if guarded:
            parts = _parse(guarded[1])
            with suppress(Refusal):
                _execute(device, parts)
        elif line and not line.startswith("#"):
            _execute(device, _parse(line))


def _parse(line: str) -> re.Match[str]:
    parts = _COMMAND.fullmatch(line)
    if not parts:
        raise Refusal(f"syntax error: {line}")
    return parts


def _execute(device: SwitchState, parts: re.Match[str]) -> None:
    path = parts[1].replace(" ", "/")
    verb = parts[2]
    where = _values(parts[3] or "")
    values = _values(parts[4])
    if (path, verb) == ("system/backup", "save"):
        device.back_up(values.get("name") or device.name)
    elif verb == "add":
        device.add(path, values)
    else:
        for row in [row for row in device.rows(path) if where.items() <= row.items()]:
            if verb == "set":
                device.set(path, row, values)
            else:
                device.remove(path, row)


def _values(text: str) -> dict[str, str | None]:
    return {
        unset or key: None if unset else _unquoted(value)
        for unset, key, value in _PAIR.findall(text)
    }


def _unquoted(value: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if len(escape[1]) == 2 else escape[1]

    if value[0] != '"':
        return value
    return re.sub(rb"\\([0-9A-F]{2}|.)", byte, value[1:-1].encode()).decode()
