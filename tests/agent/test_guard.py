"""What a node says of a network change while it goes back."""

import errno
import threading

import pytest

from tasks.agent import guard, netstate
from tasks.agent.basics import Call
from tasks.demo.host import SimulatedHost
from tasks.demo.state.disk import failure
from tasks.remote import agent_client
from tests.support.harness import wait_for

FILE = "/etc/sysctl.d/changed.conf"


def state(call):
    return guard.status(call, "1")["state"]


@pytest.fixture
def call(lab):
    """A node that has applied change 1, and awaits its confirmation."""
    call = Call(SimulatedHost(lab.add("spark1"), "root"), threading.Event(), print)
    wanted = {"files": {FILE: {"text": "new", "mode": 0o644}}, "links": {}, "is_snapshot": False}
    guard.arm(call, "1", wanted, {}, 600, agent_client.sources())
    guard.main(call.host, ["apply", "1"])
    assert state(call) == "applied"
    return call


def test_a_node_that_went_back_and_has_no_room_to_note_it_does_not_confirm(call, monkeypatch):
    write, refused = SimulatedHost.write, threading.Event()

    def write_to_full_disk(host, path, *more):
        if path.endswith(".state"):
            refused.set()
            raise failure(errno.ENOSPC, path)
        write(host, path, *more)

    monkeypatch.setattr(SimulatedHost, "write", write_to_full_disk)
    guard._detach(call.host, "undo", "1")
    wait_for(lambda: refused.is_set() and call.host.read(FILE) is None, "the old files")
    assert (state(call), guard.confirm(call, "1")) == ("undoing", False)


def test_a_second_try_at_going_back_is_not_judged_by_the_first(call, monkeypatch):
    def refuse(host, state):
        raise RuntimeError("busy")

    with monkeypatch.context() as patch:
        patch.setattr(netstate, "reach", refuse)
        guard.main(call.host, ["boot"])
    assert state(call) == "unrestored"
    with call.host.lock(guard.CHANGES):
        guard.undo(call, "1")
        assert state(call) == "undoing"
    wait_for(lambda: state(call) == "restored", "the second try")
