"""A cancel kills the store script's process group. Docker's client must still get to remove its container."""

import os
import signal
import subprocess
import sys

from tests.harness import wait_for

DOCKER = '#!/bin/sh\ntouch "$CONTAINER"\ncat >/dev/null\nrm "$CONTAINER"\n'
DOWNLOAD = """
import sys
from tasks.store import client
client.in_image("acme/vllm", "1:1", "http://127.0.0.1:1", "", "acme/tiny", sys.argv[1], "c0" * 20, [])
"""


def test_a_cancelled_download_leaves_no_container(tmp_path):
    docker, container = tmp_path / "docker", tmp_path / "container"
    docker.write_text(DOCKER)
    docker.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CONTAINER": str(container)}
    with subprocess.Popen([sys.executable, "-c", DOWNLOAD, tmp_path], env=env, start_new_session=True) as script:
        try:
            wait_for(container.exists, "the container")
        finally:
            os.killpg(script.pid, signal.SIGKILL)
    wait_for(lambda: not container.exists(), "its removal")
