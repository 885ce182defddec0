"""Runs the manual's nginx configuration in front of a panel."""

import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.harness import ROOT, wait_for

PROGRAM = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
CERTIFICATE = (
    "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    " -addext subjectAltName=DNS:localhost -keyout key.pem -out chain.pem"
)

needed = pytest.mark.skipif(not PROGRAM, reason="nginx is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def in_front_of(panel, port, folder):
    """Serves https://localhost:PORT, and gives a TLS context that trusts it."""
    subprocess.run(CERTIFICATE.split(), cwd=folder, check=True)
    manual = (ROOT / "docs/deployment.md").read_text()
    server = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    server = server.replace(" 443", f" 127.0.0.1:{port}").replace(":7420;", f":{panel.port};")
    server = server.replace(" /etc/ssl/patchbay", f" {folder}")
    folders = "".join(f"{kind}_temp_path {folder};" for kind in TEMPORARY)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ {folders} {server} }}")
    with subprocess.Popen([PROGRAM, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_for(lambda: answers(port), "nginx")
            yield ssl.create_default_context(cafile=folder / "chain.pem")
        finally:
            nginx.terminate()
