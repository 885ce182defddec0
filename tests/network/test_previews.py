"""A preview belongs to its maker, and an earlier plan can be previewed again."""

import re

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from cluster.network.addresses import offline_plan
from cluster.network.addresses.addressing import allocate, read_range
from cluster.network.plan import Plan
from cluster.results import Result
from tasks.recipes import library

APPLY, NETWORK = "/clusters/lab/setup/apply", "/clusters/lab/setup/network"


def preview(cluster, maker, within):
    numbers = dict(cluster.nodes.values_list("name", "number"))
    plan = Plan(allocate(cluster.wiring(), (), numbers, {}, {}, read_range(within)))
    return cluster.jobs.create(
        kind="preview",
        state="passed",
        started_by=User.objects.get_or_create(username=maker)[0],
        params={"source": "automatic", "within": within},
        output={"plan": plan.to_json(), "changed": list(numbers)},
    )


def press(client, page, form):
    """Sends a form's hidden fields, and returns the answer."""
    action, body = re.search(
        rf'<form id="{form}"[^>]* action="(.*?)"(.*?)</form>', page, re.DOTALL
    ).groups()
    fields = {}
    for name, value in re.findall(r'<input type="hidden" name="(.*?)"(?: value="(.*?)")?', body):
        fields.setdefault(name, []).append(value)
    return client.post(action, fields)


def test_apply_shows_and_makes_the_readers_own_preview(owner, ring):
    preview(ring, "ann", "10.2.0.0/16")
    assert "Nothing is ready to apply" in owner.get(APPLY).text
    mine, _ = preview(ring, "owner", "10.1.0.0/16"), preview(ring, "ann", "10.2.0.0/16")
    for page in (owner.get(NETWORK).text, owner.get(APPLY).text):
        assert "10.1.1.1/24" in page and "10.2.1.1" not in page
    press(owner, page, "apply")
    assert ring.jobs.get(kind="apply").params["preview"] == mine.pk


def test_an_open_apply_page_keeps_its_preview_when_the_same_account_makes_another(owner, ring):
    first, _ = preview(ring, "owner", "10.1.0.0/16"), preview(ring, "owner", "10.2.0.0/16")
    assert "10.1.1.1/24" in owner.get(APPLY, {"preview": first.pk}).text


@pytest.mark.parametrize("path", [APPLY, NETWORK, "/jobs/{job}"])
def test_a_preview_that_the_nodes_no_longer_fit_is_repeated_by_one_button(owner, ring, path):
    refusal = Result("network.preview", "fail", (), "The nodes have changed.", "Preview again.")
    params = {"preview": preview(ring, "owner", "10.1.0.0/16").pk}
    job = ring.jobs.create(
        kind="apply", state="errored", params=params, results=[refusal.to_json()]
    )
    page = owner.get(path.format(job=job.pk)).text
    assert 'id="apply"' not in page and 'id="first-preview"' not in page
    assert press(owner, page, "again")["Location"] == NETWORK
    assert ring.jobs.get(state="queued").params["within"] == "10.1.0.0/16"


@pytest.mark.parametrize("path", [APPLY, NETWORK, "/clusters/lab/network"])
def test_a_rolled_back_plan_is_previewed_by_one_button(owner, ring, path):
    plan = Plan(offline_plan.plan_for(ring.wiring()).addresses, mtu=4200)
    ring.address_plans.create(plan=plan.to_json(), change="1", rolled_back_at=timezone.now())
    press(owner, owner.get(path).text, "restore-plan")
    asked = Plan.from_json(ring.jobs.get(kind="preview").params["plan"])
    assert (asked.addresses, asked.mtu) == (plan.addresses, 4200)


def test_adopt_is_offered_once_a_node_has_an_address(owner, ring):
    ring.nodes.update(profile={"addresses": {"0A": []}})
    assert 'value="adopt"' not in owner.get(NETWORK).text
    ring.nodes.filter(name="spark2").update(profile={"addresses": {"0A": ["10.0.0.2/24"]}})
    assert 'value="adopt"' in owner.get(NETWORK).text


def test_anothers_launch_preview_fills_in_nothing(teammate, ring):
    admin = User.objects.create_superuser("admin")
    for name in ("first", "second"):
        library.save_recipe(admin, name, "model: a/b\ncontainer: c\n")
    params = {"recipe": "second", "dry_run": True, "overrides": {"port": "8123"}}
    ring.jobs.create(
        kind="launch", state="passed", title="Preview second", started_by=admin, params=params
    )
    assert (
        'name="recipe" value="first" data-pinned' in teammate.get("/clusters/lab/setup/launch").text
    )
    page = teammate.get("/clusters/lab/setup/launch?recipe=second").text
    assert "8123" not in page and "Preview second" not in page


def test_anothers_enrolment_neither_fills_nor_empties_the_form(owner, ring):
    def form_id():
        return re.search(r'<form id="(enrol-\d+)"', owner.get("/clusters/lab/setup/nodes").text)[1]

    before, ann = form_id(), User.objects.create_user("ann")
    ring.nodes.create(name="spark4", number=4, machine="4")
    ring.jobs.create(kind="enrol", state="passed", started_by=ann)
    ring.jobs.create(kind="enrol", state="errored", started_by=ann, params={"hosts": "hers.local"})
    assert form_id() == before and "hers.local" not in owner.get("/clusters/lab/setup/nodes").text
