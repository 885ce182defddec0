import base64
import re
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.test import Client

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from cluster.models.serving import Benchmark
from cluster.models.team import Membership, Token, digest
from cluster.network.layouts import standard_wiring
from cluster.results import Result
from tasks.team.people import tokens
from web.api import api
from web.nodes import api as nodes_api

pytestmark = pytest.mark.django_db


@pytest.fixture
def user():
    return User.objects.create_superuser("owner")


@pytest.fixture
def call(user):
    Token.objects.create(user=user, name="script", digest=digest("secret"))
    Cluster.objects.create(name="lab")
    client = Client(enforce_csrf_checks=True, headers={"Authorization": "Bearer secret"})

    def send(method, route, body=None):
        return getattr(client, method)(f"/api/v1/{route}", body, content_type="application/json")

    return send


def refusal(response):
    assert response.json()["verdict"] == "error"
    return response.status_code, response.json()["results"][0]["check"]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_everything_needs_a_login(headers):
    paths = [re.sub(r"{\w+}", "1", path) for path in api.get_openapi_schema()["paths"]]
    assert "/api/v1/jobs/1/events" in paths
    client = Client(enforce_csrf_checks=True, headers=headers)
    for path in [*paths, "/api/v1/", "/api/v1/openapi.json", "/api/v1/docs"]:
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            assert refusal(client.generic(method, path)) == (401, "api.login"), (method, path)


def test_a_session_reads_freely_but_changes_only_with_its_csrf_token(user, settings):
    client = Client(enforce_csrf_checks=True)
    client.force_login(user)
    assert client.get("/api/v1/openapi.json").json()["info"]["title"] == "Patchbay"
    request = {
        "path": "/api/v1/clusters",
        "data": {"name": "lab"},
        "content_type": "application/json",
    }
    assert refusal(client.post(**request)) == (403, "api.csrf")
    client.cookies[settings.CSRF_COOKIE_NAME] = token = "a" * 32
    assert client.post(**request, headers={"X-CSRFToken": token}).status_code == 201


@pytest.mark.parametrize(
    ("method", "route", "body", "expected"),
    [
        ("get", "nowhere", None, (404, "api.route")),
        ("get", "clusters/other", None, (404, "cluster.missing")),
        ("get", f"jobs/{10**30}", None, (404, "job.missing")),
        ("get", "jobs?limit=0", None, (400, "api.request")),
        ("get", "jobs?limit=501", None, (400, "api.request")),
        ("get", "jobs?cursor=nonsense", None, (400, "api.cursor")),
        ("get", "jobs?cursor=é", None, (400, "api.cursor")),
        (
            "get",
            "jobs?cursor=" + base64.b64encode(b'["-pk", "a"]').decode(),
            None,
            (400, "api.cursor"),
        ),
        (
            "get",
            "jobs?cursor=" + base64.b64encode(b'["name", 1]').decode(),
            None,
            (400, "api.cursor"),
        ),
        ("get", "jobs/one", None, (400, "api.request")),
        ("get", "clusters/a%00b", None, (400, "api.request")),
        pytest.param("get", "jobs?" + "a=1&" * 5000, None, (400, "api.request"), id="fields"),
        ("get", "clusters/lab/faults", None, (400, "demo.cluster")),
        ("put", "clusters", {}, (405, "api.method")),
        ("post", "clusters", {"name": "a", "nmae": "a"}, (400, "api.request")),
        ("post", "clusters", "{", (400, "api.json")),
        ("post", "clusters", "[]", (400, "api.json")),
        ("post", "clusters", '{"name": "\\ud800"}', (400, "api.json")),
        pytest.param("post", "clusters", "[" * 100_000, (400, "api.json"), id="deep"),
        pytest.param("post", "clusters", " " * 2_000_000, (413, "api.size"), id="large"),
        ("post", "jobs", {"cluster": "lab", "kind": "dance"}, (400, "job.kind")),
        (
            "post",
            "jobs",
            {"cluster": "lab", "kind": "validate", "params": {"seconds": 0}},
            (400, "job.params"),
        ),
    ],
)
def test_refusals_have_one_shape(call, method, route, body, expected):
    assert refusal(call(method, route, body)) == expected


