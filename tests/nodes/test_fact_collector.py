"""Who counts as silent once another node has answered, over real SSH to a simulated unit."""

import threading
import time

import pytest

from tasks.nodes import fact_collector
from tasks.remote import login
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.remote.target import Target, Unreachable


class SlowLogin(Session):
    def _connection(self):
        time.sleep(1.5)
        return super()._connection()


class Frozen(Remote):
    def call(self, operation, /, **arguments):
        time.sleep(30)


@pytest.fixture
def ask(lab, monkeypatch):
    monkeypatch.setattr(fact_collector, "SILENT_SECONDS", 0.5)
    unit = lab.add("a")
    target = Target(unit.name, "127.0.0.1", unit.port, unit.spec.user, unit.host_key, "spark-demo")
    another_finished = threading.Event()
    another_finished.set()

    def ask(remote_type, session_type):
        remote = remote_type(session_type(target), lambda: None, print)
        fact_collector._unless_silent(
            remote, lambda remote: remote.call("ping"), another_finished, lambda: None
        )
        return unit.logins

    return ask


def test_a_slow_login_gets_its_own_time_and_is_made_once(ask):
    assert ask(Remote, SlowLogin) == 1


def test_a_node_that_falls_silent_after_its_login_is_given_up(ask):
    with pytest.raises(Unreachable, match="stayed silent"):
        ask(Frozen, Session)


def test_a_missed_node_is_let_in_if_its_port_answers_and_is_not_waited_for_otherwise(
    lab, monkeypatch
):
    unit, finished, never = lab.add("a"), threading.Event(), threading.Event()
    remote = Remote(
        Session(Target("a", "127.0.0.1", unit.port, unit.spec.user, unit.host_key)),
        lambda: None,
        print,
    )
    fact_collector._require_answer(remote, finished)

    monkeypatch.setattr(login, "open_socket", lambda target: never.wait(30))
    finished.set()
    with pytest.raises(Unreachable, match="still not answering"):
        fact_collector._require_answer(remote, finished)
