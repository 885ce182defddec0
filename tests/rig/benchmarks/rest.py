"""Weighs the idle panel with eight nodes, and what watching costs the busiest of them."""

import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from tests.rig.benchmarks.timing import bring_up, cluster, report

IDLE_SECONDS = 60
GOALS = {"megabytes": 250, "percent_of_a_core": 3, "busiest_node_percent": 1}
# From smaps: a mapping's offset, device and inode, its resident kB, and its anonymous kB.
MAPPING = re.compile(r"(?ms)^\w+-\w+ \S+ (\S+ \S+ \d+).*?^Rss: +(\d+).*?^Anonymous: +(\d+)")
TICKS = os.sysconf("SC_CLK_TCK")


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


def distinct_megabytes(pids):
    """Resident megabytes, where a library that several of the processes map counts once."""
    private, of_files = 0, Counter()
    for pid in pids:
        mappings = MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text())
        private += sum(int(anonymous) for *_, anonymous in mappings)
        own = Counter()
        for place, resident, anonymous in mappings:
            own[place] += int(resident) - int(anonymous)
        of_files |= own
    return (private + of_files.total()) * 1024 / 1e6


def main():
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
        (summed, after), nodes_after = weigh_all()
        megabytes = distinct_megabytes(family(panel.process.pid))
    share = (after - before) / IDLE_SECONDS
    busiest = (
        max(late - early for (_, early), (_, late) in zip(nodes_before, nodes_after, strict=True))
        / IDLE_SECONDS
    )
    found = dict(
        zip(GOALS, (round(megabytes), round(100 * share, 2), round(100 * busiest, 2)), strict=True)
    )
    report(
        all(found[name] <= goal for name, goal in GOALS.items()),
        **found,
        summed_rss_megabytes=round(summed),
        goals=GOALS,
    )


if __name__ == "__main__":
    main()
