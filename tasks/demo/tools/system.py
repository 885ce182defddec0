"""Simulates `date`, `df`, `sync`, `openssl`, `id`, `usermod`, `update-grub` and `journalctl`."""

import re
import time

from tasks.demo.arguments import option
from tasks.demo.process import Exit, Process, Unsupported

DISK_KB = 3_900_000_000


def date(process: Process, args: list[str]) -> None:
    if args != ["+%s.%N"]:
        raise Unsupported
    process.print(f"{time.time() + process.unit.faults.clock_ahead:.9f}")


def df(process: Process, args: list[str]) -> None:
    free = process.unit.faults.disk_free_kb
    paths = [arg for arg in args if not arg.startswith("-")]
    present = [path for path in paths if process.unit.disk.find(path)]
    match option(args, "--output"):
        case "fstype,avail,file":
            process.print("Type      Avail File", *(f"ext4 {free} {path}" for path in present))
        case "size,avail":
            process.print(" 1K-blocks      Avail", *(f"{DISK_KB} {free:>10}" for _ in present))
        case _:
            raise Unsupported
    missing = [path for path in paths if path not in present]
    if missing:
        raise Exit("\n".join(f"df: {path}: No such file or directory" for path in missing))


def sync(process: Process, args: list[str]) -> None:
    process.unit.save()


def openssl(process: Process, args: list[str]) -> None:
    """Load every processor, as `openssl speed` does."""
    if args[:1] != ["speed"]:
        raise Unsupported
    process.kernel.busy_programs += 1
    try:
        # A plug is read in real seconds, whatever the lab's pace, and a busy panel reads it late.
        process.sleep(max(4, int(option(args, "-seconds")) * process.unit.lab.pace))
    finally:
        process.kernel.busy_programs -= 1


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
