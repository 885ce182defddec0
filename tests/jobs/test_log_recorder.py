import pytest
from django.utils import timezone

from cluster import vault
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.results import Result
from tasks.jobs import endings
from tasks.jobs.log import recorder
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Cancelled, Run


@pytest.fixture
def run(transactional_db):
    return Run(Cluster.objects.create(name="c").jobs.create(kind="logs"), 1, output=JobOutput())


def stored(run):
    run.recorder.close()
    return list(run.job.events.values_list("text", flat=True))


@pytest.mark.parametrize(("limit", "value"), [("MAX_LINES", 3), ("MAX_CHARACTERS", 12)])
def test_a_full_log_says_so_once_and_results_still_arrive(run, monkeypatch, limit, value):
    monkeypatch.setattr(recorder, limit, value)
    for _ in range(6):
        run.log("line")
        run.mark("Step", ["a"], "running")
    run.report(Result("x", "pass", (), "Done."))
    *lines, notice, result = (text for text in stored(run) if text != "Step")
    assert (lines, result) == (["line"] * 3, "Done.")
    assert "reached its limit" in notice


def test_a_secret_is_masked_however_it_is_quoted_or_coloured(run):
    run.recorder.hide('pa"ss word/1')
    run.log('pa"ss word/1\npa\\"ss word/1\npa%22ss%20word%2F1\npa"ss \x1b[31mword/1')
    run.report(Result("x", "fail", (), "Its last lines: api_key='unannounced'"))
    assert stored(run) == [*["********"] * 4, "Its last lines: api_key='********'"]
    assert "unannounced" not in str(run.job.events.last().data)


def test_a_short_password_is_masked_in_the_log_and_not_in_data(run):
    run.job.sealed_secrets = vault.seal('{"sudo_password": "enp1s0"}')
    run.prepare()
    run.log("sudo read enp1s0")
    assert (stored(run), run.recorder.clean({"name": "enp1s0"})) == (
        ["sudo read ********"],
        {"name": "enp1s0"},
    )


def test_a_job_whose_worker_was_taken_for_dead_stops_and_adds_nothing_to_its_log(run):
    endings.end(run.job, Job.State.INTERRUPTED, "error", [])
    run.log("too late")
    with pytest.raises(Cancelled):
        run.sleep(30)
    assert stored(run) == [""]


def test_a_large_batch_is_stored_whole_and_as_django_would(run):
    began, texts = (
        timezone.now(),
        [f"{number}% of 'it' %s" for number in range(3 * recorder.ROWS_AN_INSERT)],
    )
    run.log("\n".join(texts), "a")
    run.mark("Step", ["a"], "running", "half")
    assert stored(run) == [*texts, "Step"]
    [step] = run.job.events.filter(data__isnull=False, at__range=(began, timezone.now()))
    assert (step.number, step.kind, step.data) == (
        len(texts) + 1,
        "step",
        {"state": "running", "note": "half"},
    )
