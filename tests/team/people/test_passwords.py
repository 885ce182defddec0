"""Changing and resetting passwords, and the throttle."""

from datetime import timedelta

from axes.models import AccessAttempt
from django.db.models import F
from django.utils import timezone

from cluster.models.team import PasswordReset
from tasks.team.people import accounts
from tests.support.crowd import PASSWORD

NEW = {"password": "another long phrase", "again": "another long phrase"}


def guess(browser, name="owner", times=5):
    return [browser.log_in(name, f"guess {number}").status_code for number in range(times)]


def pass_time(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_guessing_stops_at_that_address_only(owner, browser):
    assert guess(browser(), "Owner ") == [200, 200, 200, 200, 429]
    refused = browser().log_in("owner")
    assert (refused.status_code, "Try again in 5 minutes" in refused.text) == (429, True)
    assert browser().log_in("OWNER", address="192.0.2.2").status_code == 302
    assert owner.who == "owner"


def test_the_wait_ends_though_the_guessing_goes_on(owner, browser):
    guess(browser())
    pass_time(4)
    assert guess(browser(), times=2) == [429, 429]
    pass_time(2)
    assert browser().log_in("owner").status_code == 302


def test_a_reset_on_the_panels_machine_ends_the_wait(owner, browser):
    guess(browser())
    accounts.reset_password(accounts.person("owner"), NEW["password"])
    assert browser().log_in("owner", NEW["password"]).status_code == 302
    assert owner.who is None


def test_an_unknown_name_is_treated_alike_and_nothing_typed_is_kept(db, browser, caplog):
    assert guess(browser(), "my real password") == [200, 200, 200, 200, 429]
    kept = f"{[*AccessAttempt.objects.values()]} {caplog.text}"
    assert "my real password" not in kept and "guess " not in kept


def test_a_change_needs_the_old_password_and_logs_out_the_other_browsers(owner, browser):
    other = browser()
    other.log_in("owner")
    assert "old password is wrong" in owner.post("/password", NEW | {"old": "a guess"}).text
    assert (
        "too common"
        in owner.api("POST", "me/password", {"old": PASSWORD, "new": "password123"}).text
    )
    assert NEW["password"] not in str([*AccessAttempt.objects.values()])
    owner.post("/password", NEW | {"old": PASSWORD})
    assert (owner.who, other.who) == ("owner", None)
    assert other.log_in("owner", NEW["password"]).status_code == 302


def test_the_old_password_cannot_be_guessed_at_leisure(owner):
    body = {"old": "a guess", "new": NEW["password"]}
    assert [owner.api("POST", "me/password", body).status_code for _ in range(5)] == [
        400,
        400,
        400,
        400,
        429,
    ]


def test_a_reset_link_works_once_and_survives_a_poor_choice(owner, account, browser):
    member = account("member", lab="viewer")
    older, link = (
        owner.api("POST", "people/member/password-reset").json()["link"] for _ in range(2)
    )
    assert (browser().get(older).status_code, member.who) == (404, "member")
    assert "too short" in browser().post(link, {"password": "short", "again": "short"}).text
    fresh = browser()
    fresh.post(link, NEW)
    assert (fresh.who, member.who, browser().post(link, NEW).status_code) == ("member", None, 404)


def test_a_reset_link_ends_with_its_day_and_with_its_makers_role(owner, account, browser):
    deputy = account("deputy", panel=True)
    link = deputy.api("POST", "people/owner/password-reset").json()["link"]
    assert browser().get(link).status_code == 200
    owner.api("PATCH", "people/deputy", {"panel_admin": False})
    assert browser().get(link).status_code == 404
    link = owner.api("POST", "people/deputy/password-reset").json()["link"]
    PasswordReset.objects.update(expires_at=timezone.now())
    assert browser().get(link).status_code == 404
