import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from cluster import vault
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe

RECIPE = "model: org/tiny\nruntime: vllm\ncontainer: org/image\n"
NODE = {"address": "127.0.0.2", "port": "2222", "user": "other"}


def test_a_password_is_kept_replaced_or_forgotten(owner, ring):
    def stored_after(**more):
        owner.post("/clusters/lab/nodes/spark1/edit", NODE | more)
        return vault.unseal(ring.nodes.get(name="spark1", port=2222).sealed_password)

    assert stored_after(password="first") == "first"
    assert stored_after(password="") == "first"
    assert stored_after(forget_password="on") == ""


def test_a_cable_added_by_hand_is_drawn_as_planned(owner, ring):
    owner.post("/clusters/lab/cables/spark2:1/remove")
    assert ring.cables.count() == 2
    assert (
        "already holds a cable"
        in owner.post("/clusters/lab/add-cable", {"a": "spark1:1", "b": "switch"}).text
    )
    owner.post("/clusters/lab/add-cable", {"a": "spark1:0", "b": "switch"})
    page = owner.get("/clusters/lab/cables/spark1:0").text
    assert "spark1 Port 0 to the switch: Planned" in page


def test_a_recipe_saved_by_a_windows_editor_is_named_by_its_file(owner):
    upload = SimpleUploadedFile("tiny.yaml", RECIPE.replace("\n", "\r\n").encode("utf-16"))
    owner.post("/add-recipe", {"file": upload})
    assert list(Recipe.objects.values_list("name", "text", "approved")) == [("tiny", RECIPE, True)]


def test_a_new_recipe_never_replaces_an_old_one(owner):
    owner.post("/add-recipe", {"name": "tiny", "text": RECIPE})
    again = owner.post(
        "/add-recipe", {"name": " Tiny\u200b", "text": RECIPE.replace("tiny", "other")}
    )
    assert "already a recipe" in again.text
    assert Recipe.objects.get().text == RECIPE


def test_approval_is_of_the_text_that_was_read(owner):
    recipe = Recipe.objects.create(name="tiny", text=RECIPE)

    def read():
        return {
            "version": re.search(r'name="version" value="(.+?)"', owner.get("/recipes/tiny").text)[
                1
            ]
        }

    seen = read()
    recipe.text += "command: reboot\n"
    recipe.save()
    assert "was edited after you opened it" in owner.post("/recipes/tiny/approve", seen).text
    assert not Recipe.objects.get().approved
    owner.post("/recipes/tiny/approve", read())
    assert Recipe.objects.get().approved


@pytest.mark.parametrize(
    "address", ["/people/invite", "/clusters/lab/delete", "/clusters/lab/nodes/spark1/accept-key"]
)
def test_a_teammate_is_refused_what_is_an_admins(teammate, ring, address):
    answer = teammate.post(address)
    assert (answer.status_code, "admin role" in answer.text) == (403, True)
    assert Cluster.objects.exists()


def test_an_invitation_makes_one_account(owner):
    link = re.search(r"/join/[\w-]+", owner.post("/people/invite").text)[0]
    guest, form = (
        Client(),
        {"username": "guest", "password": "a long phrase", "again": "a long phrase"},
    )
    mistyped = guest.post(link, form | {"again": "another"}).text
    assert "differ" in mistyped and 'value="guest"' in mistyped and "a long phrase" not in mistyped
    guest.post(link, form)
    assert not guest.get("/people").wsgi_request.user.is_superuser
    assert guest.get("/people").status_code == 200
    assert Client().post(link, form | {"username": "second"}).status_code == 404


@pytest.mark.parametrize(
    ("kind", "form", "complaint"),
    [
        ("enrol", {"hosts": " \r\n"}, "No unit was given"),
        ("launch", {"recipe": "tiny", "overrides": "port 80"}, "KEY=VALUE"),
        ("validate", {"seconds": "many"}, "seconds"),
        ("dance", {}, "no kind of job"),
    ],
)
def test_a_bad_form_starts_no_job(owner, ring, kind, form, complaint):
    assert complaint in owner.post(f"/clusters/lab/start/{kind}", form).text
    assert not Job.objects.exists()


def test_ticked_hosts_join_the_typed_ones_and_the_password_stays_out_of_the_job(owner, ring):
    form = {
        "hosts": "127.0.0.2:22",
        "found": ["127.0.0.2:22", "127.0.0.3:22"],
        "password": " secret ",
    }
    owner.post("/clusters/lab/start/enrol", form)
    job = Job.objects.get()
    assert job.params["hosts"].split() == form["found"]
    assert "secret" not in str(job.params)
    assert vault.unseal(job.sealed_secrets) == '{"password": " secret "}'
    assert (
        f'href="/jobs/{job.pk}"' in owner.post("/clusters/lab/start/discover").text
    )  # busy, and with what


def test_jobs_are_paged(owner, ring):
    Job.objects.bulk_create(
        Job(cluster=ring, kind="validate", title=f"run {n}.", state="passed") for n in range(31)
    )
    assert "run 0." not in owner.get("/jobs").text
    assert re.findall(r"run \d+\.", owner.get("/jobs?page=2").text) == ["run 0."]
