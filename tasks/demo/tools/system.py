"""Simulates `date`, `df`, `id`, `usermod`, `update-grub` and `journalctl`."""

import re
import time

from tasks.demo.arguments import option
from tasks.demo.process import Exit, Process, Unsupported

FREE_KB = 3_500_000_000


def date(process: Process, args: list[str]) -> None:
    if args != ["+%s.%N"]:
        raise Unsupported
    process.print(f"{time.time() + process.unit.faults.clock_ahead:.9f}")


def df(process: Process, args: list[str]) -> None:
    if option(args, "--output") != "fstype,avail,file":
        raise Unsupported
    paths = [arg for arg in args if not arg.startswith("-")]
    present = [path for path in paths if process.unit.disk.find(path)]
    process.print("Type      Avail File", *(f"ext4 {FREE_KB} {path}" for path in present))
    missing = [path for path in paths if path not in present]
    if missing:
        raise Exit("\n".join(f"df: {path}: No such file or directory" for path in missing))


def identity(process: Process, args: list[str]) -> None:
    spec = process.unit.spec
    if args != ["-nG", spec.user]:
        raise Unsupported
    process.print(
        " ".join([spec.user, *["sudo"] * (spec.sudo != "none"), *["docker"] * spec.in_docker_group])
    )


def usermod(process: Process, args: list[str]) -> None:
    if args != ["-aG", "docker", process.unit.spec.user]:
        raise Unsupported
    process.need_root("usermod: Permission denied.")
    process.unit.spec.in_docker_group = True
    process.unit.save()


def update_grub(process: Process, args: list[str]) -> None:
    process.need_root("grub-mkconfig: You must run this as root")
    process.unit.software.update_grub(process.unit.disk)
    process.unit.save()


def journalctl(process: Process, args: list[str]) -> None:
    if "-k" not in args:
        raise Unsupported
    process.need_root("No journal files were opened due to insufficient permissions.")
    log = process.unit.last_log if option(args, "-b") == "-1" else process.kernel.log
    if not log:
        raise Exit("No journal boot entry found from the specified boot offset (-1).")
    entries = [(seconds, text) for seconds, text in log if re.search(option(args, "--grep"), text)]
    if not entries:
        raise Exit
    for seconds, text in entries:
        stamp = f"[{seconds:12.6f}] {process.unit.spec.hostname} kernel: "
        process.print(text if option(args, "-o") == "cat" else stamp + text)
