import json
import os
import pty
import signal
import socket
import subprocess
import sys

import click
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from tasks.demo.lab import Lab
from tests.support.commands import parse
from tests.support.harness import ROOT, Panel, wait_for
from web.cli import COMMANDS
from web.core.cli.terminal import harmless

RECIPE = "model: org/model\nruntime: vllm\ncontainer: image\n"
PASSWORD = " spaces count "


def on_terminal(panel, typed, *args):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    command = panel.spawn(*args, "--json", stdin=terminal)
    out, err = command.communicate(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    return json.loads(out), err


def checks(report):
    return [result["check"] for result in report["results"]]


@pytest.mark.parametrize(
    ("args", "check"),
    [
        (["frobnicate"], "cli.usage"),
        (["add", "lab"], "cli.usage"),
        (["launch", "lab", "small", "--set", "port"], "cli.usage"),
        (["apply", "lab", "--adopt", "--fresh"], "cli.usage"),
        (["recipe"], "cli.usage"),
        (["--json", "django", "help"], "cli.usage"),
        (["validate", "lab"], "cli.panel"),
        (["add", "lab", "a", "--key", "absent"], "cli.file"),
        (["add", "lab", "a", "--password-stdin"], "cli.password"),
        (["invite"], "cli.home"),
    ],
)
def test_what_cannot_run_is_one_object_and_status_2(tmp_path, args, check):
    status, report = Panel(tmp_path / "home").cli(*args)
    assert (status, report["verdict"], checks(report)) == (2, "error", [check])


def test_help_loads_every_command_and_nothing_heavy():
    script = "import sys, web.cli as m; m.run(['-h', '--json']); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    answer, loaded = output.splitlines()
    assert "Add nodes to a cluster" in json.loads(answer)["help"]
    assert COMMANDS.keys() <= set(loaded.split())
    assert not {"django", "pydantic", "httpx", "paramiko", "celery"} & set(loaded.split())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["up"], {"demo": None}),
        (["up", "--demo", "--port", "0"], {"demo": "", "port": 0}),
        (["up", "--demo", "ring"], {"demo": "ring"}),
        (["--json", "stop", "c", "--nodes", "a,b", "r", "--nodes=d"], {"nodes": ["a", "b", "d"]}),
        (["recipe", "--json", "import", "r", "a", "--dry-run", "b"], {"paths": ("a", "b")}),
        (["note", "c", "a", "- new fan"], {"text": "- new fan"}),
        (["note", "c", "a", "-5"], {"text": "-5"}),
        (["note", "c", "a", ""], {"text": ""}),
        (["note", "c", "a", "--", "--x"], {"text": "--x"}),
        (["reserve", "c", "--for", "2h", "--note=--x y"], {"until": "2h", "note": "--x y"}),
        (["explain", "-"], {"file": "-"}),
    ],
)
def test_the_forms_of_a_command_line(words, expected):
    assert expected.items() <= parse(*words).items()


@pytest.mark.parametrize(
    "line",
    [
        "apply c --override --dry-run --yes",
        "apply c --dry",
        "val c",
        "reserve c --for 2h --note",
        "reboot c --nodes ,",
    ],
)
def test_nothing_is_guessed(line):
    with pytest.raises(click.UsageError):
        parse(*line.split())


def test_a_node_cannot_redraw_the_terminal():
    assert harmless("a\x1b[2J\r\x9b\u202eb\n\tc") == "a\ufffd[2J\ufffd\ufffd\ufffdb\n\tc"


def test_recipes_are_checked_without_a_panel(tmp_path):
    good = tmp_path / "good.yaml"
    good.write_text(RECIPE, encoding="utf-16")
    bad = tmp_path / "bad.yaml"
    bad.write_text("model: [")
    status, report = Panel(tmp_path / "home").cli("recipe", "check", good, bad)
    assert (status, [recipe["ok"] for recipe in report["recipes"]]) == (1, [True, False])
    assert "org/model" in report["recipes"][0]["command"]


