import pytest
from django.utils import timezone

from cluster.models.monitoring import Destination
from cluster.models.validation import Baseline, ValidationSnapshot
from cluster.validation.history.snapshot import Snapshot
from cluster.validation.history.speeds import key_of
from tasks.notifications import sender
from tests.support.webhook import SECRET, Webhook

MARKUP = "<img src=x>"


@pytest.fixture
def runs(ring):
    """A fast one that warned, and a slow one after an update."""
    wiring, jobs = ring.wiring(), []
    for state, verdict, kernel, gbps in (
        ("passed", "warn", "6.17", 196),
        ("failed", "fail", MARKUP, 26),
    ):
        ending = {
            "state": state,
            "verdict": verdict,
            "output": {"bandwidth": []},
            "ended_at": timezone.now(),
        }
        jobs.append(ring.jobs.create(kind="validate", **ending))
        nodes = {name: {} for name in wiring.nodes} | {"spark1": {"kernel": kernel}}
        found = Snapshot(wiring, nodes, {key_of(wiring.cables[0]): gbps})
        ValidationSnapshot.objects.create(
            job=jobs[-1], snapshot=found.to_json(), speeds=found.speeds
        )
    return [job.pk for job in jobs]


def test_any_two_runs_compare_either_way(owner, runs):
    old, new = runs
    page = owner.get(f"/clusters/lab/compare?before={old}&after={new}").text
    assert (
        "spark1: kernel 6.17 to &lt;img src=x&gt;; its cable in Port 0 fell from 196 to 26 Gb/s"
        in page
    )
    assert MARKUP not in page
    answer = owner.get(f"/api/v1/clusters/lab/compare?before={new}&after={old}").json()
    assert answer["differences"][0] == {
        "subject": "spark1",
        "what": "kernel",
        "before": MARKUP,
        "after": "6.17",
    }
    assert "has no validation" in owner.get(f"/clusters/lab/compare?before={'9' * 30}").text
    assert (
        owner.get("/api/v1/clusters/lab/compare").json()["results"][0]["check"]
        == "history.baseline"
    )


def test_a_run_that_warned_can_be_the_baseline_but_not_one_that_failed(teammate, runs):
    assert "did not pass" in teammate.post(f"/clusters/lab/history/{runs[1]}/baseline").text
    teammate.post(f"/clusters/lab/history/{runs[0]}/baseline")
    assert Baseline.objects.get().job_id == runs[0]


def test_a_cables_chart_has_a_point_a_measurement(owner, runs):
    page = owner.get("/clusters/lab/cables/spark1:0").text
    assert page.index('<circle class="pass"') < page.index('<circle class="fail"')
    assert 'class="chart"' not in owner.get("/clusters/lab/cables/spark1:1").text


def test_a_destination_is_sealed_and_never_shown_again(owner):
    with Webhook() as hook:
        owner.post("/add-destination", {"name": "Team", "url": f"\ufeff{hook.url}\r\n"})
        test = f"/notifications/{Destination.objects.get().pk}/test"
        hook.status = 403
        shown = [
            owner.post(test).text,
            owner.get("/notifications").text,
            owner.get("/api/v1/destinations").text,
        ]
        hook.status = 200
        assert owner.post(test).status_code == 302
    assert all("HTTP status 403" in text and SECRET not in text for text in shown)
    assert SECRET not in str(Destination.objects.values())
    assert hook.titles == ["Test from Patchbay"]


@pytest.mark.parametrize(
    ("name", "url"), [("Team", f"nosuch://{SECRET}"), ("Team", SECRET), (f"json://{SECRET}", "x")]
)
def test_a_refused_destination_is_not_quoted(owner, name, url):
    assert SECRET not in owner.post("/add-destination", {"name": name, "url": url}).text
    assert not Destination.objects.exists()


def test_destinations_are_an_admins(teammate):
    pk = Destination.objects.create(name="Team").pk
    reads = [teammate.get(address) for address in ("/notifications", "/api/v1/destinations")]
    posts = ("/add-destination", f"/notifications/{pk}/test", f"/notifications/{pk}/remove")
    assert {answer.status_code for answer in (*reads, *map(teammate.post, posts))} == {403}


def test_markup_reaches_a_service_that_reads_html_as_text():
    with Webhook() as hook:
        assert sender.send(
            f"{hook.url}?format=html", "fail", "lab has a fault", MARKUP
        ) == sender.Outcome("JSON")
    assert hook.messages[0]["message"].startswith("&lt;img")


def test_compare_never_opens_on_a_validation_against_itself(owner, ring, runs):
    def opens_on():
        return tuple(owner.get("/clusters/lab/compare").context["chosen"].values())

    old, new = runs
    ring.jobs.update(state="passed", verdict="warn")
    assert opens_on() == (str(old), str(new))
    owner.post(f"/clusters/lab/history/{old}/baseline")
    assert opens_on() == ("baseline", str(new))
    owner.post(f"/clusters/lab/history/{new}/baseline")
    assert opens_on() == (str(old), str(new))
    ring.jobs.filter(pk=old).delete()
    assert "needs two validations" in owner.get("/clusters/lab/compare").text
