"""The agent's operations on other programs' processes: list some, and end one.

A process is named by its id and its start time together, since Linux reuses ids.
"""

import queue
import re
import signal
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from .basics import Call, by_name
from .host import Host

MAX_FOUND = 64
MAX_PARENTS = 8
KILL_SECONDS = 30  # the GPU driver frees the memory before the process is gone


class Stat(NamedTuple):
    parent: int
    started: int  # in clock ticks since the boot


def _stat(host: Host, pid: int) -> Stat | None:
    """Return None for a process that has ended, even if nobody has collected it yet."""
    fields = (host.read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    if len(fields) < 20 or fields[0] in ("Z", "X"):
        return None
    return Stat(int(fields[1]), int(fields[19]))


def _pids(host: Host) -> list[int]:
    return [int(path.rpartition("/")[2]) for path in host.glob("/proc/[0-9]*")]


def _words(host: Host, pid: int, file: str) -> list[str]:
    text = (host.read(f"/proc/{pid}/{file}") or "").rstrip("\0")
    return text.split("\0") if text else []


def find(call: Call, wanted: str, unwanted: str, timeout: float) -> list[dict[str, object]]:
    """Describe the processes whose command line matches `wanted`.

    One is left out if its cgroup or its mounts match `unwanted`.
    """
    host = call.host
    answer: queue.SimpleQueue[list[dict[str, object]] | Exception] = queue.SimpleQueue()

    def is_wanted(pid: int) -> bool:
        if not re.search(wanted, " ".join(_words(host, pid, "cmdline"))):
            return False
        places = (host.read(f"/proc/{pid}/{file}") or "" for file in ("cgroup", "mountinfo"))
        return not any(re.search(unwanted, place) for place in places)

    def search() -> None:
        try:
            rows = (_describe(host, pid) for pid in [*filter(is_wanted, _pids(host))][:MAX_FOUND])
            answer.put([row for row in rows if row])
        except Exception as error:
            answer.put(error)

    # A command line cannot be read while its process is stuck in a driver.
    threading.Thread(target=search, daemon=True).start()
    try:
        found = answer.get(timeout=timeout)
    except queue.Empty:
        raise TimeoutError(f"its processes could not be listed in {timeout:g} s") from None
    if isinstance(found, Exception):
        raise found
    return found


def _describe(host: Host, pid: int) -> dict[str, object] | None:
    """Return what Linux shows of a process. Only its user and root see its variables and files."""
    folder = f"/proc/{pid}"
    stat = _stat(host, pid)
    uid = re.search(r"^Uid:\s+\d+\s+(\d+)", host.read(f"{folder}/status") or "", re.MULTILINE)
    if not (stat and uid):
        return None
    tables = "".join(host.read(f"{folder}/net/{table}") or "" for table in ("tcp", "tcp6"))
    files = " ".join(map(host.resolve, host.glob(f"{folder}/fd/*")))
    is_readable = host.read(f"{folder}/environ") is not None
    return {
        "pid": pid,
        "started": stat.started,
        "uid": int(uid[1]),
        "argv": _words(host, pid, "cmdline"),
        "cgroup": host.read(f"{folder}/cgroup") or "",
        "parents": _parents(host, stat.parent),
        "listeners": [line for line in tables.splitlines() if line.split()[3:4] == ["0A"]],
        "shares_network": _interfaces(host, folder) == _interfaces(host, "/proc/self"),
        "environ": _words(host, pid, "environ") if is_readable else None,
        "folder": host.resolve(f"{folder}/cwd") if is_readable else "",
        "sockets": re.findall(r"socket:\[(\d+)\]", files) if files else None,
    }


def _parents(host: Host, pid: int) -> list[tuple[int, list[str]]]:
    parents: list[tuple[int, list[str]]] = []
    while pid > 1 and len(parents) < MAX_PARENTS and (stat := _stat(host, pid)):
        parents.append((pid, _words(host, pid, "cmdline")[:8]))
        pid = stat.parent
    return parents


def _interfaces(host: Host, folder: str) -> set[str]:
    return set(re.findall(r"^\s*(\S+?):", host.read(f"{folder}/net/dev") or "", re.MULTILINE))


def runs(call: Call, pid: int, started: int) -> bool:
    stat = _stat(call.host, pid)
    return bool(stat and stat.started == started)


def end(call: Call, pid: int, started: int, patience: float) -> bool:
    """Ask a process to end, and then kill what is left of it and its children.

    Return whether all have gone.
    """
    host = call.host
    if not runs(call, pid, started):
        return True
    stats = {other: stat for other in _pids(host) if (stat := _stat(host, other))}
    family = {pid: started}
    while children := {p: s.started for p, s in stats.items() if s.parent in family}.items() - (
        family.items()
    ):
        family.update(children)

    def end_by(number: int, members: dict[int, int], seconds: float) -> bool:
        for member in members.items():
            if runs(call, *member):
                with suppress(ProcessLookupError):
                    host.signal(member[0], number)
        deadline = time.monotonic() + seconds
        while any(runs(call, *member) for member in members.items()):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    end_by(signal.SIGTERM, {pid: started}, patience)
    return end_by(signal.SIGKILL, family, KILL_SECONDS)


OPERATIONS = by_name("processes.", find, runs, end)
