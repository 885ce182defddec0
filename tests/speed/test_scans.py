"""No page or API route walks the history. SQLite counts its own steps, so nothing here is timed."""

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from cluster.models.jobs import Job
from cluster.models.team import Entry
from cluster.models.validation import ValidationSnapshot
from tests.speed.stock import Stock
from tests.speed.test_growth import NOT_FOUND, addresses
from tests.support import postgres
from web.core import paging

__test__ = not postgres.EVERYWHERE

RUNS = 320  # more than any list offers at once
STEPS_A_TICK = 10
COUNTS_ALL_JOBS = "/metrics"


def add_quick_runs(cluster):
    """They bury the last job of every other kind, and the last measurement."""
    snapshot, now = ValidationSnapshot.objects.first().snapshot, timezone.now()
    fields = {
        "kind": "validate",
        "state": "passed",
        "verdict": "pass",
        "started_at": now,
        "ended_at": now,
    }
    jobs = Job.objects.bulk_create(Job(cluster=cluster, **fields) for _ in range(RUNS))
    ValidationSnapshot.objects.bulk_create(
        ValidationSnapshot(job=job, snapshot=snapshot) for job in jobs
    )
    Entry.objects.bulk_create(
        Entry(cluster=cluster, cluster_name="lab", action="job.start") for _ in jobs
    )


def steps(client, address):
    ticks = []
    connection.connection.set_progress_handler(lambda: ticks.append(None), STEPS_A_TICK)
    try:
        client.get(address)
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(ticks) * STEPS_A_TICK


@pytest.mark.parametrize("of_panel", [True, False], ids=["admin", "operator"])
def test_twice_the_history_takes_no_more_steps(db, client, monkeypatch, of_panel):
    monkeypatch.setattr(paging, "COUNTED", 100)
    stock, reader = Stock(), User.objects.create(username="reader", is_superuser=of_panel)
    stock.cluster.memberships.create(user=reader, role="operator")
    client.force_login(reader)
    stock.grow_to(2)
    stock.age(1)
    asked = [
        address
        for route, address in dict(addresses(stock.cluster)).items()
        if not NOT_FOUND.search(route)
    ]
    counts = []
    for _ in range(2):
        add_quick_runs(stock.cluster)
        counts.append({address: steps(client, address) for address in asked})
    more = {address: counts[1][address] - counts[0][address] for address in asked}
    assert [address for address in asked if more[address] > RUNS] == [COUNTS_ALL_JOBS]
