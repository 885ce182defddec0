"""A cluster of simulated nodes on a real panel, for the tests of validation."""

from contextlib import contextmanager

from tasks.demo.lab import Lab
from tests.support.harness import Panel


@contextmanager
def lab_and_panel(folder):
    """Yield an empty lab, and a panel that starts no validation by itself."""
    with (
        Lab(folder / "lab", pace=0.2) as lab,
        Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 3600}) as panel,
    ):
        yield lab, panel


def bring_up(lab, panel):
    """Add the lab's nodes as the cluster `c`, find their cables and apply a network plan."""
    hosts = [unit.login for unit in lab.units.values()]
    options = ("--password-stdin", "--accept-host-keys")
    assert panel.cli("add", "c", *hosts, *options, stdin="spark-demo\n")[0] == 0
    assert panel.cli("discover", "c")[0] == 0
    assert panel.cli("apply", "c", "--yes")[0] == 0


def causes(report):
    """Return the check and the joined node names of each problem that no other causes."""
    return [
        (result["check"], "".join(result["nodes"]))
        for result in report["results"]
        if result["status"] in ("fail", "warn", "unknown") and not result["caused_by"]
    ]
