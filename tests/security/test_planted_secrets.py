"""Secrets go in by every door, do their work, and are then looked for everywhere.

tests/rig looks on the nodes.
"""

import base64
import json
import socket
import threading
from contextlib import contextmanager

from cluster.redaction import spellings
from tests.security import browsing
from tests.support import behind
from tests.support.harness import HTTP, Panel, wait_for
from tests.support.webhook import Webhook

KEPT, ASKED = "planted-kept-'pw\"-1", "planted-asked-pw-2"
STORED, TYPED, API_KEY = "planted-stored-3", "hf_" + "planted4" * 4, "planted-api-key-5"
UNANNOUNCED, HOOK = "planted-by-the-image-6", "planted-hook-7"
PROMPT = "planted-prompt-8"
RECIPE = f"""
model: acme/tiny
runtime: vllm
container: acme/vllm:1
defaults: {{tensor_parallel: 2}}
env: {{HF_TOKEN: {TYPED}, LICENCE: "${{LICENCE}}"}}
"""


@contextmanager
def overheard(panel):
    """Every command that the panel's Redis is sent, in the words of its MONITOR."""
    heard = bytearray()
    with socket.socket(socket.AF_UNIX) as redis:
        redis.connect(json.loads((panel.home / "panel.json").read_text())["redis_socket"])
        redis.sendall(b"MONITOR\r\n")
        assert redis.recv(5) == b"+OK\r\n"
        listener = threading.Thread(
            target=lambda: [heard.extend(data) for data in iter(lambda: redis.recv(1 << 16), b"")]
        )
        listener.start()
        try:
            yield heard
        finally:
            redis.shutdown(socket.SHUT_RDWR)
            listener.join()


def task_bodies(heard):
    """Celery wraps them in Base64."""
    return [
        base64.b64decode(part.partition(b"\\")[0])
        for part in bytes(heard).split(b'\\"body\\": \\"')[1:]
    ]


def use_them_all(panel, lab, folder):
    """Returns the personal key that it made."""

    def done(*words, stdin=""):
        code, report = panel.cli(*words, stdin=stdin)
        assert code == 0, report
        return report

    a, b = lab.add("a", password=KEPT), lab.add("b", password=ASKED, in_docker_group=False)
    lab.wire("pair")
    for unit in a, b:
        unit.run("docker", "pull", "acme/vllm:1")
    done("add", "c", a.login, "--password-stdin", "--accept-host-keys", stdin=KEPT)
    done(
        "add",
        "c",
        b.login,
        "--password-stdin",
        "--accept-host-keys",
        "--no-keep-password",
        stdin=ASKED,
    )
    done("secret", "set", "LICENCE", stdin=STORED)
    (folder / "duo.yaml").write_text(RECIPE)
    done("recipe", "add", folder / "duo.yaml")
    for words in (
        ("discover", "c"),
        ("apply", "c", "--yes"),
        ("launch", "c", "duo", "--set", f"api_key={API_KEY}"),
    ):
        done(*words, "--sudo-password-stdin", stdin=ASKED)
    head = a.containers["patchbay-duo-rank0"]
    assert [head.env[name] for name in ("VLLM_API_KEY", "HF_TOKEN", "LICENCE")] == [
        API_KEY,
        TYPED,
        STORED,
    ]

    key = done("token", "create", "laptop", "--inference")["secret"]
    question = {"model": "duo", "messages": [{"role": "user", "content": PROMPT}]}
    chat = f"{panel.url}/v1/chat/completions"
    HTTP.post(chat, json=question, headers={"x-api-key": key}, timeout=60).raise_for_status()
    wait_for(lambda: panel.api("GET", "usage").json()["usage"], "the count")

    # The engine tells all, while the key is rotated under the job that follows it.
    body = {
        "cluster": "c",
        "kind": "logs",
        "params": {"recipe": "duo"},
        "secrets": {"sudo_password": ASKED},
    }
    logs = panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]
    assert done("key", "rotate")["under_older_keys"] == 0
    head.log.append(
        f"environment: {head.env}, passwords: {[KEPT, ASKED]}, admin_api_key='{UNANNOUNCED}' told"
    )
    wait_for(lambda: "' told" in panel.api("GET", f"jobs/{logs}/events").text, "the engine's line")
    done("stop", "c", "duo", "--sudo-password-stdin", stdin=ASKED)
    wait_for(lambda: panel.api("GET", f"jobs/{logs}/events").json()["ended"], "the log's end")
    for unit in a, b:  # so that the password must come out of the database again
        unit.power_cycle()
    done("validate", "c", "--sudo-password-stdin", stdin=ASKED)
    assert done("key", "check")["unreadable"] == []
    return key


def test_a_planted_secret_is_in_no_database_log_broker_message_or_page(tmp_path, lab):
    with (
        Panel(tmp_path / "home", redis=True) as panel,
        overheard(panel) as heard,
        browsing.owner_of(panel) as owner,
        Webhook() as hook,
        panel.spawn("worker") as second_worker,
    ):
        try:
            destination = {"name": "chat", "url": f"{hook.url}/{HOOK}"}
            panel.api("POST", "destinations", json=destination).raise_for_status()
            key = use_them_all(panel, lab, tmp_path)
        finally:
            second_worker.terminate()
        jobs = [job["id"] for job in panel.api("GET", "jobs").json()["jobs"]]
        routes = [
            "clusters/c",
            "secrets",
            "recipes/duo",
            "recipes/duo/versions",
            "destinations",
            "audit",
            "vault",
        ]
        routes += [f"jobs/{job}{part}" for job in jobs for part in ("", "/events")]
        places = {route: panel.api("GET", route).raise_for_status().content for route in routes}
        pages = browsing.crawl(owner)
        places |= {address: page.content for address, page in pages.items()}
        places |= {
            "database": behind.stored(panel),
            "broker": bytes(heard),
            "tasks": b"".join(task_bodies(heard)),
        }
        places |= {"output": (panel.output + "".join(second_worker.communicate())).encode()}
        places |= {str(file): file.read_bytes() for file in panel.home.rglob("*") if file.is_file()}
        secrets = [KEPT, ASKED, STORED, TYPED, API_KEY, UNANNOUNCED, HOOK, browsing.PASSWORD, key]

    assert (
        len(task_bodies(heard)) >= 8 and b"' told" in places["database"]
    )  # the search looks where things are
    assert {
        "/security",
        "/connect",
        "/usage",
        "/clusters/c/nodes/a",
        f"/jobs/{jobs[0]}/log",
    } <= pages.keys()
    found = {
        (secret, place)
        for place, content in places.items()
        for secret in secrets
        if any(spelling.encode() in content for spelling in spellings(secret))
    }
    assert found == set()
    assert [place for place, content in places.items() if b"planted-" in content] == []
