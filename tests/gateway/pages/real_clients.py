"""Runs real programs with the Connect page's settings, against the demo over HTTPS.

    python -m tests.gateway.pages.real_clients FOLDER...

The folders are put on PATH, for `claude`, `codex`, `opencode` and `open-webui`. The first is the
`node_modules/.bin` of an installation that also has `openai` and `@anthropic-ai/sdk`. It needs root,
since it runs in a network namespace with only loopback. CI does not run it.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tasks.demo.engines.routes.reply import ANSWER
from tests.gateway.pages import following
from tests.support.driving import open_chromium
from tests.support.harness import HTTP, Panel, wait_for

WEBUI = "http://127.0.0.1:8080"
# What is added to each one's last command, so that it asks once and ends.
CLIENTS = {
    **dict.fromkeys(("openai-client-for-node", "anthropic-client-for-node"), ""),
    "claude-code": " -p Hello",
    "codex": " exec --skip-git-repo-check Hello",
    "opencode": " run Hello",
    "open-webui": "",
}


def ask_open_webui(server):
    def is_up():
        assert server.poll() is None, "Open WebUI ended"
        with suppress(httpx.TransportError):
            return HTTP.get(f"{WEBUI}/health").is_success

    wait_for(is_up, "Open WebUI", 180)
    account = {"name": "Ann", "email": "ann@example.org", "password": "a long phrase"}
    token = HTTP.post(f"{WEBUI}/api/v1/auths/signup", json=account, timeout=60).json()["token"]
    options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": 60}
    HTTP.get(f"{WEBUI}/api/models", **options)
    chat = {"model": "default", "messages": [{"role": "user", "content": "Hello"}]}
    return HTTP.post(f"{WEBUI}/api/chat/completions", json=chat, **options).text


def output_of(client, script, home, folders):
    log = home / f"{client}.log"
    with log.open("w") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        options = following.shell(home, *folders) | streams
        options["env"]["OFFLINE_MODE"] = "true"  # or Open WebUI waits to download a model
        process = subprocess.Popen(script, start_new_session=True, **options)
    try:
        if client == "open-webui":
            return ask_open_webui(process)
        process.wait(100)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        print(error)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return log.read_text()


def main(folders, home):
    (home / "node_modules").symlink_to(folders[0].parent)
    failed = False
    with Panel(home / "panel", demo=True, env=following.PUBLISHED, bare=True) as panel:
        wait_for(lambda: panel.api("GET", "deployments?state=ready").json()["deployments"])
        panel.cli("alias", "default", "demo-pair-chat")
        with open_chromium() as browser:
            page = browser.new_page(ignore_https_errors=True)
            export = following.join_and_make_key(page, panel, home, "ann")
            for client, more in CLIENTS.items():
                script = f"{export}\n{following.commands_of(page, client, home)}{more}"
                output = output_of(client, script, home, folders)
                answered = ANSWER[:20] in output
                failed |= not answered
                print(f"{'PASS' if answered else 'FAIL'} {client}\n{output[-1500:]}\n", flush=True)
        print(panel.run("usage").stdout)
    return int(failed)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main([Path(word).resolve() for word in sys.argv[1:]], Path(folder)))
