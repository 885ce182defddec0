"""Two people edit the same thing, and notes."""

import re

import pytest

from cluster.models.recipes import Recipe
from cluster.network.layouts import standard_wiring
from cluster.network.wiring import Wiring

RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"
CONNECTION = {"address": "127.0.0.1", "port": "22"}


def field(response, name, form=""):
    return re.search(rf'{form}.*?name="{name}" value="([^"]*)"', response.text, re.DOTALL)[1]


@pytest.mark.parametrize(
    ("page", "form", "action", "name", "others"),
    [
        ("settings", "describe", "describe", "description", {}),
        ("nodes/spark1", "edit-node", "nodes/spark1/edit", "user", CONNECTION),
        ("nodes/spark1", "edit-note", "note", "text", {"subject": "spark1"}),
        ("cables/spark1:0", "edit-note", "note", "text", {"subject": "spark1:0"}),
    ],
)
def test_the_later_save_sees_the_earlier_and_may_replace_it(
    owner, admin, page, form, action, name, others
):
    def shown():
        return admin.get(f"/clusters/lab/{page}")

    opened = others | {"based_on": field(shown(), "based_on", f'id="{form}"')}
    owner.post(action, **opened, **{name: "first_edit"})
    refused = admin.post(action, **opened, **{name: "second_edit"})
    assert "owner changed" in refused.text
    assert "first_edit" in refused.text
    assert "second_edit" not in shown().text

    seen = field(refused, "replaces")
    owner.post(action, **others, **{name: "third_edit"})
    refused = admin.post(action, **opened, replaces=seen, **{name: "second_edit"})
    assert "third_edit" in refused.text
    admin.post(action, **opened, replaces=field(refused, "replaces"), **{name: "second_edit"})
    assert "second_edit" in shown().text


@pytest.mark.parametrize(
    ("method", "route", "name"),
    [
        ("PATCH", "clusters/lab", "description"),
        ("PATCH", "clusters/lab/nodes/spark1", "user"),
        ("PUT", "clusters/lab/notes/spark1", "text"),
    ],
)
def test_the_api_refuses_an_update_of_an_old_version(owner, admin, method, route, name):
    opened = admin.api("GET", route).json()["version"]
    assert owner.api(method, route, {name: "first", "based_on": opened}).status_code == 200
    refused = admin.api(method, route, {name: "second", "based_on": opened})
    assert refused.status_code == 409
    assert "first" in refused.json()["current"].values()
    assert (
        admin.api(method, route, {name: "second", "based_on": refused.json()["version"]}).json()[
            name
        ]
        == "second"
    )


def test_a_recipes_editor_sees_the_others_lines_and_outlives_a_deletion(ann, bob):
    ann.post("/add-recipe", name="r", text=RECIPE)
    ann.post("/recipes/r/save", text=RECIPE.replace(":1", ":2"), based_on=1)
    mine = {"text": RECIPE.replace("tiny", "huge"), "based_on": 1}
    refused = bob.post("/recipes/r/save", **mine)
    assert "by ann" in refused.text
    assert "+container: acme/vllm:2" in refused.text
    ann.post("/recipes/r/delete")
    refused = bob.post("/recipes/r/save", **mine, replaces=field(refused, "replaces"))
    assert "deleted after you opened it" in refused.text
    bob.post("/recipes/r/save", **mine, replaces=field(refused, "replaces"))
    assert "huge" in Recipe.objects.get().text


def test_an_edited_plan_does_not_undo_an_apply_made_since(ring, ann):
    opened = ann.api("GET", "clusters/lab/plan").json()["version"]
    addresses = [{"node": "spark1", "port": 0, "half": "A", "address": "10.9.8.7/24"}]
    ring.address_plans.create(plan={"origin": "edited", "mtu": 9000, "addresses": addresses})
    refused = ann.post("start/preview", source="edited", mtu="9000", based_on=opened)
    assert "changed the address plan" in refused.text
    assert "10.9.8.7/24" in refused.text
    assert not ring.jobs.exists()


def test_a_cables_note_outlasts_a_discovery_that_missed_the_cable(ring, ann):
    wiring = standard_wiring(("spark1", "spark2", "spark3"), "ring")
    near, far = (end.key for end in wiring.cables[0].ends)
    ann.api("PUT", f"clusters/lab/notes/{near}", {"text": "\ufeffborrowed\r\n<b>from</b> the lab "})
    ring.set_wiring(Wiring(wiring.nodes, wiring.cables[1:]))
    page = ann.get("/clusters/lab/cables").text
    assert "no longer recorded" in page
    assert "&lt;b&gt;from" in page
    ring.set_wiring(wiring)
    assert "no longer recorded" not in ann.get("/clusters/lab/cables").text
    assert (
        ann.api("GET", f"clusters/lab/notes/{far}")
        .json()["text"]
        .startswith("borrowed\n<b>from</b> the lab")
    )


def test_a_note_needs_a_subject_has_a_limit_and_goes_with_its_node(ring, ann):
    assert "no node or cable" in ann.post("note", subject="spark9", text="x").text
    assert "at most 4000" in ann.post("note", subject="spark1", text="x" * 4001).text
    for subject, text in (("spark1", "a"), ("SPARK2", "b"), ("spark3", "c"), ("spark3", " ")):
        ann.post("note", subject=subject, text=text)
    ring.nodes.get(name="spark1").forget()
    assert [
        (row["subject"], row["text"])
        for row in ann.api("GET", "clusters/lab/notes").json()["notes"]
    ] == [("spark2", "b")]
