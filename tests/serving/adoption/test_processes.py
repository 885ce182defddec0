"""The agent's operations on real processes, which each test starts itself."""

import os
import subprocess
import sys
import threading
from secrets import token_hex

import pytest

from cluster.serving.adoption.processes import OWN, Process
from tasks.agent import processes
from tasks.agent.basics import Call
from tasks.agent.host import Host

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")
CALL = Call(Host(), threading.Event(), print)
STUBBORN = """
import os, signal, socket, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
server = socket.create_server(("127.0.0.1", 0))
if os.fork():
    print(server.getsockname()[1], flush=True)
time.sleep(60)
"""


@pytest.fixture
def mark():
    return token_hex(8)


@pytest.fixture
def port(mark):
    argv = [sys.executable, "-c", STUBBORN, mark]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={"A": "b=c"}) as child:
        yield int(child.stdout.readline())
        child.kill()


def found(mark):
    listed = map(Process.from_json, processes.find(CALL, mark, OWN, 30))
    return sorted(listed, key=lambda process: process.parents[0][0] != os.getpid())


def test_a_process_is_found_and_ended_with_its_children_but_not_by_its_id_alone(mark, port):
    parent, child = found(mark)
    own = [one[:2] for one in parent.listeners if one.inode in parent.sockets]
    assert own == [("127.0.0.1", port)] and parent.shares_network and parent.env["A"] == "b=c"
    assert child.parents[0][0] == parent.pid and parent.uid == os.geteuid()

    assert not processes.runs(CALL, parent.pid, parent.started - 1)
    assert processes.end(CALL, parent.pid, parent.started - 1, 0)
    assert len(found(mark)) == 2
    assert processes.end(CALL, parent.pid, parent.started, 0.1)
    assert found(mark) == [] and not processes.runs(CALL, parent.pid, parent.started)
