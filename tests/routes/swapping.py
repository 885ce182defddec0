"""Pins, scheduled launches and loading on request."""

from datetime import time

from django.contrib.auth.models import User
from django.utils import timezone

from cluster.models.serving import Demand
from tests.routes import Route

JOBS = {"unload": "operator"}
WHEN = {"every": "day", "at": "22:00", "zone": "UTC"}

ROUTES = [
    Route("GET /clusters/<name>/swapping", "viewer"),
    Route("POST /clusters/<name>/schedule-launch", "operator", body={"recipe": "lab"} | WHEN),
    Route("POST /clusters/<name>/deployments/<pk>/pin", "operator", body={"pinned": "true"}),
    Route("PATCH /api/v1/deployments/<deployment>", "operator", body={"pinned": True}),
]


def furnish(cluster):
    from tests.support.world import HOSTILE

    now = timezone.now()
    ranks = [{"node": HOSTILE, "rank": 0, "env": {}, "argv": []}]
    unloaded = cluster.deployments.create(
        pk=40, recipe=f"{HOSTILE}2", state="stopped", standby=True, ranks=ranks, ended_at=now
    )
    Demand.objects.create(deployment=unloaded, first_at=now, last_at=now, obstacle=HOSTILE)
    cluster.schedules.create(
        pk=40,
        every="day",
        at=time(8),
        zone="UTC",
        due_at=now,
        recipe=HOSTILE,
        overrides={HOSTILE: HOSTILE},
        outcome=HOSTILE,
        owner=User.objects.get(username="founder"),
    )
