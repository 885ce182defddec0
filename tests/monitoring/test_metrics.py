import os
import socket
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from cluster.models.jobs import Worker
from cluster.models.monitoring import Vitals
from cluster.models.nodes import Cluster
from cluster.models.serving import DeploymentHealth
from cluster.models.team import Membership, Token, digest
from cluster.network.layouts import standard_wiring
from cluster.results import Result
from tests.support.harness import ROOT
from web.monitoring.metrics import COUNTERS, GAUGES

HOSTILE = 'a"} 1\npatchbay_workers 9\n\\'


@pytest.fixture
def lab(db):
    lab, now = Cluster.objects.create(name="lab"), timezone.now()
    a, b = (
        lab.nodes.create(name=name, number=number, machine=name)
        for number, name in enumerate("ab", 1)
    )
    lab.set_wiring(standard_wiring(("a", "b"), "pair"))
    near, far = lab.wiring().cables[0].ends
    port = {"port": 0, "link": True, "link_gbps": 200, "rx_gbps": 8.0, "tx_gbps": None}
    Vitals.objects.create(
        node=a, at=now, values={"memory_used_gib": 2, "gpu_percent": 57, "ports": [port]}
    )
    Vitals.objects.create(node=b, at=now, trouble="No route.")
    reading = {"from": "a", "from_port": near.port, "to": "b", "to_port": far.port, "gbps": 12.0}
    slow = Result("bandwidth", "fail", ("a", "b"), "Slow.", ends=(near.key, far.key)).to_json()
    found = {"results": [slow], "output": {"bandwidth": [reading]}}
    lab.jobs.create(kind="validate", state="failed", verdict="fail", ended_at=now, **found)
    DeploymentHealth.objects.create(
        deployment=lab.deployments.create(recipe=HOSTILE, state="ready"), gauges={"waiting": 3}
    )
    Worker.objects.create(host=socket.gethostname(), pid=os.getpid())
    Worker.objects.create(host="gone", pid=1, beat_at=now - timedelta(hours=1))
    Cluster.objects.create(name="other")
    return lab


def scrape(client, user, **scope):
    """By name and the values of its labels, in the alphabetical order of their names."""
    Token.objects.create(
        user=user, name="prometheus", digest=digest("secret"), role="viewer", **scope
    )
    answer = client.get("/metrics", headers={"Authorization": "Bearer secret"})
    assert answer["Content-Type"].startswith("text/plain; version=0.0.4")
    return {
        (
            sample.name.removeprefix("patchbay_"),
            *dict(sorted(sample.labels.items())).values(),
        ): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_it_needs_a_token(client, lab, headers):
    answer = client.get("/metrics", headers=headers)
    assert (answer.status_code, answer["WWW-Authenticate"]) == (401, "Bearer")


def test_it_gives_what_is_known_in_base_units_and_leaves_out_the_rest(client, lab):
    found = scrape(client, User.objects.create_superuser("owner"))
    cable, model = (
        " ".join(end.key for end in lab.wiring().ends),
        (str(lab.deployments.get().pk), HOSTILE),
    )
    expected = {
        ("workers",): 1,
        ("cluster_verdict", "lab", "fail"): 1,
        ("cluster_verdict", "lab", "pass"): 0,
        ("cluster_verdict", "other", "none"): 1,
        ("cluster_verdict_stale", "lab"): 0,
        ("cluster_verdict_stale", "other"): None,
        ("cluster_results", "lab", "fail"): 1,
        ("cluster_nodes", "lab"): 2,
        ("node_up", "lab", "a"): 1,
        ("node_up", "lab", "b"): 0,
        ("node_memory_used_bytes", "lab", "a"): 2 * 2**30,
        ("node_gpu_utilization_ratio", "lab", "a"): 0.57,
        ("link_speed_bytes_per_second", "lab", "a", "0"): 25e9,
        ("link_receive_bytes_per_second", "lab", "a", "0"): 1e9,
        ("link_transmit_bytes_per_second", "lab", "a", "0"): None,
        ("cable_state", cable, "lab", "fail"): 1,
        ("cable_bandwidth_bytes_per_second", cable, "lab"): None,  # b is away
        ("jobs", "lab", "validate", "failed"): 1,
        ("deployments", "lab", "ready"): 1,
        ("deployment_ready", "lab", *model): 1,
        ("deployment_requests_waiting", "lab", *model): 3,
    }
    assert {key: found.get(key) for key in expected} == expected


def test_a_cable_has_its_speed_while_both_nodes_answer(client, lab):
    Vitals.objects.update(trouble="")
    found = scrape(client, User.objects.create_superuser("owner"))
    assert (
        found[
            "cable_bandwidth_bytes_per_second",
            " ".join(end.key for end in lab.wiring().ends),
            "lab",
        ]
        == 1.5e9
    )


@pytest.mark.parametrize("limit", ["role", "token"])
def test_it_names_only_the_clusters_that_the_token_may_see(client, lab, limit):
    user, other = (
        User.objects.create_user("someone", is_superuser=limit == "token"),
        Cluster.objects.get(name="other"),
    )
    Membership.objects.create(user=user, cluster=other, role="viewer")
    labels = {
        label
        for key in scrape(client, user, cluster=other if limit == "token" else None)
        for label in key
    }
    assert labels & {"lab", "other"} == {"other"}


def test_the_manual_names_every_gauge():
    manual = (ROOT / "docs/api.md").read_text()
    names = [*GAUGES, *(f"gateway_{name}_total" for name in COUNTERS)]
    assert [name for name in names if f"`{name}`" not in manual] == []
