"""What somebody asks a model is theirs alone."""

from importlib import import_module

from django.apps import apps

from cluster.models.jobs import Event, Job
from cluster.models.serving import Exchange
from cluster.models.team import Entry
from cluster.results import Result
from tasks.jobs import endings
from tasks.serving import chats


def serve(cluster):
    ranks = [{"node": "spark1", "rank": 0, "env": {}, "argv": []}]
    return cluster.deployments.create(
        recipe="tiny", state="ready", ranks=ranks, endpoint="http://127.0.0.1:9/v1"
    )


def stored():
    return str([list(model.objects.values()) for model in (Job, Event, Entry, Exchange)])


def test_only_the_asker_reads_a_message_and_its_answer(ring, ann, bob, owner):
    model = serve(ring)
    job = Job.objects.get(
        pk=ann.start("chat", deployment=model.pk, message="planted question").json()["id"]
    )
    assert chats.message_of(job) == "planted question"
    chats.keep_answer(job, "planted answer")
    endings.end(job, Job.State.PASSED, "pass", [], {"cut_short": False})
    page, route = f"/clusters/lab/deployments/{model.pk}", f"jobs/{job.pk}"
    own = ann.api("GET", route).json()
    assert (own["params"]["message"], own["output"]["answer"]) == (
        "planted question",
        "planted answer",
    )
    assert ann.get(page).text.count("planted") == 2
    ann.user.tokens.update(role="viewer")
    others = [person.api("GET", route) for person in (ann, bob, owner)] + [
        person.get(page) for person in (bob, owner)
    ]
    assert {(answer.status_code, "planted" in answer.text) for answer in others} == {(200, False)}
    assert "planted" not in stored()


def test_the_upgrade_makes_earlier_chats_private(ring, ann):
    common = {
        "kind": "chat",
        "started_by": ann.user,
        "params": {"deployment": 1, "message": "planted question"},
    }
    passed = ring.jobs.create(
        state="passed", output={"answer": "planted answer", "cut_short": False}, **common
    )
    refusal = Result(
        "chat", "fail", (), "tiny gave no chat answer (400): bad input: planted question"
    ).to_json()
    failed = ring.jobs.create(state="failed", results=[refusal], **common)
    failed.events.create(number=1, kind="result", text=refusal["summary"], data=refusal)
    log = ring.jobs.create(kind="logs", state="passed")
    log.events.create(
        number=1,
        kind="line",
        text="INFO Received request c-1: prompt: 'planted question', params: 1",
    )
    migration = import_module("cluster.migrations.0006_tidy_chats_and_leavers")
    migration.seal_chats(apps, None)
    migration.mask_logged_requests(apps, None)
    assert "planted" not in stored()
    assert chats.read(ann.user, passed) == ("planted question", "planted answer")
    assert chats.read(ann.user, failed).answer == "bad input: planted question"


def test_the_upgrade_makes_the_key_that_an_older_backup_never_needed(
    ring, ann, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    (tmp_path / "token").write_text("as restored")
    job = ring.jobs.create(
        kind="chat", state="passed", started_by=ann.user, params={"message": "hello"}
    )
    import_module("cluster.migrations.0006_tidy_chats_and_leavers").seal_chats(apps, None)
    assert chats.read(ann.user, job).message == "hello"
