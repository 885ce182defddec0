"""A kind of job that is written in one file appears everywhere, with no other edit."""

import sys

import pytest

from cluster.models.jobs import Worker
from tasks.jobs import registry, runner
from tasks.nodes import kinds

NEW_KIND = """
from pydantic import Field

from cluster.results import Result
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run


class LabelOutput(JobOutput):
    labels: list[str] = []

    def changes_for_audit(self, passed: bool) -> Json:
        return {"labels": self.labels}


@register("label")
class Label(JobKind[LabelOutput]):
    label = "Print labels"
    changes_cluster = True

    copies: int = Field(1, le=5)

    def run(self, run: Run[LabelOutput]) -> None:
        run.output.labels = list(run.nodes) * self.copies
        run.report(Result("label", "warn", (), f"Printed {len(run.output.labels)} labels."))
"""


@pytest.fixture
def new_kind(tmp_path, monkeypatch):
    (tmp_path / "label.py").write_text(NEW_KIND)
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    monkeypatch.setattr(kinds.__spec__, "submodule_search_locations", kinds.__path__)
    registry.kinds.cache_clear()
    yield
    registry._registered.pop("label")
    del sys.modules["tasks.nodes.kinds.label"]
    registry.kinds.cache_clear()


def start(client, **params):
    body = {"cluster": "lab", "kind": "label", "params": params}
    return client.post("/api/v1/jobs", body, content_type="application/json")


@pytest.mark.django_db(transaction=True)
def test_it_is_in_the_api_the_audit_log_and_the_job_page(new_kind, ring, owner):
    listed = {kind["kind"]: kind for kind in owner.get("/api/v1/job-kinds").json()["kinds"]}
    assert listed["label"]["params"]["properties"]["copies"]["maximum"] == 5
    assert start(owner, copies=6).json()["results"][0]["summary"] == "“copies” must be at most 5."

    number = start(owner, copies=2).json()["id"]
    assert start(owner).status_code == 409  # a cluster runs one changing job at a time
    runner.claim_and_run(number, Worker.objects.create(host="test", pid=1).pk)

    labels = ["spark1", "spark2", "spark3"] * 2
    job = owner.get(f"/api/v1/jobs/{number}").json()
    assert (job["state"], job["output"]) == ("passed", {"labels": labels})
    entries = {row["action"]: row["after"] for row in owner.get("/api/v1/audit").json()["entries"]}
    assert entries["job.start"] == {"kind": "label", "copies": 2}
    assert entries["job.end"] == {"outcome": "passed", "labels": labels}
    page = owner.get(f"/jobs/{number}").text
    assert "Print labels" in page and "Printed 6 labels." in page
