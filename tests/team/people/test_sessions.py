"""Sessions: what is stored of them, listing and ending them, and failed logins in the audit log."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import F

from cluster.models.team import Entry
from tasks.team.people import logins
from tests.support.crowd import PASSWORD

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def listed(browser):
    return browser.api("GET", "me/sessions").json()["sessions"]


def test_nothing_in_the_database_opens_a_session(owner, browser):
    stored = Session.objects.get()
    assert (
        owner.cookies[settings.SESSION_COOKIE_NAME].value
        not in f"{stored.pk} {stored.get_decoded()}"
    )
    (thief := browser()).cookies[settings.SESSION_COOKIE_NAME] = stored.pk
    assert (thief.who, owner.who) == (None, "owner")


def test_a_session_that_was_stored_in_clear_neither_opens_nor_is_listed(owner, browser):
    row = Session.objects.get()
    Session.objects.create(pk="a" * 32, session_data=row.session_data, expire_date=row.expire_date)
    (thief := browser()).cookies[settings.SESSION_COOKIE_NAME] = "a" * 32
    assert (thief.who, len(listed(owner))) == (None, 1)


def test_people_see_and_end_their_own_sessions_only(owner, account, browser):
    member, laptop, phone = account("member", lab="viewer"), browser(), browser()
    laptop.post(
        "/login",
        {"username": "member", "password": PASSWORD},
        REMOTE_ADDR="192.0.2.7",
        HTTP_USER_AGENT=FIREFOX,
    )
    phone.log_in("member")
    (seen,) = (one for one in listed(member) if one["address"] == "192.0.2.7")
    assert (seen["browser"], seen["current"]) == ("Firefox on Linux", False)
    assert "Firefox on Linux" in member.get("/account").text and len(listed(owner)) == 1
    assert owner.api("DELETE", f"me/sessions/{seen['id']}").status_code == 400
    member.post(f"/account/sessions/{seen['id']}/end")
    assert (laptop.who, phone.who) == (None, "member")
    member.post("/account/end-other-sessions")
    assert (phone.who, member.who, owner.who) == (None, "member", "owner")
    member.post("/logout")
    assert Session.objects.count() == 1


def test_a_session_of_an_earlier_password_is_not_listed(owner, browser):
    browser().log_in("owner")
    owner.api("POST", "me/password", {"old": PASSWORD, "new": "another long phrase"})
    assert [one["current"] for one in listed(owner)] == [True]


def test_failed_logins_are_recorded_without_what_was_typed(owner, browser):
    browser().log_in("OWNER", "planted guess", "192.0.2.9")
    browser().log_in("planted password", "x")
    unknown, known = owner.api("GET", "audit", {"action": logins.FAILED}).json()["entries"]
    assert (known["target"], known["after"]) == (
        "owner",
        {"reason": "wrong password", "address": "192.0.2.9"},
    )
    assert (unknown["target"], unknown["after"]["reason"]) == ("an unknown name", "no such account")
    assert "planted" not in str([*Entry.objects.values()])


def test_a_flood_of_failed_logins_is_bounded_and_hides_no_other_account(
    owner, browser, monkeypatch
):
    monkeypatch.setattr(logins, "MAX_FAILURES", 3)
    stranger = browser()
    for name in ("a", "b", "c", "d", "e", "owner"):
        stranger.log_in(name, "guess")
    entries = list(Entry.objects.order_by("pk"))
    assert [entry.target for entry in entries] == [*["an unknown name"] * 3, "owner"]
    assert "not recorded" in entries[2].after["limit"]
    Entry.objects.update(at=F("at") - timedelta(days=1))
    stranger.log_in("f", "guess")
    assert Entry.objects.count() == 5
