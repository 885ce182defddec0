import json
import re
import subprocess
from html import unescape

import pytest

from cluster.models.jobs import Job
from cluster.models.recipes import Recipe
from cluster.nodes.facts.raw import Raw
from cluster.recipes import catalogue
from cluster.recipes.recipe import read_recipe
from tasks.serving import fit

PAIR = "deepseek-v4-flash-pair"
IN_PLACE = {"HX-Request": "true"}
STEP = "/clusters/lab/setup/launch"


def fits(client):
    return {
        row["name"]: row for row in client.get("/api/v1/clusters/lab/recipes").json()["recipes"]
    }


def click(client, name):
    """Posts that recipe's form in the list, as it stands."""
    action, inner = re.search(
        rf'<form id="run-{name}"[^>]* action="(.*?)"(.*?)</form>', client.get(STEP).text, re.S
    ).groups()
    fields = {}
    for key, value in re.findall(r'name="(\w+)" value="(.*?)"', inner):
        fields.setdefault(key, []).append(unescape(value))
    return client.post(action, fields, headers=IN_PLACE)


def test_one_click_adds_an_entry_and_launches_it_on_free_neighbours(owner, ring):
    ring.deployments.create(recipe="other", state="ready", ranks=[{"node": "spark1", "rank": 0}])
    assert click(owner, PAIR)["HX-Redirect"] == f"/jobs/{Job.objects.get().pk}"
    assert Job.objects.get().params["nodes"] == ["spark2", "spark3"]
    assert Recipe.objects.get(name=PAIR, approved=True).text == catalogue.entries()[PAIR].text


def test_one_click_carries_the_layout_that_fits(owner, ring):
    text = "model: a/b\ndefaults: {tensor_parallel: 4}\nlayouts: {good: [{pipeline: 3}]}"
    Recipe.objects.create(name="own", text=text, approved=True)
    click(owner, "own")
    assert Job.objects.get().params["overrides"] == {
        "tensor_parallel": "1",
        "pipeline_parallel": "3",
    }


def test_a_teammates_entry_awaits_approval(teammate, ring):
    answer = teammate.post(
        "/clusters/lab/launch-from-catalogue", {"recipe": PAIR}, headers=IN_PLACE
    )
    assert "not approved" in answer.text and not Job.objects.exists()
    assert (fits(teammate)[PAIR]["state"], fits(teammate)[PAIR]["stored"]) == ("no", True)


def test_an_edited_recipe_is_never_replaced(owner):
    Recipe.objects.create(name=PAIR.upper(), text="model: my/own")
    assert "differs" in owner.post("/catalogue/add", {"recipe": PAIR}, headers=IN_PLACE).text
    assert Recipe.objects.get().text == "model: my/own"


def test_a_misspelt_name_gets_the_nearest(owner):
    answer = owner.get("/api/v1/catalogue/deepseek-flash-pair")
    assert answer.status_code == 404 and PAIR in answer.text


def test_speeds_are_credited_and_marked(owner):
    assert "Speeds that others have published" in owner.get("/catalogue").text
    speeds = [
        speed
        for entry in owner.get("/api/v1/catalogue").json()["catalogue"]
        for speed in entry["speeds"]
    ]
    assert {(bool(speed["credit"]), speed["run_by_patchbay"]) for speed in speeds} == {
        (True, False)
    }


@pytest.fixture
def authors(tmp_path, monkeypatch):
    """A catalogue of one entry, whose author's repository is a folder here."""
    repository = tmp_path / "repository"
    repository.mkdir()
    (repository / "fix.py").write_text("mended")
    git = ["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"], ["rev-parse", "HEAD"]):
        commit = subprocess.run(
            [*git, *words], check=True, capture_output=True, text=True
        ).stdout.strip()
    text = (
        f"model: a/b\nfiles: [{{path: fix.py, at: /fix.py, repository: {repository}, commit:"
        f" '{commit}'}}]\n"
    )
    monkeypatch.setitem(
        catalogue.entries(), "patched", catalogue.Entry("patched", text, read_recipe(text))
    )
    return repository


def test_a_failed_fetch_is_said_and_adding_again_mends_it(owner, ring, authors):
    away = authors.rename(authors.with_name("away"))
    assert "without its author" in click(owner, "patched").text and not Job.objects.exists()
    assert fits(owner)["patched"]["results"][0]["summary"] == "The recipe lacks fix.py."
    away.rename(authors)
    assert owner.post("/catalogue/add", {"recipe": "patched"}).status_code == 302
    assert Recipe.objects.get().files()["fix.py"].text == "mended"


def test_the_list_uses_what_jobs_have_read(owner, ring):
    text = "model: a/b\ndefaults: {tensor_parallel: 3}"
    Recipe.objects.create(name="own", text=text, approved=True)
    Recipe.objects.create(name="broken", text="model: [")
    assert [fits(owner)[name]["state"] for name in ("own", "broken")] == ["caveat", "no"]

    fit.remember(
        read_recipe(text), json.dumps({"num_hidden_layers": 8, "num_attention_heads": 32}), None
    )
    fit.remember(read_recipe(text), "not JSON", 30 * 2**30)
    job = ring.jobs.create(kind="validate", state="passed", verdict="pass")
    job.observations.create(
        node="spark2", raw=Raw({"/proc/meminfo": f"MemTotal: {100 << 20} kB"}).to_json()
    )
    own = fits(owner)["own"]
    assert own["state"] == "no" and "32 attention heads" in own["results"][0]["summary"]
    assert (own["memory"]["node_gib"], own["memory"]["weights_gib"]) == (100, 10)


def test_the_launch_form_asks_for_restarts(owner, ring):
    Recipe.objects.create(name="own", text="model: a/b", approved=True)
    owner.post("/clusters/lab/start/launch", {"recipe": "own", "restart": "on"})
    assert Job.objects.get().params["restart"] is True
    assert 'name="restart" checked' in owner.get(STEP).text


def test_one_page_of_recipes_is_judged_as_in_the_whole_list(ring):
    for name, size in (("big", 16), ("small", 1), ("unasked", 1)):
        text = f"model: a/b\ndefaults: {{tensor_parallel: {size}}}"
        Recipe.objects.create(name=name, text=text, approved=True)
    page = fit.stored_rows(ring, Recipe.objects.exclude(name="unasked"))
    assert [(row.name, row.fit.state) for row in page] == [("small", "caveat"), ("big", "no")]
    assert page == [row for row in fit.rows(ring) if row.name in ("big", "small")]


def test_the_engine_is_named_in_the_catalogue_and_in_an_export(owner):
    assert owner.get("/api/v1/catalogue/glm-5.3-flash-fp8-ray").json()["engine"] == "vllm"
    assert '<span class="tag">llama-cpp</span>' in owner.get("/catalogue").text
    Recipe.objects.create(name="own", text="command: llama-server -hf a/b")
    assert "runtime: llama-cpp" in owner.get("/recipes/own/export").text
    assert "runtime: llama-cpp" in owner.get("/api/v1/recipes/own/export").json()["text"]
    assert "<dd>llama-cpp</dd>" in owner.get("/recipes/own").text
