"""Single sign-on, over HTTP to a provider on loopback."""

import re

import httpx
import pytest
from django.contrib.auth.models import User
from joserfc.jwk import RSAKey

from tests.team.people.provider import CLIENT_ID, CLIENT_SECRET, Provider


@pytest.fixture
def provider(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    running = Provider()
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID = f"{running.url}/", CLIENT_ID
    settings.OIDC_CLIENT_SECRET = CLIENT_SECRET
    yield running
    running.close()


@pytest.fixture
def invitation(owner):
    return (
        owner.api("POST", "invitations", {"role": "viewer", "clusters": ["lab"]}).json()["link"]
        + "/sso"
    )


def way_back(browser, start):
    return httpx.get(browser.get(start)["Location"], trust_env=False).headers["Location"]


def sign_on(browser, start="/sso/start"):
    return browser.get(way_back(browser, start))


def test_an_invitation_makes_the_account_and_the_subject_finds_it_again(
    provider, invitation, browser
):
    assert "No account here" in sign_on(browser()).text
    guest = browser()
    sign_on(guest, invitation)
    assert guest.api("GET", "me").json()["roles"] == {"lab": "viewer"}
    provider.claims["preferred_username"] = "renamed"
    assert sign_on(again := browser(), "/sso/start?next=/jobs")["Location"] == "/jobs"
    assert again.who == "guest"
    assert sign_on(browser(), "/sso/start?next=//elsewhere.example")["Location"] == "/"
    provider.claims["sub"] = "1002"
    assert sign_on(browser(), invitation).status_code == 400


def test_a_matching_name_takes_over_no_account(provider, invitation, browser):
    provider.claims["preferred_username"] = "Owner"
    guest = browser()
    sign_on(guest, invitation)
    assert guest.who == "Owner-2"


@pytest.mark.parametrize(
    "wrong",
    [
        {"aud": "another"},
        {"iss": "http://127.0.0.1:9"},
        {"exp": 1},
        {"nonce": "old"},
        {"sub": ""},
        "key",
    ],
)
def test_a_wrong_id_token_lets_nobody_in(provider, invitation, browser, wrong):
    if wrong == "key":
        provider.signing_key = RSAKey.generate_key(2048, {"kid": "one"})
    else:
        provider.claims |= wrong
    assert sign_on(browser(), invitation).status_code == 400
    assert User.objects.count() == 1


def test_only_the_browser_that_left_may_come_back(provider, invitation, browser):
    back = way_back(browser(), invitation)
    assert "not accepted" in browser().get(back).text


def test_an_account_is_connected_from_its_own_page_only(provider, owner, browser):
    assert owner.get("/sso/start?connect=1").status_code == 400
    sign_on(owner, re.search(r"/sso/start\?connect=\w+", owner.get("/account").text)[0])
    other = browser()
    sign_on(other)
    assert other.who == "owner"
    owner.post("/sso/disconnect")
    assert sign_on(browser()).status_code == 400


def test_the_only_way_in_is_not_disconnected_and_deactivating_closes_it(
    provider, invitation, owner, browser
):
    guest = browser()
    sign_on(guest, invitation)
    assert "Set a password first" in guest.api("DELETE", "me/sign-on").text
    guest.post("/password", {"password": "my first phrase", "again": "my first phrase"})
    assert browser().log_in("guest", "my first phrase").status_code == 302
    owner.api("PATCH", "people/guest", {"active": False})
    assert "deactivated" in sign_on(browser()).text


def test_a_provider_that_is_away_leaves_passwords_working(provider, owner, browser):
    provider.close()
    assert "does not answer" in browser().get("/sso/start").text
    assert browser().log_in("owner").status_code == 302


def test_a_provider_under_another_name_is_refused(provider, db, browser):
    provider.issuer = "https://other.example"
    assert "PATCHBAY_OIDC_ISSUER" in browser().get("/sso/start").text