def test_a_job_is_started_listed_cancelled_and_read_from_a_cursor(call):
    new = {
        "cluster": "LAB",
        "kind": "enrol",
        "params": {"hosts": "a"},
        "secrets": {"password": "hush-hush"},
    }
    job = call("post", "jobs", new).json()["id"]
    assert refusal(call("post", "jobs", new)) == (409, "job.busy")
    assert b"hush" not in call("get", f"jobs/{job}").content
    assert [each["id"] for each in call("get", "jobs?cluster=lab&state=queued").json()["jobs"]] == [
        job
    ]
    assert call("get", f"jobs?before={job}").json() == {"jobs": [], "next": None}
    assert call("get", f"jobs/{job}/events?wait=0.05").json() == {
        "events": [],
        "cursor": 0,
        "ended": False,
    }
    assert call("post", f"jobs/{job}/cancel").json()["state"] == "cancelled"
    page = call("get", f"jobs/{job}/events").json()
    assert ([event["kind"] for event in page["events"]], page["ended"]) == (["end"], True)
    assert call("get", f"jobs/{job}/events?after=1&wait=30").json() == {
        "events": [],
        "cursor": 1,
        "ended": True,
    }


def test_collecting_events_ends_with_its_time_a_full_page_or_the_job(call, monkeypatch):
    new = {"cluster": "lab", "kind": "enrol", "params": {"hosts": "a"}}
    job = Job.objects.get(pk=call("post", "jobs", new).json()["id"])
    naps = []

    def nap(seconds):
        naps.append(job.events.create(number=job.events.count() + 1, kind="line"))

    def numbers(query):
        page = call("get", f"jobs/{job.pk}/events?{query}").json()
        return [event["number"] for event in page["events"]]

    monkeypatch.setattr("web.jobs.api.time", SimpleNamespace(monotonic=naps.__len__, sleep=nap))
    assert numbers("wait=30") == [1]
    assert numbers("after=1&wait=30&collect=3") == [2, 3, 4]
    monkeypatch.setattr("tasks.jobs.log.reader.BATCH", 2)
    assert numbers("after=4&wait=30&collect=9") == [5, 6]
    job.events.create(number=7, kind="end", data={})
    assert numbers("after=6&wait=30&collect=9") == [7]


def test_nodes_and_cables_are_edited(call):
    for number, name in enumerate("ab", 1):
        fields = {"address": name, "user": "me", "host_key": "ssh-ed25519 AAAA", "machine": name}
        Cluster.objects.get().nodes.create(name=name, number=number, **fields)
    node = call("patch", "clusters/lab/nodes/a", {"port": 2222, "password": "hush-hush"}).json()
    assert (node["address"], node["port"], node["has_password"]) == ("a", 2222, True)
    [cable] = call("post", "clusters/lab/cables", {"ends": ["a:0", "b:1"]}).json()["cables"]
    assert cable["ends"] == ["a:0", "b:1"]
    assert call("post", "clusters/lab/cables", {"ends": ["a:0", "switch"]}).status_code == 400
    assert call("delete", f"clusters/lab/cables/{cable['id']}").status_code == 204
    assert call("get", "clusters/lab").json()["cables"] == []


def demote(user, role="operator"):
    User.objects.filter(pk=user.pk).update(is_superuser=False)
    Membership.objects.create(user=user, cluster=Cluster.objects.get(name="lab"), role=role)


def test_a_teammate_stores_a_recipe_but_cannot_approve_it(call, user):
    demote(user)
    text = "model: org/model\nruntime: vllm\ncontainer: image\n"
    assert call("put", "recipes/small", {"text": text}).json()["approved"] is False
    assert call("get", "recipes/small").json()["text"] == text
    assert refusal(call("post", "recipes/small/approve")) == (403, "access")


@pytest.mark.parametrize(
    "broken", [(nodes_api, "ClusterStatus"), (tokens, "holder_of")], ids=["route", "guard"]
)
def test_a_bug_has_the_same_shape_and_tells_nothing(call, monkeypatch, broken):
    def break_down(*_, **__):
        raise RuntimeError("inner workings")

    monkeypatch.setattr(*broken, break_down)
    answer = Client(raise_request_exception=False).get(
        "/api/v1/clusters", headers={"Authorization": "Bearer secret"}
    )
    assert refusal(answer) == (500, "api.bug")
    assert "inner workings" not in answer.text


def test_paging_neither_repeats_nor_loses_a_row_while_rows_come_and_go(call):
    jobs = Cluster.objects.get().jobs
    made = [jobs.create(kind="validate", state="passed").pk for _ in range(7)]
    seen, cursor = [], ""
    while cursor is not None:
        page = call("get", f"jobs?limit=2&cursor={cursor}").json()
        seen, cursor = seen + [job["id"] for job in page["jobs"]], page["next"]
        jobs.create(kind="validate", state="passed")
        jobs.filter(pk=seen[-1]).delete()
    assert seen == made[::-1]


