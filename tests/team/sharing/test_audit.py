import csv
import io
import json
import re

from asgiref.sync import async_to_sync

from cluster import audit
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.team import Entry
from tasks.jobs import endings
from tasks.team import audit_search

RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"
TOKEN = "hf_" + "t" * 30


def found(person, **query):
    return person.api("GET", "audit", **query).json()["entries"]


@async_to_sync
async def whole(response):
    return b"".join([piece async for piece in response.streaming_content])


def test_each_edit_is_recorded_with_its_before_and_after_and_no_secret(ring, owner):
    owner.post("describe", description="upstairs")
    owner.post("describe", description="upstairs")
    owner.post(
        "nodes/spark1/edit", address="127.0.0.2", port="22", user="me", password="planted-password"
    )
    owner.post("cables/spark1:0/remove")
    owner.post("watcher", enabled="false")
    owner.post("add-schedule", every="day", at="03:00", zone="UTC")
    owner.post("/add-recipe", name="r", text=RECIPE + f"env: {{HF_TOKEN: {TOKEN}}}\n")
    owner.post("/add-recipe", name="s", text=RECIPE)
    owner.post("/recipes/s/save", text=RECIPE.replace(":1", ":2"))
    owner.post("/recipes/r/delete")
    owner.start("launch", recipe="s", overrides={"api_key": "planted-key"})

    entries = {entry["action"]: entry for entry in found(owner, who="OWNER")}
    assert {
        "cable.remove",
        "schedule.add",
        "recipe.add",
        "recipe.delete",
        "job.start",
    } <= entries.keys()
    sides = {action: (entry["before"], entry["after"]) for action, entry in entries.items()}
    assert sides["cluster.edit"] == ({"description": ""}, {"description": "upstairs"})
    assert sides["job.start"][1] == {
        "kind": "launch",
        "recipe": "s",
        "given in secret": ["api_key"],
    }
    assert sides["watcher.switch"] == ({"enabled": True}, {"enabled": False})
    assert sides["node.edit"] == (
        {"address": "127.0.0.1", "password": "none"},
        {"address": "127.0.0.2", "password": "stored"},
    )
    assert [side["text"] for side in sides["recipe.edit"]] == [
        "container: acme/vllm:1",
        "container: acme/vllm:2",
    ]
    assert len(found(owner, action="cluster")) == 1
    assert not re.search(f"planted|{TOKEN}", str(list(Entry.objects.values())))


def test_a_jobs_end_says_what_it_changed_and_outlasts_the_job(ring, admin):
    job = Job.objects.get(pk=admin.start("remove", node="spark3").json()["id"])
    ring.nodes.get(name="spark3").forget()
    endings.end(job, Job.State.PASSED, "pass", [])
    admin.api("DELETE", f"jobs/{job.pk}")
    deleted, end, start = found(admin, action="job")
    assert (deleted["action"], start["after"]) == (
        "job.delete",
        {"kind": "remove", "node": "spark3"},
    )
    assert (end["who"], end["after"]) == ("admin", {"outcome": "passed"})
    assert sorted(key.split()[0] for key in end["before"]) == ["cable", "cable", "node"]


def test_a_jobs_entries_name_its_token(ring, ann):
    endings.end(Job.objects.get(pk=ann.start("reboot").json()["id"]), Job.State.PASSED, "pass", [])
    ann.post("start/validate")
    token = f"test (token {ann.user.tokens.get().pk})"
    assert [entry["token"] for entry in found(ann, action="job")] == [None, token, token]
    assert ann.get("/audit", q=f'"{token}"').text.count(f"with {token}") == 2


def test_a_reader_sees_only_their_clusters_and_the_recipes(ring, ann, owner, outsider):
    other, gone = (Cluster.objects.create(name=name) for name in ("other", "gone"))
    for action, cluster in (("node.edit", ring), ("node.edit", other), ("node.edit", gone)):
        audit.record(owner.user, action, f"target-{cluster}", cluster)
    audit.record(owner.user, "person.edit", "target-person")
    audit.record(owner.user, "recipe.add", "target-recipe")
    gone.delete()
    everything = {"lab", "other", "gone", "person", "recipe"}
    for person, expected in ((ann, {"lab", "recipe"}), (outsider, {"recipe"}), (owner, everything)):
        texts = [person.get("/audit").text, person.api("GET", "audit").text]
        texts += [
            whole(each).decode()
            for each in (person.get("/audit/export"), person.api("GET", "audit/export"))
        ]
        assert [set(re.findall(r"target-(\w+)", text)) for text in texts] == [expected] * 4
    assert ann.api("GET", "audit", cluster="other").status_code == 404


def test_a_search_finds_any_value_in_any_case_and_script(ring, ann):
    audit.record(ann.user, "note.edit", "spark1", ring, after={"note": "Lüfter GRÖSSER, 100% sure"})
    audit.record(None, "job.start", "Validate", ring, after={"note": "sure 100"})
    wanted = {"größer SPARK1": 1, "100%": 1, "sure 100": 2, '"sure 100"': 1, "%": 1, "_": 0}
    assert {words: len(found(ann, q=words)) for words in wanted} == wanted
    assert [entry["target"] for entry in found(ann, who="patchbay")] == ["Validate"]
    assert (len(found(ann, since="1h")), len(found(ann, until="yesterday"))) == (2, 0)
    assert "not a time" in ann.get("/audit", since="01/02/2026").text


def test_pages_and_exports_give_every_entry_once(ring, ann):
    count = audit_search.ROWS_A_READ + 1
    Entry.objects.bulk_create(
        Entry(action="note.edit", target=f"t{n}", cluster=ring) for n in range(count)
    )
    exported = json.loads(whole(ann.get("/clusters/lab/audit/export", format="json")))["entries"]
    assert [entry["target"] for entry in exported] == [f"t{n}" for n in reversed(range(count))]
    first = ann.get("/clusters/lab/audit", action="note").text
    audit.record(ann.user, "note.edit", "meanwhile", ring)
    second = ann.get(
        "/clusters/lab/audit", before=re.search(r'action=note&amp;before=(\d+)">Older', first)[1]
    ).text
    assert re.findall(r'id="entry-(\d+)"', first + second) == [
        str(entry["id"]) for entry in exported[:60]
    ]


def test_hostile_text_stays_text_in_a_page_and_a_spreadsheet(ring, ann):
    targets = ["=1+1", " +1", "-1", "@SUM(A1)", "\t=1", "a;=1", 'a\n"=1', "<script>é\0"]
    for target in targets:
        audit.record(ann.user, "note.edit", target, ring, after={"<i>": target})
    assert not re.search("<script>é|<i>", ann.get("/audit").text)
    text = whole(ann.get("/audit/export")).decode("utf-8-sig")
    for separator in ",;\t":
        cells = [
            cell
            for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            for cell in row
        ]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert (len(rows), rows[-1]["target"], rows[0]["target"]) == (
        len(targets),
        "'=1+1",
        "<script>é\ufffd",
    )
