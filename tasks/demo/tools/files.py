"""Simulates the tools that work on files, such as `rm`, `find`, `grep` and `tail`."""

import re
from itertools import takewhile

from tasks.demo.arguments import option
from tasks.demo.process import Exit, Process, unsupported
from tasks.demo.state import keys
from tasks.demo.state.disk import ROOT


def rm(process: Process, args: list[str]) -> None:
    flags = "".join(arg for arg in args if arg.startswith("-"))
    for path in (arg for arg in args if not arg.startswith("-")):
        if "f" not in flags and path not in process.unit.disk.entries:
            raise Exit(f"rm: cannot remove '{path}': No such file or directory")
        if path == "/":
            raise Exit("rm: it is dangerous to operate recursively on '/'")
        try:
            process.unit.disk.remove(path, process.host.user, recursive="r" in flags)
        except OSError as error:
            raise Exit(f"rm: cannot remove '{path}': {error.strerror}") from None
        process.unit.save()


def mkdir(process: Process, args: list[str]) -> None:
    if args[:1] != ["-p"]:
        raise unsupported("mkdir", args)
    for path in args[1:]:
        try:
            process.host.make_folder(path)
        except OSError as error:
            raise Exit(f"mkdir: cannot create directory '{path}': {error.strerror}") from None


def chown(process: Process, args: list[str]) -> None:
    """Change the owner. A unit has two users, so what does not go to root goes to the other."""
    words = [arg for arg in args if not arg.startswith("-")]
    if len(words) != 2:
        raise unsupported("chown", args)
    disk = process.unit.disk
    top = disk.resolve(words[1])
    if top not in disk.entries:
        raise Exit(f"chown: cannot access '{words[1]}': No such file or directory")
    process.need_root(f"chown: changing ownership of '{words[1]}': Operation not permitted")
    for path, entry in disk.entries.items():
        if path == top or ("-R" in args and path.startswith(f"{top}/")):
            entry.owner = (
                ROOT if words[0].partition(":")[0] in ("0", ROOT) else process.unit.spec.user
            )
    process.unit.save()


def ssh_keygen(process: Process, args: list[str]) -> None:
    path = option(args, "-f")
    if option(args, "-t") != "ed25519" or not path:
        raise unsupported("ssh-keygen", args)
    if process.host.glob(path):
        raise Exit(f"{path} already exists.")
    private, public = keys.new_pair()
    try:
        process.host.write(path, private, 0o600)
        process.host.write(f"{path}.pub", f"{public} {option(args, '-C')}\n", 0o644)
    except OSError as error:
        raise Exit(f'Saving key "{path}" failed: {error.strerror}') from None


def stat(process: Process, args: list[str]) -> None:
    if option(args, "-c") != "%a":
        raise unsupported("stat", args)
    entry = process.unit.disk.find(args[-1], process.host.user)
    if not entry:
        raise Exit(f"stat: cannot statx '{args[-1]}': No such file or directory")
    process.print(f"{entry.mode:o}")


def find(process: Process, args: list[str]) -> None:
    """Print the first thing that root owns."""
    if option(args, "-uid") != "0" or "-quit" not in args:
        raise unsupported("find", args)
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
        raise unsupported("grep", args)
    pattern = (
        args[1]
        .replace("[:space:]", r"\s")
        .replace("[:blank:]", r" \t")
        .replace("[:alnum:]", "a-zA-Z0-9")
    )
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
        raise unsupported("tail", args)

    def print_new_lines() -> bool:
        nonlocal shown
        lines = (process.host.read(args[-1]) or "").splitlines()
        first = int(count) - 1 if count[0] == "+" else -int(count)
        process.print(*lines[first:][shown:])
        shown = len(lines)
        return not any(unit["MainPID"] == pid for unit in process.kernel.kept_units.values())

    process.wait_until(print_new_lines)
