"""The planner's pages and API, and cluster files on their way through the database."""

import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cluster.models.nodes import Cluster
from cluster.models.planner import ClusterPlan
from cluster.models.team import Entry
from cluster.network.layouts import standard_wiring
from cluster.planner.formats import read_design
from tasks.network import planned
from tests.planner.examples import NVIDIA, OWN


def post(client, route, method="post", **body):
    return getattr(client, method)(f"/api/v1/{route}", body, content_type="application/json")


def test_the_page_answers_a_question_and_keeps_what_was_typed_when_it_cannot(teammate):
    page = teammate.get("/planner", {"nodes": "", "model": ["Qwen3.5-397B-A17B", ""]}).text
    assert (
        "Your models on 3 units: ring of 3" in page,
        "Create a cluster from this plan" in page,
    ) == (
        True,
        False,
    )
    refused = teammate.get("/planner", {"nodes": "4", "model": "<b>llama"})
    assert (refused.status_code, 'value="&lt;b&gt;llama"' in refused.text) == (400, True)
    assert "no model named" in refused.text
    assert "is not a number of units" in teammate.get("/planner/sheet", {"nodes": "four"}).text


def test_the_api_gives_the_plan_and_its_files(teammate):
    question = {"nodes": 6, "layout": "Two switches"}
    found = teammate.get("/api/v1/planner", question | {"model": ["glm", "deepseek"]}).json()
    assert (found["verdict"], found["layout"], len(found["results"])) == ("pass", "two-switches", 2)
    archive = zipfile.ZipFile(io.BytesIO(teammate.get("/planner/files", question).content))
    assert archive.read("plan-6-two-switches/switch2.rsc").decode() == found["files"]["switch2.rsc"]


def test_a_file_comes_out_as_it_went_in_before_during_and_after_enrolment(owner):
    made = post(owner, "cluster-files", text=OWN)
    assert (made.status_code, made.json()["hosts"]) == (
        201,
        ["me@127.0.0.1:2201", "me@127.0.0.1:2202"],
    )
    cluster, design = Cluster.objects.get(name="attic"), read_design(OWN)[0]
    for number, (name, address, port, user, key, _) in enumerate(design.units, 1):
        assert owner.get("/clusters/attic/file").text == OWN
        login = {
            "address": address,
            "port": port,
            "user": user,
            "host_key": key,
            "sealed_password": "sealed",
        }
        cluster.nodes.create(name=name, number=number, machine=name, **login)
        planned.store_details(cluster)
    assert owner.get("/clusters/attic/file").text == OWN
    assert planned.addresses_of(cluster) == design.plan
    cluster.address_plans.create(plan=design.plan.to_json())
    assert owner.delete("/api/v1/clusters/attic/planned").status_code == 204
    assert owner.get("/api/v1/clusters/attic/file").json()["text"] == OWN
    assert dict(cluster.notes.values_list("subject", "text")) == {"ada": "Loud fan", "ada:0": "007"}
    assert {"cluster.import", "plan.drop"} <= set(Entry.objects.values_list("action", flat=True))


def test_an_upload_is_named_after_its_file_and_its_passwords_are_stored_nowhere(owner):
    owner.post(
        "/import-cluster", {"file": SimpleUploadedFile("my lab.json", NVIDIA.encode("utf-16"))}
    )
    page = owner.get("/clusters/my-lab/setup/nodes").text
    assert "me@192.0.2.11:2222\nyou@spark-b.local</textarea>" in page
    assert (
        "hunter2"
        not in f"{page} {list(ClusterPlan.objects.values())} {list(Entry.objects.values())}"
    )


@pytest.mark.parametrize(
    ("text", "said"), [(OWN.replace("attic", "lab"), "already a cluster"), (NVIDIA, "not name")]
)
def test_a_refused_import_changes_nothing(owner, ring, text, said):
    refused = post(owner, "cluster-files", text=text)
    assert (refused.status_code, said in refused.json()["results"][0]["summary"]) == (400, True)
    assert (Cluster.objects.count(), ring.switches.count(), ring.cables.count()) == (1, 0, 3)


def test_a_person_may_say_which_node_a_unit_is(owner):
    post(owner, "planner/clusters", name="new", nodes=4, layout="two-switches")
    cluster = Cluster.objects.get(name="new")
    for number, name in enumerate("abcd", 1):
        cluster.nodes.create(name=name, number=number, machine=name)
    cluster.set_wiring(standard_wiring("abcd", "switch"))
    found = post(owner, "clusters/new/planned", "put", units={"spark1": "d"}).json()
    assert ([row["node"] for row in found["units"]], found["verdict"]) == (list("dabc"), "warn")
    boxes = {cable.a.node: cable.box for cable in cluster.wiring().cables}
    assert boxes == {"d": "switch1", "a": "switch1", "b": "switch2", "c": "switch2"}
    twice = post(owner, "clusters/new/planned", "put", units={"spark1": "d", "spark2": "d"})
    assert twice.json()["results"][0]["summary"] == "d cannot be two units."
