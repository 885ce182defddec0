"""Nothing outlives the token, the role or the person that made it."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.utils import timezone

from cluster import home
from cluster.models.jobs import Job
from cluster.models.team import (
    Entry,
    Invitation,
    Membership,
    Notice,
    Reservation,
    StatusLink,
    Token,
)
from tasks.team.people import accounts
from tests.support.crowd import PASSWORD

NEW = {"password": "another long phrase", "again": "another long phrase"}
EVERYTHING = {"token", "invitation", "status link", "reservation", "job"}


@pytest.fixture
def keeper(account, clusters):
    clusters["lab"].nodes.create(name="spark1", number=1, address="127.0.0.1", user="me")
    return account("keeper", lab="admin", annex="admin")


def token_of(browser, **more):
    return browser.api("POST", "tokens", {"name": "script", "role": "admin", **more}).json()


def make_everything(maker, browser):
    """Returns a function that names what still works."""
    script = browser(token_of(maker, cluster="lab")["secret"])
    invitation = maker.api("POST", "invitations", {"clusters": ["lab"]}).json()["link"]
    status = maker.api("POST", "clusters/lab/status-links", {}).json()["link"]
    maker.api("POST", "clusters/lab/reservations", {"until": "2h"})
    job = maker.api("POST", "jobs", {"cluster": "lab", "kind": "validate"}).json()["id"]

    def in_force():
        works = {
            "token": script.who,
            "invitation": browser().get(invitation).status_code == 200,
            "status link": browser().get(f"{status}/json").status_code == 200,
            "reservation": Reservation.objects.exists(),
            "job": Job.objects.get(pk=job).is_active,
        }
        return {name for name in works if works[name]}

    assert in_force() == EVERYTHING
    return in_force


def test_one_action_ends_the_password_sessions_tokens_and_links(owner, keeper, browser):
    in_force = make_everything(keeper, browser)
    User.objects.get(username="keeper").identities.create(
        issuer="https://sso.example", subject="intruder"
    )
    link = owner.api("POST", "people/keeper/revoke-access").json()["link"]
    assert (keeper.who, browser().log_in("keeper").status_code, in_force()) == (
        None,
        200,
        {"reservation"},
    )
    fresh = browser()
    fresh.post(link, NEW)
    assert fresh.api("GET", "me").json()["roles"] == {"lab": "admin", "annex": "admin"}
    assert not User.objects.get(username="keeper").identities.exists()


def test_nobody_revokes_their_own_access(owner, browser):
    for caller in (owner, browser(token_of(owner)["secret"])):
        assert "lock you out" in caller.api("POST", "people/owner/revoke-access").text
    assert browser().log_in("owner").status_code == 302


@pytest.mark.parametrize("way", ["link", "command line", "own change"])
def test_a_password_reset_ends_tokens_and_links(owner, keeper, browser, way):
    in_force = make_everything(keeper, browser)
    if way == "link":
        browser().post(owner.api("POST", "people/keeper/password-reset").json()["link"], NEW)
    elif way == "command line":
        accounts.reset_password(accounts.person("keeper"), NEW["password"])
    else:
        assert 'name="revoke" checked' in keeper.get("/password").text
        keeper.post("/password", NEW | {"old": PASSWORD, "revoke": "on"})
    assert (in_force(), keeper.who) == ({"reservation"}, "keeper" if way == "own change" else None)


def test_a_change_of_password_may_keep_them(keeper, browser):
    in_force = make_everything(keeper, browser)
    assert (
        keeper.api("POST", "me/password", {"old": PASSWORD, "new": NEW["password"]}).status_code
        == 204
    )
    assert in_force() == EVERYTHING


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (("PATCH", "people/keeper", {"active": False}), set()),
        (("DELETE", "clusters/lab/members/keeper"), set()),
        (("PUT", "clusters/lab/members/keeper", {"role": "viewer"}), {"token"}),
        (
            ("PUT", "clusters/lab/members/keeper", {"role": "operator"}),
            {"token", "reservation", "job"},
        ),
        (("DELETE", "clusters/annex/members/keeper"), EVERYTHING),
    ],
)
def test_what_a_lost_role_made_ends_and_does_not_come_back(owner, keeper, browser, change, left):
    in_force = make_everything(keeper, browser)
    owner.api(*change)
    assert in_force() == left
    assert Notice.objects.exists() == ("reservation" not in left)
    assert len(owner.api("GET", "invitations").json()["invitations"]) == ("invitation" in left)
    owner.api("PATCH", "people/keeper", {"active": True, "panel_admin": True})
    assert in_force() == left


def test_what_a_panel_admin_made_ends_with_that_role(owner, keeper, account, browser):
    in_force = make_everything(account("deputy", panel=True), browser)
    owner.api("PATCH", "people/deputy", {"panel_admin": False})
    assert in_force() == set()
    ended = {
        "token.revoke",
        "invitation.revoke",
        "status_link.revoke",
        "reservation.release",
        "job.cancel",
    }
    assert ended < {entry.action for entry in Entry.objects.filter(who="owner")}


def test_what_a_token_made_ends_with_it_through_any_tokens_between(owner, keeper, browser):
    parent = token_of(owner)
    script = browser(token_of(browser(parent["secret"]))["secret"])
    in_force, reset = (
        make_everything(script, browser),
        script.api("POST", "people/keeper/password-reset").json(),
    )
    owner.api("DELETE", f"tokens/{parent['id']}")
    assert (in_force(), browser().get(reset["link"]).status_code) == ({"reservation"}, 404)


def test_links_expire_with_their_token(keeper, browser):
    made = token_of(keeper, days=1)
    script = browser(made["secret"])
    assert (
        script.api("POST", "invitations", {"clusters": ["lab"]}).json()["expires_at"]
        == made["expires_at"]
    )
    status = script.api("POST", "clusters/lab/status-links", {}).json()
    assert status["expires_at"] == made["expires_at"]
    Token.objects.update(expires_at=timezone.now())
    assert browser().get(status["link"]).status_code == 404
    assert keeper.api("GET", "clusters/lab/status-links").json()["status_links"] == []


def test_what_the_data_folders_token_made_lasts_until_that_is_replaced(keeper, browser):
    file = home.folder() / home.TOKEN_FILE
    accounts.admit_local_token()
    in_force = make_everything(browser(file.read_text()), browser)
    accounts.admit_local_token()
    assert in_force() == EVERYTHING
    file.unlink()
    accounts.admit_local_token()
    assert (in_force(), browser(file.read_text()).who) == ({"reservation"}, "command line")


def test_a_change_that_has_begun_is_finished_and_a_download_is_not(owner, keeper, clusters):
    user = User.objects.get(username="keeper")
    for kind, params in (("apply", {}), ("download", {"recipe": "tiny"})):
        clusters["lab"].jobs.create(kind=kind, params=params, state="running", started_by=user)
    owner.api("DELETE", "clusters/lab/members/keeper")
    assert dict(Job.objects.values_list("kind", "cancel_requested")) == {
        "apply": False,
        "download": True,
    }


def test_an_invitation_to_a_deleted_cluster_is_not_listed(owner, keeper, clusters, browser):
    link = keeper.api("POST", "invitations", {"clusters": ["annex"]}).json()["link"]
    clusters["annex"].delete()
    assert (
        browser().get(link).status_code,
        owner.api("GET", "invitations").json()["invitations"],
    ) == (404, [])


def test_the_upgrade_removes_what_earlier_leavers_left(owner, keeper, browser):
    make_everything(keeper, browser)
    owner.api("POST", "clusters/lab/status-links", {})
    step = import_module("cluster.migrations.0006_tidy_chats_and_leavers").remove_what_leavers_hold
    counts = []
    for role in ("admin", "operator", "viewer"):
        Membership.objects.filter(cluster__name="lab").update(role=role)
        step(apps, None)
        counts.append([model.objects.count() for model in (StatusLink, Invitation, Reservation)])
    assert counts == [[2, 1, 1], [1, 0, 1], [1, 0, 0]]
