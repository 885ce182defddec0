"""What the rig's benchmarks share: a cluster with a panel, timing, and the report."""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.rig.control import Rig
from tests.support.harness import Panel


@contextmanager
def bare(size, layout, name="benchmark"):
    """Yields a new rig, and an empty folder."""
    rig = Rig(f"{name}-{os.getpid()}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield rig.up(size, layout), Path(folder)
    finally:
        rig("down")


def panel_on(rig, folder, env=None):
    # A forked panel would start its commands sooner, and hold less memory, than a user's does.
    return Panel(folder / "home", redis=True, prefix=[*rig.prefix, "ctl"], bare=True, env=env)


@contextmanager
def cluster(size, layout):
    with bare(size, layout) as (rig, folder), panel_on(rig, folder) as panel:
        yield rig, panel


def must_pass(panel, *words):
    done = panel.run(*words)
    assert done.returncode == 0, done.stdout + done.stderr


def bring_up(rig, panel):
    rig.enrol(panel)
    must_pass(panel, "apply", "lab", "--yes")
    must_pass(panel, "validate", "lab")


def spread(values):
    middle, low, high = statistics.median(values), min(values), max(values)
    return {"median": round(middle, 2), "lowest": round(low, 2), "highest": round(high, 2)}


class Timing:
    """The seconds of several runs, and the most SSH logins that one took."""

    def __init__(self):
        self.times, self.logins = [], 0

    def take(self, rig, act, runs=1):
        for _ in range(runs):
            before, start = sum(rig.logins()), time.monotonic()
            act()
            self.times.append(time.monotonic() - start)
            self.logins = max(self.logins, sum(rig.logins()) - before)
        return self

    @property
    def median(self):
        return statistics.median(self.times)

    def to_json(self):
        return spread(self.times) | {"runs": len(self.times), "logins": self.logins}


def show(**figures):
    """Prints the figures, as one object with --json."""
    figures["load_average"] = round(os.getloadavg()[0], 1)
    if "--json" in sys.argv:
        print(json.dumps(figures))
    else:
        for name, value in figures.items():
            parts = value.items() if isinstance(value, dict) else ()
            text = ", ".join(f"{key} {part}" for key, part in parts) or value
            print(f"{name.replace('_', ' ')}: {text}")


def report(met, **figures):
    """Shows the figures, and exits with 1 if a goal was missed."""
    show(**figures, met=met)
    sys.exit(not met)


def report_ratio(ratio, goal, holds=True, **figures):
    """Reports a ratio that is above 1 if Patchbay is ahead. `holds` is for any further goals."""
    report(ratio >= goal and holds, ratio=round(ratio, 2), goal=goal, **figures)
