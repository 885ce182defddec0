"""A model that is not serving looks that way wherever it is shown."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment, DeploymentHealth, Source
from cluster.models.team import Token, digest
from cluster.results import Result
from tasks.monitoring.status import revision
from tasks.serving import outages
from tasks.team.people import status_links

OFF = "spark1 is off, or cut off from the panel."
GREEN = re.compile(r'#icon-pass"/></svg>\s*(Ready|<a href="/clusters/lab/deployments/)')


@pytest.fixture
def model(ring, owner):
    user, ranks = (
        User.objects.get(),
        [{"node": "spark1", "rank": 0, "env": {"A": "1"}, "argv": ["vllm"]}],
    )
    job = ring.jobs.create(
        kind="launch",
        state="passed",
        params={"recipe": "r"},
        output={"ranks": ranks},
        started_by=user,
    )
    sealed = Deployment.seal("the-key", ())
    one = ring.deployments.create(
        recipe="r", state="ready", ranks=ranks, job=job, sealed_secrets=sealed
    )
    DeploymentHealth.objects.create(deployment=one, fresh_until=timezone.now() + timedelta(hours=1))
    Token.objects.create(user=user, name="t", digest=digest("secret"), role="viewer")
    return one


def read(client, address):
    return client.get(address, headers={"Authorization": "Bearer secret"})


@pytest.mark.parametrize(
    ("health", "state"),
    [
        ({}, "ready"),
        ({"away": ["spark1"], "trouble": OFF}, "unreachable"),
        ({"fresh_until": timezone.now() - timedelta(seconds=1)}, "unknown"),
        ({"trouble": "Docker on spark1 says: no"}, "unknown"),
        ({"settled": True}, "stopping"),
    ],
)
def test_every_page_and_answer_agrees(owner, ring, model, health, state):
    _, secret = status_links.create(User.objects.get(), ring, "")
    before = revision.current()
    DeploymentHealth.objects.update(**health)
    assert (revision.current() != before) == bool(health), "open pages are told"

    own = ["", "nodes", "deployments", f"deployments/{model.pk}", "setup/launch"]
    for address in [
        "/",
        f"/status/{secret}",
        f"/jobs/{model.job_id}",
        *(f"/clusters/lab/{part}" for part in own),
    ]:
        page = owner.get(address).text
        assert bool(GREEN.search(page)) == (state == "ready"), address
        assert state == "ready" or state in page.lower().replace("icon-unknown", ""), address
    assert ("unit away" in owner.get("/clusters/lab/").text) == (state == "unreachable")

    lists = ["clusters/lab", "deployments", f"deployments?state={state}", "activity"]
    assert {
        read(owner, f"/api/v1/{route}").json()["deployments"][0]["state"] for route in lists
    } == {state}
    assert bool(read(owner, "/api/v1/deployments?state=ready").json()["deployments"]) == (
        state == "ready"
    )
    assert owner.get(f"/status/{secret}/json").json()["models"][0]["state"] == state
    assert f'recipe="r"}} {float(state == "ready")}' in read(owner, "/metrics").text


def test_overview_opens_with_a_death_its_cause_its_tries_and_giving_up(owner, ring, model):
    def top():
        return owner.get("/clusters/lab/").text.partition('id="verdict"')[0]

    Deployment.objects.update(state="failed", ended_at=timezone.now())
    DeploymentHealth.objects.update(
        settled=True, down="died", trouble="<b> rebooted.", restart=True, restart_at=timezone.now()
    )
    assert all(
        words in top()
        for words in ("has died", "&lt;b&gt; rebooted.", "(try 1 of 3)", "Launch again")
    )
    assert "No model is running" not in owner.get("/clusters/lab/deployments").text

    failure = Result("launch.port", "fail", (), "Port 8000 is taken.").to_json()
    ring.jobs.create(
        kind="launch",
        state="failed",
        params={"deployment": model.pk, "dry_run": False},
        results=[failure],
    )
    DeploymentHealth.objects.update(restarts=3, restart_at=None)
    assert "Port 8000 is taken." in top() and "gave up after 3 tries" in top()


def test_launch_again_starts_a_relaunch_of_that_deployment(owner, ring, model):
    Deployment.objects.update(state="stopped")
    assert "Launch again" not in owner.get(f"/clusters/lab/deployments/{model.pk}").text, (
        "its recipe is not stored"
    )
    Source.objects.create(deployment=model, text="model: a/b", version=1)
    page = owner.get(f"/clusters/lab/deployments/{model.pk}").text
    form = re.search(r'<form id="relaunch-.*?</form>', page, re.S)[0]
    owner.post(
        re.search(r'action="([^"]+)"', form)[1],
        dict(re.findall(r'name="(\w+)" value="([^"]*)"', form)),
    )
    params = ring.jobs.first().params
    assert (params["relaunch"], params["deployment"], params["nodes"]) == (
        True,
        model.pk,
        ["spark1"],
    )


def test_a_stop_that_failed_says_so_where_it_was_pressed(owner, ring, model):
    failure = Result("deployment.stop", "fail", (), "sudo refused the password.").to_json()
    ring.jobs.create(
        kind="stop", title="Stop r", state="errored", exclusive=True, results=[failure]
    )
    for part in ("", "deployments", f"deployments/{model.pk}"):
        assert "sudo refused the password." in owner.get(f"/clusters/lab/{part}").text


def test_a_launch_ends_on_the_address_key_and_chat_with_its_variables_folded(owner, ring, model):
    for address in (f"/jobs/{model.job_id}", "/clusters/lab/setup/launch"):
        page = owner.get(address).text
        assert page.index('id="endpoint-') < page.index('id="chat"') < page.index("<job-view")
        assert re.search(r'<form id="key-[^>]*hx-trigger="load"', page) and "the-key" not in page
        assert 'id="rank-0" open' not in page
    owner.force_login(viewer := User.objects.create_user("viewer"))
    ring.memberships.create(user=viewer, role="viewer")
    assert 'id="key-' not in owner.get(f"/jobs/{model.job_id}").text


def test_a_model_that_dies_while_a_page_is_drawn_is_listed_once(db):
    cluster = Cluster.objects.create(name="racing")
    deployment = cluster.deployments.create(recipe="r", state="ready", ranks=[{"node": "a"}])
    DeploymentHealth.objects.create(deployment=deployment, away=["a"], down="died")
    cluster.deployments.update(state="failed")
    assert [outage.headline for outage in outages.of_cluster(cluster, [deployment])] == ["has died"]
