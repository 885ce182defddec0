"""A job that left nodes uneven shows one button, and that button starts the job which mends them."""

import re

import pytest
from django.contrib.auth.models import User

from cluster.models.nodes import Cluster
from cluster.results import Result
from tasks.jobs.registry import remedy_for

LEFT = Result("update.left", "info", ("a", "b"), "Still to update: a and b.")
STILL_THERE = Result("deployment.stop", "fail", ("b",), "duo may still be running on b.")
AWAY = Result("network.restore", "unknown", ("b",), "b does not answer.")


@pytest.fixture
def cluster(db):
    return Cluster.objects.create(name="lab")


def ended(cluster, kind, *results, state="errored", **fields):
    found = [result.to_json() for result in results]
    return cluster.jobs.create(
        kind=kind, title=kind, state=state, verdict="error", results=found, **fields
    )


def test_the_button_goes_on_with_an_update_as_it_was_asked_for_but_forces_nothing(cluster, client):
    update = ended(cluster, "update", params={"skip_firmware": True, "force": True})
    recovery = ended(cluster, "recover", LEFT, params={"job": update.pk})
    client.force_login(User.objects.create_superuser("owner"))
    form = re.search(
        r'<form[^>]*id="remedy".*?</form>', client.get(f"/jobs/{recovery.pk}").text, re.S
    )[0]
    assert 'hx-confirm="Update and reboot a and b now?"' in form
    fields = re.findall(r'name="(\w+)" value="([^"]*)"', form)
    client.post(
        re.search(r'action="([^"]+)"', form)[1],
        {key: [v for k, v in fields if k == key] for key, _ in fields},
    )
    started = cluster.jobs.first()
    assert (started.kind, started.state) == ("update", "queued")
    assert [started.params[key] for key in ("nodes", "skip_firmware", "force")] == [
        ["a", "b"],
        True,
        False,
    ]


def test_an_update_goes_on_only_with_the_nodes_that_are_still_left(cluster):
    update = ended(cluster, "update", LEFT)
    ended(cluster, "update", state="passed", params={"nodes": ["a"]}, output={"updated": ["a"]})
    assert remedy_for(update).params.nodes == ["b"]
    ended(cluster, "update", state="passed", params={"nodes": ["B", "c"]}, output={"updated": []})
    assert remedy_for(update) is None


def test_an_update_that_made_a_node_worse_is_not_offered_to_the_rest(cluster):
    assert (
        remedy_for(
            ended(cluster, "update", Result("update.regression", "fail", ("c",), "Worse."), LEFT)
        )
        is None
    )


def test_only_a_stop_of_that_model_takes_its_remedy_away(cluster):
    model = cluster.deployments.create(recipe="duo", state="failed")
    launch = ended(cluster, "launch", STILL_THERE, output={"deployment": model.pk})
    for params in ({"recipe": "solo"}, {"recipe": "duo", "deployment": model.pk + 1}):
        ended(cluster, "stop", state="passed", params=params)
    assert remedy_for(launch).params.deployment == model.pk
    ended(cluster, "stop", state="passed", params={"recipe": "Duo"})
    assert remedy_for(launch) is None


def test_an_apply_is_offered_only_for_a_change_of_addresses_that_left_a_node_in_doubt(cluster):
    assert remedy_for(ended(cluster, "rollback", AWAY)).params.kind == "apply"
    assert remedy_for(ended(cluster, "lossless", AWAY)) is None
    assert (
        remedy_for(
            ended(cluster, "apply", Result("network.restore", "info", ("b",), "It is back."))
        )
        is None
    )
