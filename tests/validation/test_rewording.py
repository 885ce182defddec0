"""What the release stored stays valid, although the findings are worded differently now."""

import gzip
import json
from dataclasses import replace

import pytest

from cluster.models.nodes import Cluster
from cluster.models.validation import StoredEvidence
from cluster.results import Result
from cluster.validation.checks.judge import judge
from cluster.validation.history.alert_messages import message_for, open_causes
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.contents import Bundle
from cluster.validation.reports.bundle.replay import replay
from tasks.validation.acceptances import with_accepted
from tests.replays.test_replays import FOLDER
from tests.validation.checks.host.hosts import evidence_of, unit

AS_RELEASED = Result(
    "memory.last_boot",
    "warn",
    ("a",),
    "On a, the last boot ended out of memory, which likely froze or reset the unit.",
)


def out_of_memory():
    return evidence_of(unit("a", said={"last boot": "NV_ERR_NO_MEMORY"}))


def with_driver(version):
    return evidence_of(unit("a"), unit("b", driver=version))


def with_xids(*numbers):
    log = "\n".join(f"NVRM: Xid (PCI:000f:01:00): {number}, pid=1" for number in numbers)
    return evidence_of(unit("a", said={"kernel log": log}))


def warnings_of(evidence):
    return [result for result in judge(evidence) if result.status == "warn"]


def accepted_before_the_upgrade(evidence, warning, *others):
    cluster = Cluster.objects.create(name="c")
    acceptance = cluster.acceptances.create(key=warning.key, summary=warning.summary, reason="r")
    stored = (*others, replace(warning, status="info", accepted=str(acceptance)))
    job = cluster.jobs.create(kind="validate", results=[result.to_json() for result in stored])
    packed = gzip.compress(json.dumps(Bundle(evidence, stored).to_json()).encode())
    StoredEvidence.objects.create(job=job, packed=packed)
    return cluster


def is_accepted(cluster, warning):
    return bool(with_accepted(cluster, [warning])[0].accepted)


def test_an_acceptance_holds_for_the_old_and_the_new_wording(db):
    cluster = accepted_before_the_upgrade(out_of_memory(), AS_RELEASED)
    [today] = warnings_of(out_of_memory())
    assert today.summary != AS_RELEASED.summary
    assert is_accepted(cluster, today)
    StoredEvidence.objects.all().delete()
    assert is_accepted(cluster, today)
    assert is_accepted(cluster, AS_RELEASED)


def test_an_acceptance_lapses_if_the_facts_changed_along_with_the_wording(db):
    [warning] = warnings_of(with_driver("580.95.05"))
    earlier = replace(warning, summary="b has the driver 580.95.05.")
    cluster = accepted_before_the_upgrade(with_driver("580.95.05"), earlier)
    [changed] = warnings_of(with_driver("580.95.06"))
    assert changed.key == earlier.key
    assert not is_accepted(cluster, changed)
    assert cluster.acceptances.get().state == "lapsed"


def test_a_new_wording_accepts_no_other_warning_of_the_same_check(db):
    today = warnings_of(with_xids(13, 31))
    other, chosen = (replace(result, summary=result.summary + " Old.") for result in today)
    cluster = accepted_before_the_upgrade(with_xids(13, 31), chosen, other)
    marked = with_accepted(cluster, today)
    assert [result.summary for result in marked if result.accepted] == [today[1].summary]


def test_a_reworded_cause_is_not_announced_again():
    causes = open_causes([AS_RELEASED], warnings_of(out_of_memory()))
    assert causes != [AS_RELEASED]
    assert message_for("c", [AS_RELEASED], causes) is None


@pytest.mark.parametrize("name", ["demo-switch-frames", "demo-throttled-pair"])
def test_a_released_bundle_has_the_same_findings_but_for_the_note_that_is_gone(name):
    bundle = files.read((FOLDER / f"{name}.json.gz").read_bytes())
    again = replay(bundle)
    assert {result.summary for result in bundle.judged} - {r.summary for r in again.results}
    expected = ("Only now: pass ", "Only in the validation: info logind.remove_ipc@")
    assert [line for line in again.differences if not line.startswith(expected)] == []