@pytest.mark.smoke
def test_a_pair_from_bare_cables_to_a_model_and_back(panel, lab, tmp_path):
    hosts = [lab.add(name, password=PASSWORD).login for name in ("left", "right")]
    lab.wire("pair")
    add = ("add", "lab", *hosts, "--password-stdin")
    status, report = panel.cli(*add, stdin=PASSWORD)
    assert (status, len(report["untrusted"])) == (2, 2)
    assert "--accept-host-keys" in report["results"][-1]["fix"]
    assert panel.cli("status")[1]["clusters"] == []
    assert panel.cli(*add, "--accept-host-keys", stdin=f"{PASSWORD}\r\n")[1]["nodes"] == [
        "left",
        "right",
    ]
    assert "Topology: pair" in panel.run("discover", "lab").stdout

    assert "Network to change on: left and right" in panel.run("apply", "lab", "--dry-run").stdout
    assert checks(panel.cli("apply", "lab")[1]) == ["cli.confirm"]
    assert checks(on_terminal(panel, "n\n", "apply", "lab")[0]) == ["cli.declined"]
    assert panel.cli("validate", "lab")[0] == 1
    report, shown = on_terminal(panel, "y\n", "apply", "lab")
    assert report["changed"] == ["left", "right"]
    assert shown.index("/etc/netplan/") < shown.index("[y/N]")
    status, report = panel.cli("apply", "lab")
    assert (status, report["changed"]) == (0, [])
    assert "left to right" in panel.run("validate", "lab", "--full", "--seconds", 1).stdout
    assert panel.cli("status", "lab")[1]["verdict"] == "pass"

    recipe = tmp_path / "small.yaml"
    recipe.write_text(RECIPE)
    assert panel.cli("recipe", "add", recipe)[1]["stored"] == ["small"]
    recipe.write_text(f"{RECIPE}description: edited\n")
    assert "now at version 2" in panel.run("recipe", "add", recipe).stdout
    status, report = panel.cli(
        "launch", "lab", "small", "--nodes", "left", "--set", "api_key=open-sesame"
    )
    assert (status, report["api_key"]) == (0, "open-sesame")
    logs = panel.spawn("logs", "lab", "small")
    assert logs.stdout.readline().startswith("left: ")
    logs.send_signal(signal.SIGINT)
    logs.communicate(timeout=60)
    assert logs.returncode == 0
    unread = panel.spawn("logs", "lab", "small")
    unread.stdout.close()
    assert unread.wait(60) == 0
    assert panel.cli("rollback", "lab", "--yes")[0] == 2
    assert panel.cli("stop", "lab", "small")[0] == 0
    assert panel.cli("rollback", "lab", "--yes")[1]["changed"] == ["left", "right"]
    assert panel.cli("reboot", "lab", "--nodes", "left", "--yes")[0] == 0
    assert panel.cli("validate", "lab")[1]["results"][0]["summary"].startswith(
        "left Port 0 is switched off"
    )
    assert panel.cli("remove", "lab", "RIGHT", "--yes")[0] == 0
    assert "lab: 1 node, 0 cables" in panel.run("status").stdout


def test_add_asks_on_a_terminal_for_trust_and_then_for_the_password(panel, lab):
    unit = lab.add("solo")
    keyboard, terminal = pty.openpty()
    command = panel.spawn(
        "add", "lab", unit.login, "--json", stdin=terminal, start_new_session=True
    )
    shown = ""
    for prompt, answer in (("[y/N] ", "y"), ("for sudo: ", unit.spec.password)):
        while not shown.endswith(prompt):
            shown += (letter := command.stderr.read(1))
            assert letter, shown
        assert not unit.passwords_heard
        os.write(keyboard, f"{answer}\n".encode())
    assert json.loads(command.communicate(timeout=60)[0])["nodes"] == ["solo"]
    assert "SHA256:" in shown
    os.close(keyboard)
    os.close(terminal)


