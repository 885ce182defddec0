"""Times whole commands on the rig beside sparkrun's, and weighs the idle panel.

As root: .venv/bin/python -m tests.rig.benchmark. It exits with 1 if a goal is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.rig import benchmark_sparkrun
from tests.rig.control import Rig
from tests.support.harness import Panel

RUNS = 3
IDLE_SECONDS = 60
FULL_VALIDATION = ("validate", "lab", "--full", "--seconds", "2")
TICKS = os.sysconf("SC_CLK_TCK")


@contextmanager
def bare(size, layout):
    rig = Rig(f"benchmark-{os.getpid()}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield rig.up(size, layout), Path(folder) / "home"
    finally:
        rig("down")


@contextmanager
def cluster(size, layout):
    # A forked panel would hold less memory than a user's does.
    with (
        bare(size, layout) as (rig, home),
        Panel(home, redis=True, prefix=[*rig.prefix, "ctl"], bare=True) as panel,
    ):
        yield rig, panel


def must_pass(panel, *words):
    done = panel.run(*words)
    assert done.returncode == 0, done.stdout + done.stderr


def timed(act):
    start = time.monotonic()
    act()
    return time.monotonic() - start


def spread(times):
    return (
        f"median {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f},"
        f" {len(times)} runs)"
    )


class Timing:
    def __init__(self):
        self.times, self.logins = [], 0

    def take(self, rig, act, runs=1):
        for _ in range(runs):
            before = sum(rig.logins())
            self.times.append(timed(act))
            self.logins = max(self.logins, sum(rig.logins()) - before)
        return self

    def __truediv__(self, other):
        return statistics.median(self.times) / statistics.median(other.times)

    def __str__(self):
        return f"{spread(self.times)}, {self.logins} logins"


def bring_up(rig, panel):
    rig.enrol(panel)
    must_pass(panel, "apply", "lab", "--yes")
    must_pass(panel, "validate", "lab")


def goal(met, text):
    print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
    return met


def faster(job, ours, theirs, times):
    text = (
        f"{job}: {theirs / ours:.1f} times faster (goal {times})\n  Patchbay: {ours}\n  sparkrun:"
        f" {theirs}"
    )
    return goal(theirs / ours >= times, text)


def on_a_ring(command):
    ours, theirs = Timing(), Timing()
    for run in range(1, RUNS + 1):
        with cluster(3, "ring") as (rig, panel):
            ours.take(rig, lambda: bring_up(rig, panel))
            if run == RUNS:
                our_tests = Timing().take(rig, lambda: must_pass(panel, *FULL_VALIDATION), RUNS)
    with bare(3, "ring") as (rig, home):
        sparkrun = benchmark_sparkrun.Sparkrun(command, rig, home)
        theirs.take(rig, sparkrun.bring_up)
        their_tests = Timing().take(rig, lambda: sparkrun.setup("rdma-test", "-D", "2"))
    yield faster("Ring of three, bare to validated", ours, theirs, 5)
    yield faster("Bandwidth, ring of three, 2 s tests", our_tests, their_tests, 6)


def quick_validation(size):
    with cluster(size, "switch") as (rig, panel):
        bring_up(rig, panel)
        return Timing().take(rig, lambda: must_pass(panel, "validate", "lab"), 3 * RUNS)


def on_a_switch(command):
    four, sixteen = quick_validation(4), quick_validation(16)
    with bare(4, "switch") as (rig, home):
        sparkrun = benchmark_sparkrun.Sparkrun(command, rig, home)
        sparkrun.bring_up()
        theirs = Timing().take(rig, lambda: sparkrun.setup("check"), RUNS)
    yield faster("Quick validation, four on a switch", four, theirs, 5)
    yield goal(four.logins == 0, "and no new login")
    yield goal(
        sixteen / four <= 4, f"16 nodes take {sixteen / four:.1f} times as long (goal 4): {sixteen}"
    )


def family(pid):
    children = subprocess.run(
        ["pgrep", "-P", str(pid)], capture_output=True, text=True
    ).stdout.split()
    return [pid, *(descendant for child in children for descendant in family(child))]


def weigh(stats):
    """Resident megabytes, and processor seconds with those of ended children, from lines of
    /proc/PID/stat.
    """
    rows = [line.rpartition(")")[2].split() for line in stats]
    megabytes = sum(int(row[21]) for row in rows) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return megabytes, sum(int(ticks) for row in rows for ticks in row[11:15]) / TICKS


def at_rest(command):
    def weigh_all():
        own = weigh(Path(f"/proc/{pid}/stat").read_text() for pid in family(panel.process.pid))
        return own, [
            weigh(rig.sh(node, "cat /proc/[0-9]*/stat", check=False).splitlines())
            for node in rig.nodes
        ]

    with cluster(8, "switch") as (rig, panel):
        bring_up(rig, panel)
        (_, before), nodes_before = weigh_all()
        time.sleep(IDLE_SECONDS)
        (megabytes, after), nodes_after = weigh_all()
    share = (after - before) / IDLE_SECONDS
    busiest = (
        max(late - early for (_, early), (_, late) in zip(nodes_before, nodes_after, strict=True))
        / IDLE_SECONDS
    )
    yield goal(
        megabytes < 300 and share < 0.03,
        f"At rest with 8 nodes: {megabytes:.0f} MB, {share:.1%} of a core",
    )
    yield goal(busiest < 0.01, f"All processes of the busiest node: {busiest:.2%} of a core")


PARTS = {"ring": on_a_ring, "switch": on_a_switch, "rest": at_rest}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python", default="python3.12", help="what sparkrun is installed with: 3.12 or later"
    )
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = args.only != "rest" and benchmark_sparkrun.install(args.python, Path(folder))
        met = [
            met
            for name, part in PARTS.items()
            if args.only in (name, None)
            for met in part(command)
        ]
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
