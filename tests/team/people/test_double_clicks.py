"""A form that is sent twice at once acts once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.http import HttpResponse

from cluster.models.jobs import Job
from cluster.models.team import Invitation, Membership, StatusLink, Token
from web.core import double_submit


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(double_submit, "SECONDS", 3600)


@pytest.mark.parametrize(
    ("address", "model"),
    [
        ("/account/add-token", Token),
        ("/people/invite", Invitation),
        ("/clusters/lab/add-status-link", StatusLink),
        ("/clusters/lab/start/validate", Job),
    ],
)
def test_both_clicks_get_the_answer_of_the_first(owner, address, model):
    first, second = (
        owner.post(address, {"name": "script", "csrfmiddlewaretoken": drawn}) for drawn in "ab"
    )
    assert (model.objects.count(), second.status_code, second.text) == (
        1,
        first.status_code,
        first.text,
    )


def test_another_person_or_a_later_click_acts_again(owner, account, monkeypatch):
    owner.post("/account/add-token", {"name": "script"})
    monkeypatch.setattr(double_submit, "SECONDS", 0)
    member = account("member")
    for _ in range(2):
        member.post("/account/add-token", {"name": "script"})
    assert Token.objects.count() == 3


def test_going_back_to_an_earlier_choice_acts(owner, account):
    account("member")
    for role in ("viewer", "operator", "viewer"):
        owner.post("/clusters/lab/people/role", {"username": "member", "role": role})
    assert Membership.objects.get().role == "viewer"


def test_the_second_click_waits_for_the_first(rf):
    acts, began, may_end = [], threading.Event(), threading.Event()

    def act():
        acts.append(True)
        began.set()
        may_end.wait(60)
        return HttpResponse(str(len(acts)))

    def click():
        request = rf.post("/anything")
        request.session = SimpleNamespace(session_key="waiting")
        return double_submit.once(request, act).text

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(click)
        began.wait(60)
        second = pool.submit(click)
        may_end.set()
    assert (first.result(), second.result(), len(acts)) == ("1", "1", 1)
