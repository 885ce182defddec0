"""What the panel says of its own faults, and of its clusters while it cannot record."""

import pytest

from cluster import disk, panel_faults
from cluster.validation.history.watched_facts import AWAY, WatchedFacts
from tasks.health import monitor
from tasks.monitoring.unrecorded_alerts import UnrecordedAlerts
from tasks.notifications import urgent
from tasks.panel import panel_alerts

GB = 10**9
LINKED, PULLED = WatchedFacts(drops={"0": 0}), WatchedFacts()


@pytest.fixture
def sent(db, monkeypatch, tmp_path):
    titles = []
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    monkeypatch.delenv(disk.WARN_SETTING)
    monkeypatch.setattr(
        urgent, "announce_without_database", lambda subject, title, *_, **__: titles.append(title)
    )
    return titles


@pytest.mark.parametrize(("total", "level"), [(8, 1), (100, 5), (1000, 20), (4000, 50)])
def test_a_larger_disk_warns_earlier(monkeypatch, total, level):
    monkeypatch.delenv(disk.WARN_SETTING)
    assert (
        disk.Room(level * GB - 1, total * GB).is_low
        and not disk.Room(level * GB, total * GB).is_low
    )


def test_a_start_neither_repeats_an_alert_nor_forgets_its_end(sent, monkeypatch):
    monkeypatch.setattr(panel_alerts, "STEADY_SECONDS", 0)
    for free in (GB, GB, 0, 0, 50 * GB, 50 * GB):
        monkeypatch.setattr(disk, "room", lambda free=free: disk.Room(free, 100 * GB))
        panel_alerts.PanelAlerts().announce()
    assert sent == [monitor.LOW, "The panel's disk is full", monitor.WELL]


def test_each_lasting_loss_is_sent_once_while_writes_fail(sent, monkeypatch):
    alerts = UnrecordedAlerts()

    def see(a, b, dead=(), rounds=3):
        for _ in range(rounds):
            alerts.announce({"a": a, "b": b, "long gone": AWAY}, dead)

    see(LINKED, LINKED)
    see(LINKED, AWAY)  # the ordinary alerts have this one
    monkeypatch.setattr(monitor, "_found", panel_faults.postgres_disk_full())
    see(PULLED, LINKED, rounds=1)
    see(LINKED, LINKED)
    assert sent == []
    see(PULLED, LINKED)
    see(PULLED, LINKED, ["duo"])
    see(PULLED, AWAY, ["duo"])
    assert sent == ["Port 0 of a has lost its link", "duo has stopped", "b does not answer"]
