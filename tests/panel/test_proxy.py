"""The manual's nginx configuration, in front of a real panel."""

import re
import shutil
import socket
import ssl
import subprocess

import httpx
import pytest
from websockets.sync.client import connect

from tests.support.harness import ROOT, Panel, wait_for

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_the_first_admin_joins_and_watches_through_tls(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    public = f"https://localhost:{port}"
    request = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run(
        ["openssl", *request.split(), "-keyout", "key.pem", "-out", "chain.pem"],
        cwd=tmp_path,
        check=True,
    )
    trust = ssl.create_default_context(cafile=tmp_path / "chain.pem")
    server = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[
        1
    ]

    with Panel(tmp_path / "home", env={"PATCHBAY_PUBLIC_URL": public}) as panel:
        for ours, theirs in {
            f"127.0.0.1:{port}": "443",
            str(tmp_path): "/etc/ssl/patchbay",
        }.items():
            server = server.replace(f" {theirs}", f" {ours}")
        server = server.replace(":7420;", f":{panel.port};")
        folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in TEMPORARY)
        main = (
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ {folders}"
            f" {server} }}"
        )
        (tmp_path / "nginx.conf").write_text(main)
        with subprocess.Popen([NGINX, "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx:
            try:
                wait_for(lambda: answers(port), "nginx")
                assert panel.setup_link.startswith(public)
                browser = httpx.Client(
                    verify=trust, trust_env=False, headers={"Origin": public}, timeout=60
                )
                token = re.search(
                    r'csrfmiddlewaretoken" value="(\w+)"', browser.get(panel.setup_link).text
                )[1]
                password = dict.fromkeys(("password", "again"), "a long passphrase")
                form = {"csrfmiddlewaretoken": token, "username": "owner", **password}
                page = browser.post(panel.setup_link, data=form, follow_redirects=True)
                assert str(page.url) == f"{public}/"
                assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
                cookies = {
                    "Cookie": "; ".join(
                        f"{name}={value}" for name, value in browser.cookies.items()
                    )
                }
                address = f"wss://localhost:{port}/ws/panel"
                with connect(
                    address, ssl=trust, origin=public, additional_headers=cookies, proxy=None
                ) as live:
                    panel.api("POST", "clusters", json={"name": "lab"}).raise_for_status()
                    assert live.recv(30)
            finally:
                nginx.terminate()
