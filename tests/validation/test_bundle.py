"""A validation's bundle, through a real panel: it is judged as the run was, and gives nothing away."""

import gzip
import json
from dataclasses import fields

import pytest

from cluster.validation.checks.evidence import Evidence
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.replay import replay
from tasks.demo import faults
from tasks.demo.lab import Lab
from tasks.demo.routeros import switch_faults
from tests.support.harness import Panel, wait_for

NAMES = ("zermatt", "master", "andermatt")
PASSWORD, TOKEN = "correct-horse-7", "hf_" + "q" * 30
SECRETS = (PASSWORD, TOKEN, "wifi-key-1", "wifi-key-2", "switch-demo")
PLANTED = {
    "/etc/netplan/30-wifi.yaml": (
        "# Asked of Ottilie\nnetwork:\n  wifis:\n    wlan0:\n      access-points:\n"
        "        Chalet:\n          password: wifi-key-1\n"
    ),
    "/etc/NetworkManager/system-connections/Berghaus.nmconnection": (
        "[connection]\nid=Berghaus\ntype=wifi\n[wifi-security]\npsk=wifi-key-2\n"
    ),
    "/etc/netplan/31-office.yaml": (
        "network:\n  ethernets:\n    usb0:\n      addresses: [93.184.216.34/24]\n"
        "      nameservers: {search: [matterhorn.example]}\n"
    ),
    "/etc/nccl.conf": f"NCCL_DEBUG_FILE={TOKEN}\n",
    "/home/dev/.ssh/id_gornergrat.pub": (
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOwnKey ottilie@matterhorn.example\n"
    ),
}
PERSONAL = (
    "zermatt",
    "andermatt",
    "ottilie",
    "chalet",
    "berghaus",
    "matterhorn",
    "gornergrat",
    "93.184.",
    "/home/dev",
)
PERSONAL += ("AAAAC3", "02:5a:10", "SIM0", "SIM7", "alpine")


def bring_up(lab, panel):
    assert (
        panel.cli(
            "add", "alpine", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin=PASSWORD
        )[0]
        == 0
    )
    for name, device in lab.switches.items():
        adding = (
            "switch",
            "add",
            "alpine",
            name,
            "--address",
            device.server.address,
            "--accept-certificate",
        )
        assert panel.cli(*adding, "--password-stdin", stdin="switch-demo")[0] == 0
    if lab.switches:
        panel.cli("discover", "alpine")
        assert panel.cli("switch", "apply", "alpine", "--yes")[0] == 0
    assert panel.cli("discover", "alpine")[0] == panel.cli("apply", "alpine", "--yes")[0] == 0


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with (
        Lab(folder / "lab", pace=0.2) as lab,
        Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 3600}) as panel,
    ):
        for name, renderer in zip(NAMES, ("networkd", "NetworkManager", "networkd"), strict=True):
            lab.add(name, renderer=renderer, user="dev", password=PASSWORD)
        lab.wire("ring")
        bring_up(lab, panel)
        for path, text in PLANTED.items():
            lab["zermatt"].disk.write(path, text)
        yield lab, panel


def validated(panel, *options):
    job = panel.api(
        "POST", "jobs", json={"cluster": "alpine", "kind": "validate", "params": dict(options)}
    ).json()
    wait_for(lambda: panel.api("GET", f"jobs/{job['id']}/events").json()["ended"], "the validation")
    return panel.api("GET", f"jobs/{job['id']}").json()


def bundled(panel, **query):
    return panel.api("GET", "clusters/alpine/bundle", params=query).raise_for_status().content


def assert_replays(panel, job):
    """With its names, word for word. Without them, with the same outcome of every check."""
    named, hidden = (
        replay(files.read(bundled(panel, job=job["id"], identify=keep))) for keep in (True, False)
    )
    assert named.differences == hidden.differences == []

    def said(results):
        return sorted(
            (r["key"], r["status"], r["caused_by"], r["summary"].replace(TOKEN, "********"))
            for r in results
        )

    assert said(result.to_json() for result in named.results) == said(job["results"])
    return {result.check for result in hidden.results if result.is_problem}


