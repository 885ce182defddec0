"""Personal keys and their limits. The route walk tries a key on every route and socket."""

import pytest

from cluster.models.team import Entry, Token, digest
from tests.support.crowd import PASSWORD


def make(browser, **body):
    return browser.api("POST", "tokens", {"name": "laptop", "inference": True, **body})


def limit(browser, key, **limits):
    return browser.api("PATCH", f"tokens/{key['id']}", limits)


def test_a_key_needs_the_role_user_and_takes_no_other(account):
    assert make(account("viewer", lab="viewer")).status_code == 403
    person = account("ann", lab="user", annex="viewer")
    assert make(person, cluster="annex").status_code == 403
    assert make(person, role="admin").status_code == 400
    key = make(person).json()
    assert (key["role"], key["inference"]) == ("user", True)


@pytest.mark.parametrize("path", ["/api/v1/me", "/metrics", "/account"])
def test_a_key_is_told_why_it_reaches_nothing_else(owner, browser, path):
    answer = browser(make(owner).json()["secret"]).get(path)
    assert answer.status_code == 403 and "only the models under /v1" in answer.text


def test_a_user_never_sees_a_models_own_key(account, clusters):
    model = clusters["lab"].deployments.create(recipe="tiny", state="ready")
    model.sealed_secrets = model.seal("its-own-key", ())
    model.save()
    route = f"deployments/{model.pk}"
    assert "its-own-key" in account("ops", lab="operator").api("GET", route).text
    assert account("ann", lab="user").api("GET", route).json()["api_key"] is None


def test_keys_end_with_the_role(owner, account):
    person = account("ann", lab="user", annex="user")
    make(person, name="lab only", cluster="lab"), make(person, name="any")
    owner.api("PUT", "clusters/lab/members/ann", {"role": "viewer"})
    assert [key.name for key in Token.objects.all()] == ["any"]
    owner.api("PUT", "clusters/annex/members/ann", {"role": "viewer"})
    assert not Token.objects.exists()


def test_only_a_panel_admin_sets_or_lifts_a_limit(owner, account):
    person = account("ann", lab="admin")
    key = make(person).json()
    limit(owner, key, max_requests=2, daily_tokens=1000)
    assert limit(person, key, max_requests=None).status_code == 403
    assert limit(owner, key, max_requests=0).status_code == 400
    row = limit(owner, key, max_requests=None).json()
    assert (row["max_requests"], row["daily_tokens"]) == (None, 1000)
    assert Entry.objects.first().before == {"max_requests": 2}

    address = f"/account/tokens/{key['id']}/limit"
    assert "whole number" in owner.post(address, {"daily_tokens": "many"}).text
    owner.post(address, {"max_requests": " 3 ", "daily_tokens": ""})
    assert Token.objects.values_list("max_requests", "daily_tokens").get() == (3, None)


@pytest.mark.parametrize("ending", ["revoke", "password", "parent"])
def test_a_limit_passes_to_the_next_key_however_its_own_ends(owner, account, browser, ending):
    person = account("ann", lab="user")
    parent = make(person, inference=False, role="admin").json()
    key = make(browser(parent["secret"])).json()
    limit(owner, key, daily_tokens=1000)
    assert make(person).json()["results"][0]["check"] == "token.limited"
    assert make(person, inference=False, role="user").status_code == 400
    assert make(person, inference=False, role="viewer").status_code == 201

    if ending == "password":
        person.api("POST", "me/password", {"old": PASSWORD, "new": PASSWORD * 2, "revoke": True})
    else:
        person.api("DELETE", f"tokens/{(key if ending == 'revoke' else parent)['id']}")
    assert not Token.objects.filter(digest=digest(key["secret"])).exists()

    successor = make(person, name="desktop").json()
    assert (successor["id"], successor["daily_tokens"]) == (key["id"], 1000)
    assert not successor["expired"]
    limit(owner, key, daily_tokens=None)
    assert make(person).json()["daily_tokens"] is None
