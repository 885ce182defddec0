"""Each change of state is announced once, within a minute.

The watcher's rounds are made by hand, on a set clock.
"""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.monitoring import Delivery, Destination, WatcherState
from cluster.models.nodes import Cluster
from cluster.network.wiring import Cable, End, Wiring
from cluster.results import Problem, Result
from cluster.validation.history.watched_facts import AWAY, WatchedFacts
from tasks import intervals
from tasks.monitoring.alerts import Alerts
from tasks.monitoring.node_poller import Poll
from tasks.monitoring.revalidation import Revalidation

NAMES = ("a", "b", "c")
CABLES = tuple(Cable(End(near, 0), End(far, 1)) for near, far in ("ab", "bc", "ca"))
FIRST = CABLES[0]
FAULT, HEALTHY, BACK = (
    "lab has a fault",
    "lab is healthy again",
    "lab is back, but not validated yet",
)
MINUTE = 50  # seconds; the rest is for the look before a round, and the delivery after it


class Ring:
    """Three nodes in a ring, the watcher's round of them, and a worker that ends validations as
    told.
    """

    def __init__(self, monkeypatch):
        self.now = timezone.now()
        monkeypatch.setattr(timezone, "now", lambda: self.now)
        self.cluster = Cluster.objects.create(name="lab")
        for number, name in enumerate(NAMES, 1):
            self.cluster.nodes.create(
                name=name, number=number, machine=name, address=f"10.0.0.{number}"
            )
        self.cluster.set_wiring(Wiring(NAMES, CABLES))
        Destination.objects.create(name="Team")
        self.pulled, self.troubles, self.drops, self.endings = set(), {}, 0, []
        WatcherState.objects.create(cluster=self.cluster, signs=self.signs(), signs_at=self.now)
        self.restart()
        assert self.after(MINUTE) == []

    def restart(self):
        self.alerts, self.revalidation = Alerts(), Revalidation()

    def look(self, name):
        check = self.troubles.get(name)
        if check:
            return Poll(
                self.now, AWAY, problem=Problem(check, f"{name} is unreachable.", "", [name])
            )
        dark = self.pulled | {
            c for c in CABLES for end in c.ends if self.troubles.get(end.node) == "node.reachable"
        }
        ends = [
            end for cable in CABLES if cable not in dark for end in cable.ends if end.node == name
        ]
        return Poll(
            self.now, WatchedFacts(boot="first", drops={str(end.port): self.drops for end in ends})
        )

    def signs(self):
        return {
            name: vars(self.look(name).signs.after(WatchedFacts(boot="first"))) for name in NAMES
        }

    def findings(self):
        away = [self.look(name).problem.result for name in self.troubles]
        seen = [
            cable
            for cable in self.pulled
            if not any(end.node in self.troubles for end in cable.ends)
        ]
        link = Result("link.up", "fail", (), "The cable is unplugged.")
        return away + [
            replace(link, nodes=(c.a.node, c.b.node), ends=(c.b.key, c.a.key)) for c in seen
        ]

    def end(self, job, found):
        state = self.endings.pop(0) if self.endings else "failed" if found else "passed"
        results = [result.to_json() for result in found]
        self.cluster.jobs.filter(pk=job.pk).update(state=state, results=results, ended_at=self.now)
        if state != "interrupted":
            WatcherState.objects.update(
                signs=self.signs(), signs_at=self.now, reasons=[], stale_at=None
            )

    def after(self, seconds):
        """Let time pass, and return the titles of the new messages."""
        for _ in range(round(seconds / intervals.LOOK)):
            self.now += timedelta(seconds=intervals.LOOK)
            watcher_state, looks = (
                WatcherState.objects.get(),
                {name: self.look(name) for name in NAMES},
            )
            self.alerts.announce(watcher_state, looks)
            self.revalidation.update(watcher_state, looks, self.alerts.has_news(watcher_state))
            for job in self.cluster.jobs.filter(kind="validate", state="queued"):
                self.cluster.jobs.filter(pk=job.pk).update(
                    created_at=self.now + timedelta(milliseconds=1)
                )
                self.end(job, self.findings())
        self.messages = list(Delivery.objects.all())
        Delivery.objects.all().delete()
        return [message.title for message in self.messages]

    def job(self, kind, **fields):
        return self.cluster.jobs.create(kind=kind, state="running", created_at=self.now, **fields)

    @property
    def validations(self):
        return self.cluster.jobs.filter(kind="validate").count()


