"""Roles, invitations and deactivation."""

import re
from base64 import b64encode

import pytest

from cluster.models.jobs import Job
from cluster.models.recipes import Recipe
from cluster.models.team import Entry
from tasks.team.people import accounts
from tests.support.crowd import PASSWORD

RECIPE = "model: a/b\ncontainer: c\n"


def join(browser, link, name):
    return browser.post(link, {"username": name, "password": PASSWORD, "again": PASSWORD})


def roles_of(browser):
    return browser.api("GET", "me").json()["roles"]


def invite(browser, **body):
    return browser.api("POST", "invitations", body)


def test_an_invitation_carries_its_role_to_its_clusters_only(owner, browser):
    link = invite(owner, role="viewer", clusters=["LAB"], note=" for\u00a0the  wall ").json()[
        "link"
    ]
    (listed,) = owner.api("GET", "invitations").json()["invitations"]
    assert (listed["note"], listed["clusters"], "link" in listed) == (
        "for the wall",
        ["lab"],
        False,
    )
    guest = browser()
    join(guest, link, "guest")
    assert roles_of(guest) == {"lab": "viewer"}
    assert owner.api("GET", "invitations").json()["invitations"] == []
    assert [*Entry.objects.values_list("action", flat=True)] == [
        "role.set",
        "invitation.accept",
        "invitation.create",
    ]
    assert link.rpartition("/")[2] not in str([*Entry.objects.values()])


def test_a_revoked_invitation_makes_no_account(owner, browser):
    made = invite(owner, clusters=["lab"]).json()
    owner.api("DELETE", f"invitations/{made['id']}")
    assert join(browser(), made["link"], "guest").status_code == 404


def test_an_account_takes_an_invitations_role_but_loses_none(owner, account):
    member = account("member", lab="admin")
    member.post(
        invite(owner, role="viewer", clusters=["lab", "annex"]).json()["link"], {"accept": ""}
    )
    assert roles_of(member) == {"lab": "admin", "annex": "viewer"}


def test_a_clusters_admin_gives_no_more_than_they_hold_and_only_while_they_hold_it(
    owner, account, browser
):
    keeper = account("keeper", lab="admin", annex="operator")
    for beyond in ({"clusters": ["lab"], "panel_admin": True}, {"clusters": ["lab", "annex"]}, {}):
        assert invite(keeper, **beyond).status_code == 403
    assert keeper.post("/clusters/lab/people/invite", {"role": "panel"}).status_code == 403
    invite(owner, clusters=["lab", "annex"])
    made = invite(keeper, role="admin", clusters=["lab"]).json()
    assert [one["id"] for one in keeper.api("GET", "invitations").json()["invitations"]] == [
        made["id"]
    ]
    owner.api("PUT", "clusters/lab/members/keeper", {"role": "operator"})
    assert join(browser(), made["link"], "keeper2").status_code == 404


def test_the_command_lines_invitation_is_for_the_clusters_that_are_named(clusters, browser):
    for name, secret, held in (
        ("none", accounts.invite(False), {}),
        (
            "all",
            accounts.invite(False, "operator", [accounts.EVERY_CLUSTER]),
            {"lab": "operator", "annex": "operator"},
        ),
        ("one", accounts.invite(False, "viewer", ["Annex"]), {"annex": "viewer"}),
    ):
        guest = browser()
        join(guest, f"/join/{secret}", name)
        assert roles_of(guest) == held
    accounts.reset_password(accounts.person("one"), PASSWORD)
    unnamed = Entry.objects.filter(action__in=("invitation.create", "password.reset"))
    assert {entry.who for entry in unnamed} == {"command line"}


def test_the_command_line_warns_of_a_link_with_no_role_and_needs_no_name_for_the_only_cluster(
    clusters,
):
    assert [result.status for result in accounts.role_given_by(accounts.invite(False))] == ["warn"]
    clusters["annex"].delete()
    assert (
        accounts.role_given_by(accounts.invite(False))[0].summary
        == "It makes them operator of lab."
    )


def test_the_page_ticks_no_cluster(owner):
    assert re.findall(r'name="clusters" value="\w+"([^>]*)>', owner.get("/people").text) == ["", ""]
    assert "an account with no role" in owner.post("/people/invite", {"role": "operator"}).text


@pytest.mark.parametrize("role", ["operator", "none"])
def test_a_clusters_admin_steps_down_only_on_purpose(account, role):
    keeper, form = account("keeper", lab="admin"), {"username": "Keeper ", "role": role}
    assert "Step down" in keeper.post("/clusters/lab/people/role", form).text
    assert roles_of(keeper) == {"lab": "admin"}
    keeper.post("/clusters/lab/people/role", form | {"step_down": "true"})
    assert roles_of(keeper).get("lab", "none") == role


