"""Simulates the tools that work on files, such as `rm`, `find`, `grep` and `tail`."""

import re
from itertools import takewhile

from cluster import panel_keys
from tasks.demo.arguments import option
from tasks.demo.process import Exit, Process, Unsupported
from tasks.demo.state.disk import ROOT


def rm(process: Process, args: list[str]) -> None:
    flags, *paths = args
    if flags not in ("-f", "-rf"):
        raise Unsupported
    for path in paths:
        process.unit.disk.remove(path, process.host.user, recursive=flags == "-rf")
    process.unit.save()


def mkdir(process: Process, args: list[str]) -> None:
    if args[:1] != ["-p"]:
        raise Unsupported
    for path in args[1:]:
        process.host.make_folder(path)


def chown(process: Process, args: list[str]) -> None:
    """Change the owner. A unit has two users, so what does not go to root goes to the other."""
    words = [arg for arg in args if not arg.startswith("-")]
    if len(words) != 2:
        raise Unsupported
    disk = process.unit.disk
    top = disk.resolve(words[1])
    if top not in disk.entries:
        raise Exit(f"chown: cannot access '{words[1]}': No such file or directory")
    process.need_root(f"chown: changing ownership of '{words[1]}': Operation not permitted")
    owner = ROOT if words[0].partition(":")[0] in ("0", ROOT) else process.unit.spec.user
    for path, entry in disk.entries.items():
        if path == top or ("-R" in args and path.startswith(f"{top}/")):
            entry.owner = owner
    process.unit.save()


def ssh_keygen(process: Process, args: list[str]) -> None:
    path = option(args, "-f")
    if option(args, "-t") != "ed25519" or not path:
        raise Unsupported
    if process.host.glob(path):
        raise Exit(f"{path} already exists.")
    key = panel_keys.Key(panel_keys.generate())
    process.host.write(path, key.private, 0o600)
    process.host.write(f"{path}.pub", f"{key.public} {option(args, '-C')}\n", 0o644)


def stat(process: Process, args: list[str]) -> None:
    if option(args, "-c") != "%a":
        raise Unsupported
    entry = process.unit.disk.find(args[-1], process.host.user)
    if not entry:
        raise Exit(f"stat: cannot statx '{args[-1]}': No such file or directory")
    process.print(f"{entry.mode:o}")


def find(process: Process, args: list[str]) -> None:
    """Print the first thing that root owns."""
    if option(args, "-uid") != "0" or "-quit" not in args:
        raise Unsupported
    disk = process.unit.disk
    tops = tuple(
        f"{disk.resolve(top)}/"
        for top in takewhile(lambda arg: arg[0] != "-", args[args[0] == "-H" :])
    )
    owned = [
        path
        for path, entry in disk.entries.items()
        if entry.owner == ROOT and f"{path}/".startswith(tops)
    ]
    process.print(*owned[:1])


def grep(process: Process, args: list[str]) -> None:
    if args[:1] != ["-aHnoE"]:
        raise Unsupported
    pattern = args[1].replace("[:blank:]", r" \t")
    for path in args[2:]:
        for number, line in enumerate((process.host.read(path) or "").splitlines(), 1):
            process.print(*(f"{path}:{number}:{match[0]}" for match in re.finditer(pattern, line)))
    if not process.lines:
        raise Exit


def tail(process: Process, args: list[str]) -> None:
    count = option(args, "--lines")
    pid = option(args, "--pid")
    shown = 0
    if not count:
        raise Unsupported

    def print_new_lines() -> bool:
        nonlocal shown
        lines = (process.host.read(args[-1]) or "").splitlines()
        first = int(count) - 1 if count[0] == "+" else -int(count)
        process.print(*lines[first:][shown:])
        shown = len(lines)
        return not any(unit["MainPID"] == pid for unit in process.kernel.kept_units.values())

    process.wait_until(print_new_lines)
