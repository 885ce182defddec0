"""Messages reach a real webhook once and in order, however it answers."""

import threading

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from cluster import vault
from cluster.models.monitoring import Delivery, Destination
from cluster.validation.history.alert_messages import Message
from tasks.notifications import delivery, sender, urgent
from tasks.notifications.announcing import broadcast
from tests.support.harness import wait_for
from tests.support.webhook import Webhook


@pytest.fixture
def hook(db):
    with Webhook() as hook:
        Destination.objects.create(name="Team", sealed_url=vault.seal(hook.plain_url))
        yield hook


def deliver():
    while any(map(delivery.attempt, delivery.claim_due())):
        pass


def test_a_plain_address_is_posted_to_exactly_as_given():
    path = "/a%2Fb//c/?sig=x%2By%3D&empty=&method=get&n=1&n=2"
    with Webhook() as hook:
        assert sender.send(hook.plain_url + path) == sender.Outcome("Webhook")
        assert not sender.send(hook.plain_url + path, "fail", "Title", "Body").error
        assert not sender.send(hook.url, "fail", "Title", "Body").error
    assert hook.paths[0].endswith(path)
    assert hook.messages[0] == hook.messages[1]


def test_a_services_own_https_address_is_still_sent_in_its_format():
    assert sender.send("https://hooks.slack.com/services/T0000/B0000/abcdef").service == "Slack"
    assert sender.send("https://").error


def test_a_webhook_may_take_longer_than_apprise_would_wait():
    with Webhook() as hook:
        hook.before_answering = lambda: threading.Event().wait(4.5)
        assert sender.send(hook.url, "fail", "Title", "Body") == sender.Outcome("JSON")


def test_a_message_that_was_taken_without_an_answer_is_not_sent_again(hook):
    done = threading.Event()
    hook.before_answering = done.wait
    Destination.objects.update(sealed_url=vault.seal(f"{hook.url}?rto=0.2"))
    broadcast(Message("fail", "First", "Body"))
    deliver()
    done.set()
    assert not Delivery.objects.exists()
    assert "did not answer in time" in Destination.objects.get().error
    assert wait_for(lambda: hook.titles) == ["First"]


def test_a_new_message_ends_a_long_pause_and_keeps_the_order(hook):
    broadcast(Message("fail", "First", "Body"))
    Delivery.objects.update(attempts=9)
    hook.status = 503
    deliver()
    hook.status = 200
    assert delivery.claim_due() == []
    broadcast(Message("pass", "Second", "Body"))
    deliver()
    assert hook.titles == ["First", "Second"]


def test_a_message_that_the_service_refuses_does_not_hold_up_the_next(hook):
    broadcast(Message("fail", "First", "Body"))
    broadcast(Message("pass", "Second", "Body"))
    hook.status = 413
    deliver()
    assert [delivery.title for delivery in Delivery.objects.all()] == ["Second"]
    hook.status = 200
    Delivery.objects.update(due_at=timezone.now())
    deliver()
    assert hook.titles == ["Second"]


def test_an_urgent_alert_needs_no_database_and_is_sent_once(hook):
    def damaged(*_):
        raise OperationalError("database disk image is malformed")

    urgent.remember_destinations()
    with connection.execute_wrapper(damaged):
        for title in ("Broken", "Broken", "Mended"):
            urgent.announce_without_database("a test", title, "Body")
    wait_for(lambda: "Mended" in hook.titles)
    assert hook.titles == ["Broken", "Mended"]