def test_a_clusters_admin_cannot_move_a_node_onto_another_clusters_clone(clusters, owner, account):
    for number, (cluster, name, key) in enumerate(
        [("lab", "a", "same"), ("lab", "b", "own"), ("annex", "c", "same")]
    ):
        fields = {
            "address": f"192.0.2.{number + 1}",
            "user": "nvidia",
            "host_key": f"ssh-ed25519 {b64encode(key.encode()).decode()}",
        }
        clusters[cluster].nodes.create(name=name, machine=name, number=number + 1, **fields)
    keeper, move = account("keeper", lab="admin"), {"address": "192.0.2.3"}
    assert keeper.api("PATCH", "clusters/lab/nodes/a", move).status_code == 403
    assert clusters["lab"].nodes.get(name="a").address == "192.0.2.1"
    assert keeper.api("PATCH", "clusters/lab/nodes/a", {"user": "other"}).status_code == 200
    assert keeper.api("PATCH", "clusters/lab/nodes/b", {"address": "192.0.2.9"}).status_code == 200
    assert owner.api("PATCH", "clusters/lab/nodes/a", {"address": "192.0.2.8"}).status_code == 200


def test_a_change_of_role_holds_at_once_and_is_audited(owner, account):
    member = account("member", lab="viewer")
    owner.post("/clusters/lab/people/role", {"username": " Member\u200b", "role": "Operator"})
    assert roles_of(member) == {"lab": "operator"}
    owner.api("DELETE", "clusters/lab/members/member")
    assert member.get("/clusters/lab/").status_code == 404
    changes = [
        (entry.before["role"], entry.after["role"])
        for entry in Entry.objects.filter(cluster_name="lab")
    ]
    assert changes == [("operator", None), ("viewer", "operator")]
    assert (
        "is not a role"
        in owner.post("/clusters/lab/people/role", {"username": "member", "role": "king"}).text
    )


def test_an_outsider_cannot_tell_a_cluster_from_none(account, clusters):
    outsider = account("outsider", annex="admin")
    asked = ("/clusters/lab/", "/api/v1/clusters/lab", "/api/v1/jobs?cluster=lab")
    hidden = [(answer.status_code, answer.text) for answer in map(outsider.get, asked)]
    clusters["lab"].delete()
    assert hidden == [(answer.status_code, answer.text) for answer in map(outsider.get, asked)]


@pytest.mark.parametrize("change", [{"active": False}, {"panel_admin": False}])
def test_the_last_admin_stays(owner, account, change):
    accounts.admit_local_token()  # an admin too, but no person
    account("retired", panel=True)
    assert owner.api("PATCH", "people/retired", {"active": False}).status_code == 200
    assert "last admin" in owner.api("PATCH", "people/owner", change).text
    assert owner.api("PATCH", f"people/{accounts.LOCAL_USER}", change).status_code == 404
    owner.api("PATCH", "people/retired", {"active": True})
    assert owner.api("PATCH", "people/owner", change).status_code == 200


def test_reactivating_revives_no_login_token_or_link(owner, account, browser):
    leaver = account("leaver", lab="admin")
    script = browser(leaver.api("POST", "tokens", {"name": "script"}).json()["secret"])
    link = invite(leaver, clusters=["lab"]).json()["link"]
    owner.api("PATCH", "people/leaver", {"active": False})
    assert "deactivated" in browser().log_in("leaver").text
    owner.api("PATCH", "people/leaver", {"active": True})
    assert (leaver.who, script.who, browser().get(link).status_code) == (None, None, 404)
    leaver.log_in("leaver")
    assert roles_of(leaver) == {"lab": "admin"}


def launch(browser, overrides, **more):
    params = {"recipe": "tiny", "overrides": overrides, "dry_run": True}
    return browser.api(
        "POST", "jobs", {"cluster": "lab", "kind": "launch", "params": params, **more}
    )


@pytest.mark.parametrize(
    "overrides",
    [
        {"chat_template": "/tmp/mine.jinja"},
        {"--Tool-Parser-Plugin": "mine.py"},
        {"speculative_config": '{"model": "mine/draft"}'},
        {"package": "1"},
        {"port": "8000; id"},
        {"served_model_name": "$(id)"},
        {"api_key": "a\nb"},
    ],
)
def test_only_a_clusters_admin_sets_what_could_choose_code(account, overrides):
    operator = account("ops", lab="operator", annex="admin")
    assert launch(operator, overrides).status_code == 403
    assert launch(operator, {}, secrets=overrides).status_code == 403
    assert not Job.objects.exists()
    assert launch(account("keeper", lab="admin"), overrides).status_code == 201


def test_an_operator_tunes_a_launch(account):
    tuned = {
        "port": "8001",
        "max-model-len": "32k",
        "gpu_memory_utilization": "0.7",
        "api_key": "sk-mine-123456",
    }
    assert (
        launch(
            account("ops", lab="operator"), tuned, secrets={"sudo_password": "a b; c"}
        ).status_code
        == 201
    )


def test_below_the_panels_admin_a_recipe_can_only_be_proposed(owner, account):
    keeper = account("keeper", lab="admin", annex="admin")
    for text in (RECIPE, RECIPE + "description: mine\n"):
        assert keeper.api("PUT", "recipes/tiny", {"text": text}).status_code == 200
    assert not Recipe.objects.get().approved
    owner.api("POST", "recipes/tiny/approve", {})
    assert keeper.api("PUT", "recipes/TINY", {"text": RECIPE}).status_code == 403
    assert Recipe.objects.values_list("approved", "version").get() == (True, 2)
