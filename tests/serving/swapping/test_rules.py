"""What schedules, requests, pins and idle time start. No worker runs, so a job stays queued."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from cluster import access
from cluster.models.monitoring import Destination
from cluster.models.serving import Demand, Deployment, DeploymentHealth, Source, Traffic
from cluster.models.team import Entry, Notice
from cluster.monitoring.timetable import read_timetable
from cluster.recipes.export import export
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem, Result
from tasks.jobs import claims, dispatch
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Run
from tasks.monitoring import schedules
from tasks.recipes import library, queries
from tasks.serving import placement
from tasks.serving.kinds.launch import Launch
from tasks.serving.kinds.unload import Unload
from tasks.serving.swapping import loading, occupants, on_request, pins, scheduled
from tasks.team.people import revoking
from tests.support.fixtures import NODES

TEXT = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"
HOUR = timedelta(hours=1)


@pytest.fixture
def ann(ring, admin_user):
    for name in ("day", "night"):
        library.save_recipe(admin_user, name, TEXT)
    Destination.objects.create(name="hook")
    return operator(ring, "ann")


def operator(cluster, name):
    person = User.objects.create_user(name)
    cluster.memberships.create(user=person, role="operator")
    return person


def deployed(cluster, recipe, *nodes, state="ready", **fields):
    """A model that became ready two hours ago, and has not been used since."""
    ranks = [{"node": node, "container": "rank", "argv": []} for node in nodes or ["spark1"]]
    long_ago = timezone.now() - 2 * HOUR
    model = cluster.deployments.create(recipe=recipe, state=state, ranks=ranks, **fields)
    cluster.deployments.filter(pk=model.pk).update(created_at=long_ago, ready_at=long_ago)
    fresh = timezone.now() + HOUR
    DeploymentHealth.objects.create(deployment=model, settled=state != "ready", fresh_until=fresh)
    Source.objects.create(deployment=model, text=TEXT, version=1)
    return Deployment.objects.get(pk=model.pk)


def reserve(cluster, holder, nodes=("spark1",)):
    held = cluster.reservations.create(holder=holder, until=timezone.now() + HOUR)
    held.nodes.set(cluster.nodes.filter(name__in=nodes))


def alerts():
    return [message.title for message in Destination.objects.get().waiting.all()]


@pytest.mark.parametrize("style", ["patchbay", "sparkrun"])
def test_a_recipes_opting_in_survives_an_export(style):
    recipe = read_recipe(TEXT + "load_on_request: yes\nidle_minutes: 30\n")
    again = read_recipe(export(recipe, style))
    assert (again.load_on_request, again.idle_minutes, again.notes) == (True, 30, [])
    assert "idle_minutes" not in export(read_recipe(TEXT), style)


@pytest.mark.parametrize("line", ["idle_minutes: 0", "idle_minutes: .nan", "load_on_request: soon"])
def test_a_wrong_value_names_its_field(line):
    with pytest.raises(Problem, match=line.partition(":")[0]):
        read_recipe(TEXT + line)


def nodes_for(cluster, person, recipe, **params):
    params = Launch(recipe=recipe, replace=True, **params)
    route = placement.place_launch(cluster, person, params, read_recipe(TEXT), {}, (), {})
    return route.group.nodes


def test_a_replace_takes_the_nodes_of_the_one_model_that_can_be_meant(ring, ann):
    deployed(ring, "day", "spark2", owner=ann)
    deployed(ring, "bobs", "spark1", owner=operator(ring, "bob"))
    other = deployed(ring, "other", "spark3", owner=ann, pinned=True)
    assert nodes_for(ring, ann, "night") == ("spark2",)
    assert nodes_for(ring, ann, "other") == ("spark3",)
    pins.set_pinned(ann, other, False)
    with pytest.raises(Problem, match="day on spark2 and other on spark3"):
        nodes_for(ring, ann, "night")
    schedule(ann, ring, "day", "08:00")
    assert nodes_for(ring, ann, "night", automatic="schedule") == ("spark2",)


@pytest.mark.parametrize("claim", ["is running", "has reserved"])
@pytest.mark.parametrize("how", [{}, {"nodes": ["spark1"]}, {"relaunch": True}])
def test_only_an_admin_with_a_reason_replaces_on_somebody_elses_nodes(
    ring, ann, admin_user, claim, how
):
    bob = operator(ring, "bob")
    deployed(ring, "night", state="stopped")
    deployed(ring, "day", *NODES, owner=bob if claim == "is running" else None)
    if claim == "has reserved":
        reserve(ring, bob, NODES)
    params = Launch(recipe="night", replace=True, **how)
    for person in (ann, admin_user):
        with pytest.raises(claims.Claimed, match=f"bob {claim}"):
            dispatch.start(person, ring, params)
    assert dispatch.start(admin_user, ring, params, override="urgent").state == "queued"
    assert "urgent" in Notice.objects.get(user=bob).text


def test_a_model_that_could_not_come_back_is_replaced_only_if_that_is_allowed(ring, ann):
    deployed(ring, "day").source.delete()
    params = Launch(recipe="night", replace=True)
    [refusal] = occupants.obstacles(ring, params, ["spark1"])
    assert "would not come back" in refusal.summary
    params.allow_no_return = True
    assert occupants.obstacles(ring, params, ["spark1"]) == []


def test_a_pin_is_its_owners_to_change_and_is_recorded(ring, ann, admin_user):
    model = deployed(ring, "day", owner=ann)
    pins.set_pinned(ann, model, True)
    with pytest.raises(claims.Claimed):
        pins.set_pinned(operator(ring, "bob"), model, False)
    pins.set_pinned(admin_user, model, False, "needed")
    actions = Entry.objects.filter(cluster=ring).order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["deployment.pin", "claim.override", "deployment.unpin"]
    with pytest.raises(Problem, match="not running"):
        pins.set_pinned(ann, deployed(ring, "night", state="stopped"), True)


def schedule(person, cluster, recipe, at, **params):
    timetable = read_timetable("day", at, "", "UTC")
    return schedules.add_launch(person, cluster, Launch(recipe=recipe, **params), timetable)


def overdue(person, cluster, recipe, hours, **params):
    """A daily schedule that was last due so many hours ago, and missed for three days."""
    due_at = (timezone.now() - hours * HOUR).replace(second=0, microsecond=0)
    added = schedule(person, cluster, recipe, f"{due_at:%H:%M}", **params)
    cluster.schedules.filter(pk=added.pk).update(due_at=due_at - 72 * HOUR)
    return added


def launches(cluster):
    scheduled.start_due(cluster)
    return [job.params["recipe"] for job in cluster.jobs.filter(kind="launch", state="queued")]


def test_a_schedule_waits_for_another_job_and_then_replaces_for_its_maker(ring, ann):
    overdue(ann, ring, "NIGHT", 1)
    other = ring.jobs.create(kind="apply", state="running", exclusive=True)
    assert launches(ring) == []
    other.delete()
    assert launches(ring) == ["night"]
    job = ring.jobs.get()
    assert (job.started_by, job.params["replace"]) == (ann, True)
    assert ring.schedules.get().due_at > timezone.now()


def test_after_the_panel_was_off_only_the_latest_schedule_of_the_nodes_fires(ring, ann):
    overdue(ann, ring, "night", 9)
    overdue(ann, ring, "day", 1)
    assert launches(ring) == ["day"]
    assert alerts() == ["lab: the scheduled launch of night was skipped"]


def test_a_later_schedule_cancels_an_earlier_ones_download(ring, ann):
    deployed(ring, "day", owner=ann)
    params = Launch(recipe="night", replace=True, automatic="schedule").model_dump()
    slow = ring.jobs.create(kind="launch", state="running", params=params, output={"aside": []})
    overdue(ann, ring, "day", 1)
    assert launches(ring) == [] and alerts() == []
    assert ring.jobs.get(pk=slow.pk).cancel_requested
    assert ring.schedules.get().outcome == "day was running already."


@pytest.mark.parametrize(
    ("ran_with", "wanted", "edit", "expected"),
    [
        ({"overrides": {"max_model_len": "4096"}}, {}, "", ["day"]),
        ({}, {"restart": True}, "", ["day"]),
        ({}, {}, "defaults: {max_model_len: 4096}", ["day"]),
        ({"overrides": {"api_key": "sk-0123456789"}, "restart": True}, {}, "", []),
    ],
)
def test_a_schedule_replaces_its_own_recipe_if_that_runs_otherwise(
    ring, ann, admin_user, ran_with, wanted, edit, expected
):
    deployed(ring, "day", owner=ann, sealed_secrets=Deployment.seal("", (), ran_with))
    library.save_recipe(admin_user, "day", TEXT + edit)
    overdue(ann, ring, "day", 1, **wanted)
    assert launches(ring) == expected


def test_a_model_cannot_be_forgotten_while_a_replace_may_bring_it_back(ring, ann):
    job = ring.jobs.create(kind="launch", state="running", params={"recipe": "night"})
    old = deployed(ring, "day", state="stopped", replaced_by=job)
    with pytest.raises(Problem, match="day comes back if"):
        library.forget_deployment(ann, old)
    ring.jobs.update(state="passed")
    library.forget_deployment(ann, old)
    assert not ring.deployments.exists()


def test_only_its_owner_or_deleting_its_recipe_ends_an_unloaded_model(ring, ann, admin_user):
    model = deployed(ring, "day", state="stopped", owner=ann, standby=True, load_on_request=True)
    with pytest.raises(claims.Claimed):
        library.forget_deployment(operator(ring, "bob"), model)
    assert on_request.waiting_for_requests() == [model]
    library.delete_recipe(admin_user, queries.named("day"))
    assert on_request.waiting_for_requests() == []


@pytest.mark.parametrize("cause", ["pinned", "reserved", "bob is running", "no longer an operator"])
def test_a_schedule_is_skipped_with_an_alert(ring, ann, cause):
    overdue(ann, ring, "night", 1, nodes=["spark1"])
    owner = operator(ring, "bob") if "bob" in cause else ann
    deployed(ring, "day", owner=owner, pinned=cause == "pinned")
    if cause == "reserved":
        reserve(ring, ann)
    if "operator" in cause:
        ring.memberships.update(role="viewer")
    assert launches(ring) == launches(ring) == []
    assert alerts() == ["lab: the scheduled launch of night was skipped"]
    assert cause in ring.schedules.get().outcome and cause in Notice.objects.get(user=ann).text


def test_a_scheduled_launch_that_fails_alerts_once(ring, ann):
    overdue(ann, ring, "night", 1)
    launches(ring)
    results = [Result("x", "fail", (), "It broke."), Result(occupants.CHECK, "info", (), "Back.")]
    ring.jobs.update(state="failed", results=[result.to_json() for result in results])
    assert launches(ring) == launches(ring) == []
    assert len(alerts()) == 1 and ring.schedules.get().outcome.endswith("It broke. Back.")


def test_a_schedule_ends_with_its_makers_role(ring, ann, admin_user):
    schedule(ann, ring, "day", "08:00")
    revoking.revoke_beyond_roles(admin_user, ann)
    assert ring.schedules.exists()
    ring.memberships.update(role="viewer")
    revoking.revoke_beyond_roles(admin_user, ann)
    assert not ring.schedules.exists()


def test_a_schedule_that_could_not_work_is_refused(ring, ann):
    first = schedule(ann, ring, "day", "08:00")
    assert schedule(ann, ring, "day", "08:00") == first
    for recipe, at, params, words in (
        ("night", "08:00", {}, "same time"),
        ("nosuch", "09:00", {}, "no approved recipe"),
        ("night", "09:00", {"nodes": ["spark9"]}, "no node named"),
        ("night", "09:00", {"overrides": {"api_key": "abcdefgh"}}, "keeps no secret"),
    ):
        with pytest.raises(Problem, match=words):
            schedule(ann, ring, recipe, at, **params)
    with pytest.raises(access.Forbidden):
        schedule(ann, ring, "night", "09:00", overrides={"command": "x"})
    assert ring.schedules.count() == 1


def asked_for(cluster, **fields):
    model = deployed(
        cluster, "night", state="stopped", standby=True, load_on_request=True, **fields
    )
    Demand.objects.create(deployment=model, first_at=timezone.now(), last_at=timezone.now())
    return model


def started(cluster):
    loading.start_due(cluster)
    return [job.title for job in cluster.jobs.filter(state="queued")]


def test_a_request_loads_in_place_of_anybodys_idle_model_that_opted_in(ring, ann):
    wanted = asked_for(ring, owner=ann)
    held = deployed(ring, "day", owner=operator(ring, "bob"))
    assert on_request.waiting_for_requests() == [wanted]
    assert started(ring) == [] and "does not load on request" in Demand.objects.get().obstacle
    ring.deployments.filter(pk=held.pk).update(load_on_request=True)
    reserve(ring, ann)
    assert started(ring) == [] and "reserved" in Demand.objects.get().obstacle
    ring.reservations.all().delete()
    assert started(ring) == started(ring) == ["Load night on request"]
    assert Demand.objects.get().obstacle == ""


def test_a_failed_load_alerts_once_and_is_not_tried_again_at_once(ring, ann):
    asked_for(ring)
    started(ring)
    failure = [Result("x", "fail", (), "It broke.").to_json()]
    ring.jobs.update(state="failed", results=failure, ended_at=timezone.now())
    assert started(ring) == started(ring) == [] and "It broke." in Demand.objects.get().obstacle
    assert alerts() == ["lab: night could not be loaded"]
    ring.jobs.update(ended_at=timezone.now() - HOUR)
    assert started(ring) == ["Load night on request"]


def test_a_caller_who_has_left_gets_nothing_loaded(ring, ann):
    asked_for(ring)
    Demand.objects.update(last_at=timezone.now() - HOUR)
    assert started(ring) == [] and not Demand.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_an_idle_model_is_unloaded_unless_it_is_used_or_pinned_first(ring, ann):
    model = deployed(ring, "day", idle_minutes=30)
    traffic = Traffic.objects.create(deployment=model, used_at=timezone.now())
    assert started(ring) == []
    traffic.delete()
    assert started(ring) == ["Unload day, which is idle"]
    pins.set_pinned(ann, model, True)
    run = Run(ring.jobs.get(), 1, JobOutput())
    with closing(run.recorder):
        Unload(recipe="day", deployment=model.pk).run(run)
    assert [result.summary for result in run.results] == ["day is pinned."]
    assert Deployment.objects.get().condition == "ready"
