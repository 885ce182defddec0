"""API tokens and status links. The route walk tries each scope on every route."""

import re

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from cluster.models.team import Entry, StatusLink, Token
from tests.support import world


def make(browser, **body):
    return browser.api("POST", "tokens", {"name": "script", **body})


def test_a_token_is_shown_once_and_stored_as_a_hash(owner, browser):
    secret = re.search(
        r"pbt_[\w-]+", owner.post("/account/add-token", {"name": "script", "days": " 7 "}).text
    )[0]
    me = browser(secret).api("GET", "me").json()
    assert (me["username"], me["panel_admin"], set(me["roles"].values())) == (
        "owner",
        False,
        {"viewer"},
    )
    token = Token.objects.get()
    assert (
        token.used_at and round((token.expires_at - token.created_at).total_seconds() / 86400) == 7
    )
    everything = [*Token.objects.values(), *Entry.objects.values(), owner.get("/account").text]
    assert secret not in str(everything) + owner.api("GET", "tokens").text
    assert browser(secret).get("/people").status_code == 302  # it is no login for the pages


def test_a_token_does_no_more_than_its_owner_may_today(owner, account, browser):
    script = browser(make(account("ops", lab="operator"), role="admin").json()["secret"])
    assert script.api("GET", "me").json()["roles"] == {"lab": "operator"}
    owner.api("DELETE", "clusters/lab/members/ops")
    assert script.api("GET", "clusters").json()["clusters"] == []


def test_a_refusal_says_that_the_scope_is_the_cause(owner, browser):
    refused = browser(make(owner).json()["secret"]).api(
        "PATCH", "clusters/lab", {"description": "new"}
    )
    assert refused.json()["results"][0]["check"] == "access.scope"


def test_a_token_for_a_cluster_ends_with_it_rather_than_widening(owner, browser, clusters):
    script = browser(make(owner, role="admin", cluster="lab").json()["secret"])
    clusters["lab"].delete()
    assert script.who is None


def test_a_token_made_by_a_token_ends_with_it(owner, browser):
    parent = make(owner, role="admin", days=2).json()
    child = make(browser(parent["secret"]), days=700).json()
    assert (child["expires_at"], browser(child["secret"]).who) == (parent["expires_at"], "owner")
    owner.api("DELETE", f"tokens/{parent['id']}")
    assert browser(child["secret"]).who is None


def test_an_expired_token_is_refused_and_its_owner_may_revoke_it(account, browser):
    member = account("member", lab="viewer")
    made = make(member).json()
    Token.objects.update(expires_at=timezone.now())
    assert "expired" in browser(made["secret"]).api("GET", "clusters").text
    assert member.api("DELETE", f"tokens/{made['id']}").status_code == 204


@pytest.mark.parametrize(
    "form",
    [
        {"name": " "},
        {"name": "x" * 101},
        {"name": "a\0b"},
        {"days": "0"},
        {"days": "731"},
        {"role": "root"},
    ],
)
def test_a_bad_form_makes_no_token(owner, form):
    answer = owner.post("/account/add-token", {"name": "script", **form})
    assert "banner fail" in answer.text or answer.status_code == 400
    assert not Token.objects.exists()


def test_a_status_link_shows_the_state_and_nothing_private_until_it_is_revoked(db, browser):
    lab = world.build()
    lab.nodes.update(address="192.0.2.77", user="private-login")
    lab.deployments.update(
        recipe="tiny", ranks=[{"node": "spark1", "rank": 0, "env": {}, "argv": []}]
    )
    owner = browser()
    owner.force_login(User.objects.get(username="founder"))
    made = owner.api("POST", "clusters/lab/status-links", {"note": "wall"}).json()
    page, data = browser().get(made["link"]), browser().get(f"{made['link']}/json")
    assert (data.json()["verdict"], data.json()["faults"], len(data.json()["cables"])) == (
        "fail",
        1,
        3,
    )
    assert data.json()["models"] == [{"recipe": "tiny", "state": "ready", "nodes": ["spark1"]}]
    assert "Has a fault" in page.text and not page.cookies
    # Every finding, endpoint and job title of this cluster holds the hostile text.
    for private in (
        "192.0.2.77",
        "private-login",
        "7*7",
        world.SECRET,
        world.HIDDEN,
        "founder",
        "<form",
    ):
        assert private not in page.text + data.text
    assert made["link"].rpartition("/")[2] not in str(
        [*StatusLink.objects.values(), *Entry.objects.values()]
    )
    owner.api("DELETE", f"clusters/lab/status-links/{made['id']}")
    assert {browser().get(made["link"] + end).status_code for end in ("", "/json")} == {404}
