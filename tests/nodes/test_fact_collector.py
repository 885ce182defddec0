"""Who counts as silent once another node has answered, over real SSH to a simulated unit."""

import threading
import time
from types import SimpleNamespace

import pytest

from cluster.models.nodes import Cluster, Node
from tasks.nodes import fact_collector, silence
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
def ask(lab, monkeypatch, db):
    monkeypatch.setattr(fact_collector, "SILENT_SECONDS", 0.5)
    unit = lab.add("a")
    target = Target(unit.name, "127.0.0.1", unit.port, unit.spec.user, unit.host_key, "spark-demo")
    another_finished = threading.Event()
    another_finished.set()

    run = SimpleNamespace(cluster=Cluster.objects.create(name="c"), nodes={"a": Node(name="a")})

    def ask(remote_type, session_type, fail_fast=True):
        remote = remote_type(session_type(target), lambda: None, print)
        early_check = fact_collector.FactCollector(run, fail_fast)._early_check(remote)
        fact_collector._unless_silent(
            remote, lambda remote: remote.call("ping"), another_finished, early_check
        )
        return unit.logins

    return ask


def test_a_slow_login_gets_its_own_time_and_is_made_once(ask):
    assert ask(Remote, SlowLogin) == 1


def test_a_node_that_falls_silent_after_its_login_is_given_up(ask):
    with pytest.raises(Unreachable, match="stayed silent"):
        ask(Frozen, Session)


@pytest.mark.parametrize(
    ("fail_fast", "port_answers", "reason"),
    [
        (True, False, "takes no new connection"),
        (True, True, "stayed silent"),
        (False, False, "stayed silent"),
    ],
)
def test_only_a_hurried_run_gives_up_early_and_only_if_the_port_is_silent(
    ask, monkeypatch, fail_fast, port_answers, reason
):
    monkeypatch.setattr(fact_collector, "SILENT_SECONDS", 3)
    if not port_answers:
        monkeypatch.setattr(silence, "is_gone", lambda session, seconds: True)
    with pytest.raises(Unreachable, match=reason):
        ask(Frozen, Session, fail_fast)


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
