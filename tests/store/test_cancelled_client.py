"""A cancel kills a command's process group. Docker's client must still get to remove its container."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from cluster.serving.runtime import docker
from tasks.agent import host
from tests.support.harness import wait_for

DOCKER = '#!/bin/sh\ntouch "$CONTAINER"\ncat >/dev/null\nrm "$CONTAINER"\n'
DOWNLOAD = """
import sys
from tasks.store import client
client.in_image("acme/vllm", "1:1", "http://127.0.0.1:1", "", "acme/tiny", sys.argv[1], "c0" * 20, [])
"""


def test_a_cancelled_download_leaves_no_container(tmp_path):
    program, container = tmp_path / "docker", tmp_path / "container"
    program.write_text(DOCKER)
    program.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CONTAINER": str(container)}
    with subprocess.Popen(
        [sys.executable, "-c", DOWNLOAD, tmp_path], env=env, start_new_session=True
    ) as script:
        try:
            wait_for(container.exists, "the container")
        finally:
            os.killpg(script.pid, signal.SIGKILL)
    wait_for(lambda: not container.exists(), "its removal")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs setsid, which nodes have")
def test_a_cancelled_look_inside_an_image_leaves_no_container(tmp_path, monkeypatch):
    program, container, cancel = tmp_path / "docker", tmp_path / "container", threading.Event()
    program.write_text(f"#!/bin/sh\ntouch {container}\necho created\nsleep 1\nrm {container}\n")
    program.chmod(0o755)
    monkeypatch.setattr(host, "SYSTEM_PATH", str(tmp_path))
    ran = host.Host().run(
        docker.look_inside("acme/vllm", [], "true", []), stop=cancel, on_line=lambda _: cancel.set()
    )
    assert ran.code and not container.exists()
