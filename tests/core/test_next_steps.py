"""Pages that say what to do next."""

import pytest
from django.contrib.auth.models import User
from django.http import QueryDict
from django.urls import reverse

from cluster.models.nodes import Cluster
from cluster.network.layouts import standard_wiring
from cluster.results import Problem, Result
from tasks.recipes import library
from web.jobs import forms


@pytest.mark.parametrize(
    ("models", "size", "words"),
    [
        (["crs812"], 5, None),
        (["crs812"], 6, "ports for 6 units, so this leaves none free."),
        (
            ["crs812"],
            7,
            (
                "Your MikroTik CRS812 has 200G ports for 6 units, not 7.</strong> Use a larger"
                " switch, or two"
            ),
        ),
        (["crs812"] * 2, 9, None),
        (["crs812"] * 2, 11, "Your 2 MikroTik CRS812s have 200G ports for 10 units, not 11."),
        (["other"], 16, None),
        ([], 6, None),
        ([], 7, "A MikroTik CRS812 has 200G ports for 6 units, not 7."),
    ],
)
def test_growing_says_when_the_switch_is_full(owner, ring, models, size, words):
    ring.set_wiring(standard_wiring(ring.wiring().nodes, "switch"))
    for number, model in enumerate(models):
        ring.switches.create(name=f"core{number}", model=model)
    page = owner.get(f"/clusters/lab/grow?size={size}").text
    assert words in page if words else 'id="room"' not in page


def test_a_newcomer_is_drawn_on_the_switch_that_there_is(owner, ring):
    ring.set_wiring(standard_wiring(ring.wiring().nodes, "switch"))
    core = ring.switches.create(name="core")
    for node in ring.nodes.all():
        core.ports.create(name=f"port{node.number}", node=node)
    page = owner.get("/clusters/lab/grow?size=4").text
    assert (
        page.count('<g class="switch">') == 1 and "Plug a cable from new1 Port 0 to core." in page
    )


def test_an_approved_recipe_leads_to_its_launch_on_the_clusters_that_one_operates(teammate):
    admin = User.objects.create_superuser("admin")
    Cluster.objects.create(name="other").nodes.create(name="n", number=1, machine="n")
    library.save_recipe(admin, "unread", "model: a/b\ncontainer: c\n", approves=False, unread=True)
    library.save_recipe(admin, "read", "model: a/b\ncontainer: c\n")
    assert "Launch on" not in teammate.get("/recipes/unread").text
    page = teammate.get("/recipes/read").text
    assert page.count("Launch on") == 1 and "/clusters/lab/setup/launch?recipe=read" in page


def test_an_invitation_says_when_its_address_is_of_no_use_elsewhere(owner, settings):
    def warns():
        form = {"role": "panel", "note": settings.PUBLIC_URL}
        return "works only on the panel" in owner.post("/people/invite", form).text

    settings.PUBLIC_URL = "http://127.0.0.1:7420"
    assert warns()
    settings.PUBLIC_URL = "https://panel.example"
    assert not warns()


def test_the_switches_page_does_not_pass_what_a_later_validation_failed(owner, ring):
    def changed():
        ring.jobs.create(
            kind="switch_apply",
            state="passed",
            results=[Result("s", "pass", (), "Taken.").to_json()],
        )
        return owner.get("/clusters/lab/switches").text

    ring.switches.create(name="core", address="127.0.0.1")
    changed()
    fault = Result("switch.l2mtu", "fail", (), "core drops jumbo frames.", repair="switch")
    ring.jobs.create(kind="validate", state="failed", verdict="fail", results=[fault.to_json()])
    page = owner.get("/clusters/lab/switches").text
    assert fault.summary in page and "Preview the change" in page
    assert fault.summary not in changed()


def test_a_measurement_that_was_refused_says_why_and_offers_force(owner, ring):
    refusal = Result("deployment.running", "unknown", (), "Bandwidth was not measured.")
    attempt = {"kind": "validate", "params": {"full": True}, "exclusive": True}
    ring.jobs.create(
        **attempt, state="errored", results=[refusal.to_json()], output={"bandwidth": []}
    )
    page = owner.get("/clusters/lab/bandwidth").text
    assert refusal.summary in page and 'name="force"' in page


def test_a_models_page_opens_when_its_key_cannot_be_read(owner, ring):
    model = ring.deployments.create(
        recipe="r", model="a/b", state="ready", sealed_secrets="of another vault"
    )
    assert "Show the API key" in owner.get(f"/clusters/lab/deployments/{model.pk}").text
    assert "vault.key" in owner.post(f"/clusters/lab/deployments/{model.pk}/key").text


def test_a_pasted_recipe_is_asked_for_its_name(owner):
    assert (
        "needs a name"
        in owner.post(reverse("recipe-add"), {"text": "model: a/b\ncontainer: c\n"}).text
    )


def test_a_doubt_about_an_imported_file_is_a_warning(owner):
    page = owner.post(
        "/import-cluster", {"text": "name: a\nname: b\nhosts: [one, two]\n"}, follow=True
    ).text
    assert "banner pass flash" in page and "banner warn flash" in page


def test_numbers_may_be_listed_with_commas_but_are_not_split_at_thousands():
    assert forms.job_params("bench", QueryDict("recipe=r&streams=1,2, 4")).streams == [1, 2, 4]
    with pytest.raises(Problem):
        forms.job_params("bench", QueryDict("recipe=r&prompt_tokens=16,384"))