def test_add_logs_in_with_a_key_file(panel, lab, tmp_path):
    key, unit = Ed25519PrivateKey.generate(), lab.add("solo", sudo="nopasswd")
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    unit.write("~/.ssh/authorized_keys", f"{public.decode()}\n", 0o600)
    file = tmp_path / "key"
    file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    assert panel.cli("add", "lab", unit.login, "--key", file, "--accept-host-keys")[1]["nodes"] == [
        "solo"
    ]


def test_ctrl_c_cancels_the_job(panel, lab):
    unit = lab.add("solo")
    panel.cli(
        "add", "lab", unit.login, "--password-stdin", "--accept-host-keys", stdin=unit.spec.password
    )
    lab.pace = 100
    command = panel.spawn("reboot", "lab", "--yes", "--json")
    [job] = wait_for(lambda: panel.api("GET", "jobs?state=running").json()["jobs"])
    command.send_signal(signal.SIGINT)
    report = json.loads(command.communicate(timeout=60)[0])
    assert (command.returncode, report["verdict"]) == (2, "error")
    assert panel.api("GET", f"jobs/{job['id']}").json()["state"] == "cancelled"


def test_another_machine_needs_the_token_and_no_proxy_sees_it(panel, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        env = {
            "PATCHBAY_URL": f"{panel.url}/",
            "http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}",
        }
        for token, check in (
            (panel.token, "cluster.none"),
            ("wrong", "api.login"),
            ("", "cli.token"),
        ):
            elsewhere = Panel(
                tmp_path / "elsewhere", env=env | {"PATCHBAY_TOKEN": token, "no_proxy": ""}
            )
            assert checks(elsewhere.cli("status")[1]) == [check]
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_accounts_are_managed_on_the_panels_machine(panel):
    def django(code):
        return panel.run(
            "django",
            "shell",
            "-v0",
            "-c",
            f"from tasks.team.people.accounts import *; print({code})",
        ).stdout.strip()

    url, secret = panel.cli("invite", "--admin")[1]["link"].split("/join/")
    assert url == panel.url
    assert django(f"join({secret!r}, 'owner', 'the first password').is_superuser") == "True"
    assert (
        panel.cli("reset-password", "owner", "--password-stdin", stdin="the second password\n")[0]
        == 0
    )
    assert django("person('owner').check_password('the second password')") == "True"
    panel.stop()
    assert panel.start().setup_link is None


def test_a_piped_secret_is_one_line_and_may_be_long(panel):
    assert panel.cli("secret", "set", "LONG", stdin="x" * 1500 + "\r\n")[1]["stored"] == ["LONG"]
    for bad in ("first line\nsecond line\n", "x" * 100_000, ""):
        assert checks(panel.cli("secret", "set", "BAD", stdin=bad)[1]) == ["secret.value"]


def test_the_audit_log_is_not_exported_over_a_file(panel, tmp_path):
    old = tmp_path / "old.csv"
    old.write_text("kept")
    assert (checks(panel.cli("audit", "--export", old)[1]), old.read_text()) == (
        ["cli.file"],
        "kept",
    )


def test_storage_names_the_node_that_it_could_not_read(panel, tmp_path):
    with Lab(tmp_path / "lab") as lab:
        unit = lab.add("left")
        panel.cli(
            "add",
            "lab",
            unit.login,
            "--password-stdin",
            "--accept-host-keys",
            stdin=unit.spec.password,
        )
        assert panel.run("storage", "lab").stdout == "No model is cached.\n"
    said = panel.run("storage", "lab").stdout
    assert "left" in said and "No model" not in said


def test_links_have_a_whole_address_before_the_first_start_too(tmp_path):
    panel = Panel(tmp_path / "home")
    assert panel.cli("migrate")[0] == 0
    assert panel.cli("invite")[1]["link"].startswith("http://127.0.0.1:7420/join/")
    panel.env["PATCHBAY_PUBLIC_URL"] = '"Panel.example.org"'
    with panel:
        assert panel.setup_link.startswith("https://panel.example.org/join/")
