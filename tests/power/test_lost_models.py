"""Which dead models return when a frozen node's power is cycled, and what the panel says of it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.power import SmartPlug
from cluster.models.serving import Deployment, DeploymentHealth, Source
from tasks.serving import outages, relaunching


@pytest.mark.parametrize(
    ("seconds_later", "uncleared", "returns"),
    [
        (5, None, True),
        (-0.05, ["spark2"], True),
        (-0.05, None, True),
        (-59, None, True),
        (-60, None, False),
        (-60, ["spark1"], False),
        (-600, ["spark2"], True),
    ],
)
def test_a_model_returns_only_if_it_died_with_the_unit(ring, seconds_later, uncleared, returns):
    silent_at = timezone.now()
    node = ring.nodes.get(name="spark2")
    incident = node.incidents.create(kind="silent", at=silent_at, boot="1")
    SmartPlug.objects.create(
        node=node, kind="shelly", url="http://127.0.0.1:9", proven_at=silent_at, off_seconds=30
    )
    model = Deployment.objects.create(
        cluster=ring,
        recipe="duo",
        state="failed",
        ranks=[{"node": "spark1"}, {"node": "spark2"}],
        ended_at=silent_at + timedelta(seconds=seconds_later),
        uncleared=uncleared,
    )
    Source.objects.create(deployment=model, version=1)
    DeploymentHealth.objects.create(deployment=model, settled=True, down="died")

    assert relaunching.died_with(model, [incident]) is returns
    promise = "It comes back if Patchbay cycles the power of spark2."
    assert outages.of_deployment(model).outlook == (promise if returns else "It is left stopped.")


def test_a_model_that_crashed_just_before_a_shutdown_stays_down(ring):
    shutdown = ring.nodes.get(name="spark2").incidents.create(kind="off", at=timezone.now())
    model = Deployment(ranks=[{"node": "spark2"}], ended_at=shutdown.at - timedelta(seconds=5))
    assert not relaunching.died_with(model, [shutdown])