@pytest.fixture
def ring(db, monkeypatch):
    return Ring(monkeypatch)


def test_earlier_automatic_runs_delay_no_alert(ring):
    for _ in range(4):
        ring.pulled.add(FIRST)
        assert ring.after(MINUTE) == [FAULT]
        assert "unplugged" in ring.messages[0].body
        ring.pulled.clear()
        assert ring.after(MINUTE) == [HEALTHY]


@pytest.mark.parametrize("deaths", [1, 9])
def test_a_worker_that_dies_in_the_revalidation_loses_no_alert(ring, deaths):
    ring.endings = ["interrupted"] * deaths
    ring.pulled.add(FIRST)
    assert ring.after(MINUTE) == [FAULT]
    ring.restart()
    assert ring.after(2 * MINUTE) == []
    assert 2 <= ring.validations <= 5


def test_a_node_without_power_is_told_before_its_validation_and_not_again(ring):
    ring.troubles["c"] = "node.reachable"
    assert (ring.after(MINUTE), ring.validations) == ([FAULT], 0)
    assert ring.messages[0].body == "c is unreachable."
    assert (ring.after(2 * MINUTE), ring.validations) == ([], 1)
    ring.troubles.clear()
    assert ring.after(MINUTE) == [HEALTHY]


def test_a_short_absence_is_not_told(ring):
    ring.troubles["c"] = "node.reachable"
    assert ring.after(intervals.SETTLE) == []
    ring.troubles.clear()
    assert ring.after(2 * MINUTE) == []


def test_a_nodes_return_is_told_while_a_cable_is_still_out(ring):
    ring.pulled.add(FIRST)
    ring.troubles["c"] = "node.reachable"
    assert ring.after(3 * MINUTE) == [FAULT]
    ring.troubles.clear()
    assert ring.after(MINUTE) == ["lab still has a fault"]
    assert ring.messages[0].body.startswith("c answers again.")


def test_a_long_job_delays_no_alert_and_only_a_validation_says_healthy(ring):
    download = ring.job("download")
    ring.pulled.add(FIRST)
    assert ring.after(MINUTE) == [FAULT]
    ring.pulled.clear()
    ring.drops += 1
    assert ring.after(MINUTE) == [BACK]
    download.delete()
    assert (ring.after(MINUTE), ring.validations) == ([], 1)


def test_a_refused_login_is_told_and_hides_no_other_change(ring):
    ring.troubles["c"] = "node.host_key"
    assert ring.after(MINUTE) == [FAULT]
    ring.pulled.add(FIRST)
    assert (ring.after(3 * MINUTE), ring.validations) == ([FAULT], 0)


def test_what_a_job_takes_down_is_not_told_but_the_rest_is(ring):
    in_hand = {"kind": "update", "node": "c", "boot": "1", "runs_panel": False, "rebooting": True}
    in_hand |= {"params": {}, "versions": {}, "links": {}, "marks": {}}
    update = ring.job("update", output={"in_hand": in_hand | {"packages": [], "firmware": []}})
    ring.troubles["c"] = "node.reachable"
    assert ring.after(2 * MINUTE) == []
    ring.pulled.add(FIRST)
    assert ring.after(MINUTE) == [FAULT]
    assert "c is unreachable" not in ring.messages[0].body
    update.delete()
    assert ring.after(MINUTE) == [FAULT]


def test_a_run_that_began_before_a_cable_was_pulled_does_not_take_the_alert_back(ring):
    job = ring.job("validate")
    ring.pulled.add(FIRST)
    assert ring.after(MINUTE) == [FAULT]
    ring.end(job, [])
    assert ring.after(intervals.SETTLE) == []


def test_a_link_that_never_stops_flapping_is_validated_but_ever_more_rarely(ring):
    counts = []
    for _ in range(60):
        ring.drops += 1
        ring.after(intervals.LOOK)
        counts.append(ring.validations)
    assert counts[round(MINUTE / intervals.LOOK)] == 1
    assert counts[-1] <= 4


def test_a_cable_that_was_taken_off_the_record_is_no_news(ring):
    ring.pulled.add(FIRST)
    assert ring.after(intervals.LOOK) == []
    ring.cluster.set_wiring(Wiring(NAMES, CABLES[1:]))
    ring.findings = list
    assert ring.after(2 * MINUTE) == []
    assert not ring.alerts.has_news(WatcherState.objects.get())