def test_it_holds_no_secret_and_by_default_no_name(ring):
    _, panel = ring
    validated(panel)
    validated(panel)
    named, hidden = bundled(panel, identify=True).decode().lower(), bundled(panel).decode().lower()
    assert [word for word in SECRETS if word.lower() in named + hidden] == []
    assert [
        word for word in PERSONAL if word.lower() not in named and word not in ("alpine", "SIM7")
    ] == []
    assert [word for word in PERSONAL if word.lower() in hidden] == []
    assert (
        list(json.loads(hidden)["facts"]) == ["node1", "node2", "node3"]
        and "192.168.100.1" in hidden
    )
    assert json.loads(hidden).keys() >= {field.name for field in fields(Evidence)}


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ("flapping", "link.flaps"),
        ("mtu-mismatch", "mtu.match"),
        ("firewall", "tcp.fabric"),
        ("rival-netplan", "config.rivals"),
        ("bad-kernel", "kernel.known"),
        ("power-cut", "node.reachable"),
    ],
)
def test_a_fault_is_found_again(ring, fault, found):
    lab, panel = ring
    validated(panel)
    faults.inject(lab["master"], fault)
    try:
        assert found in assert_replays(panel, validated(panel))
    finally:
        faults.clear(lab["master"], fault)


def test_bandwidth_is_judged_again_and_the_next_quick_run_remembers_it(ring):
    lab, panel = ring
    faults.inject(lab["andermatt"], "throttle")
    full = validated(panel, ("full", True), ("seconds", 1))
    quick = validated(panel)
    faults.clear(lab["andermatt"], "throttle")
    assert any(check.startswith("bandwidth") for check in assert_replays(panel, quick))
    assert "bandwidth" in assert_replays(panel, full)


def test_the_commands_save_it_and_judge_it_without_a_panel(ring, tmp_path):
    lab, panel = ring
    faults.inject(lab["master"], "driver-skew")
    job = validated(panel)
    warning = next(
        result
        for result in job["results"]
        if result["status"] == "warn" and not result["caused_by"]
    )
    assert panel.cli("accept", "alpine", warning["key"], "--reason", "Ottilie knows")[0] == 0
    job, file = validated(panel), tmp_path / "run.json.gz"
    code, saved = panel.cli("bundle", "alpine", file)
    assert (code, saved["job"], saved["differences"], file.stat().st_mode & 0o777) == (
        0,
        job["id"],
        [],
        0o600,
    )
    assert b"Ottilie" not in gzip.decompress(file.read_bytes())
    assert "File exists" in panel.run("bundle", "alpine", file).stderr

    elsewhere = Panel(tmp_path / "never-started")
    again = elsewhere.cli("replay", file)[1]
    assert again["verdict"] == job["verdict"] and [
        r["check"] for r in again["results"] if r["accepted"]
    ]
    assert elsewhere.run("replay", file).stdout.endswith("The validation found the same.\n")
    mended = gzip.decompress(file.read_bytes()).decode().replace('"200000\\n"', '"100000\\n"')
    assert "Only now: fail link.speed@" in elsewhere.run("replay", "-", stdin=mended).stdout


def test_only_a_validation_has_one(ring):
    refusal = ring[1].api("GET", "clusters/alpine/bundle", params={"job": 1})
    assert refusal.status_code == 400 and "not a validation" in refusal.text


def test_a_switchs_settings_are_judged_again(tmp_path):
    with Lab(tmp_path / "lab", pace=0.2) as lab, Panel(tmp_path / "home") as panel:
        for name in (*NAMES, "saas-fee", "davos", "arosa"):
            lab.add(name, password=PASSWORD)
        lab.wire("two-switches")
        bring_up(lab, panel)
        switch_faults.inject(list(lab.switches.values()), "l2mtu")
        assert "switch.l2mtu" in assert_replays(panel, validated(panel))
        assert b"switch-demo" not in bundled(panel, identify=True)