def test_a_list_by_name_is_paged_too_and_a_full_last_page_has_no_next(call):
    for name in "dbca":
        Recipe.objects.create(name=name)
    first = call("get", "recipes?limit=2").json()
    second = call("get", f"recipes?limit=2&cursor={first['next']}").json()
    assert ([row["name"] for row in first["recipes"] + second["recipes"]], second["next"]) == (
        list("abcd"),
        None,
    )


@pytest.mark.parametrize("key", ["clusters", "jobs", "deployments", "benchmarks"])
def test_a_list_holds_only_the_clusters_of_whoever_asks(call, user, key):
    for cluster in Cluster.objects.get(), Cluster.objects.create(name="hidden"):
        cluster.jobs.create(kind="validate", state="passed")
        cluster.deployments.create(recipe="small", state="stopped")
        Benchmark.objects.create(cluster=cluster, setup=[], figures=[], correct=True)
    assert len(call("get", key).json()[key]) == 2
    demote(user, "viewer")
    page = call("get", f"{key}?limit=1").json()
    assert ([row.get("cluster") or row["name"] for row in page[key]], page["next"]) == (
        ["lab"],
        None,
    )


def test_a_cable_has_its_state_and_speed_and_a_cluster_its_next_step(call):
    lab = Cluster.objects.get()
    assert call("get", "clusters/lab/setup").json()["next_step"] == "nodes"
    for number, name in enumerate("ab", 1):
        lab.nodes.create(name=name, number=number, host_key="ssh-ed25519 AAAA", machine=name)
    lab.set_wiring(standard_wiring(("a", "b"), "pair"))
    assert call("get", "clusters/lab/setup").json()["next_step"] == "network"
    near, far = lab.wiring().cables[0].ends
    reading = {"from": "a", "from_port": near.port, "to": "b", "to_port": far.port, "gbps": 13.0}
    slow = Result("bandwidth", "fail", ("a", "b"), "Slow.", ends=(near.key, far.key)).to_json()
    lab.jobs.create(
        kind="validate",
        state="failed",
        verdict="fail",
        results=[slow],
        output={"bandwidth": [reading]},
    )
    cable = call("get", f"clusters/lab/cables/{lab.cables.get().pk}").json()
    assert (cable["state"], cable["gbps"], cable["results"]) == ("fail", 13.0, [slow])


def test_one_file_of_a_recipe_is_added_read_compared_and_removed(call):
    text = "model: org/model\nruntime: vllm\ncontainer: image\n"
    call("put", "recipes/small", {"text": text})
    content, route = (
        base64.b64encode(b"echo hi\n").decode(),
        "recipes/small/file?path=mods/a/run.sh",
    )
    piece = call("post", "recipe-pieces", {"base64": content}).json()["sha256"]
    assert list(call("put", route, {"pieces": [piece], "executable": True}).json()["files"]) == [
        "mods/a/run.sh"
    ]
    assert call("get", route).json() == {"base64": content, "executable": True}
    [change] = call("get", "recipes/small/versions/2").json()["changes"]
    assert "+echo hi" in change["diff"]
    assert call("put", "recipes/small/file?path=../out", {"pieces": [piece]}).status_code == 400
    assert call("delete", route).status_code == 204
    assert refusal(call("get", route)) == refusal(call("delete", route)) == (404, "recipe.file")
    checked = call("post", "recipes/small/check", {"text": text.replace("org/", "other/")}).json()
    assert (checked["model"], Recipe.objects.get().text) == ("other/model", text)


def test_an_edit_from_an_old_version_is_refused_with_what_is_stored(call):
    opened = call("get", "clusters/lab").json()["version"]
    latest = call("patch", "clusters/lab", {"description": "first", "based_on": opened}).json()[
        "version"
    ]
    late = call("patch", "clusters/lab", {"description": "second", "based_on": opened})
    assert refusal(late) == (409, "edit.conflict")
    assert (late.json()["current"], late.json()["version"]) == ({"description": "first"}, latest)


def test_a_list_that_is_worked_out_is_paged_too(call):
    whole, first = (
        call("get", f"clusters/lab/recipes{query}").json() for query in ("", "?limit=3")
    )
    rest = call("get", f"clusters/lab/recipes?cursor={first['next']}").json()
    assert (len(first["recipes"]), first["recipes"] + rest["recipes"], rest["next"]) == (
        3,
        whole["recipes"],
        None,
    )
