"""Adding nodes, through a real panel and real SSH to simulated units."""

import os
import subprocess
from pathlib import Path

import pytest
from zeroconf import ServiceInfo, Zeroconf

from cluster.nodes.fingerprints import fingerprint
from tests.support.by_hand import change_host_key
from tests.support.harness import Panel, wait_for

PASSWORD = "spark-demo"
KEYS = "~/.ssh/authorized_keys"

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("p")
    with Panel(folder / "home", env={"SSH_AUTH_SOCK": folder / "agent"}) as running:
        yield running


@pytest.fixture(autouse=True)
def no_cluster_is_left(panel):
    yield
    panel.api("DELETE", "clusters/c")


def add(panel, *words, password=PASSWORD, accept=True):
    options = [*["--password-stdin"] * bool(password), *["--accept-host-keys"] * accept]
    return panel.cli("add", "c", *words, *options, stdin=password)


def summaries(report, status):
    return [result["summary"] for result in report["results"] if result["status"] == status]


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def test_mixed_units_are_described_pinned_and_given_the_panels_key(panel, lab):
    one = lab.add("one", brand="dell", renderer="NetworkManager", user="ada")
    two = lab.add("two", hostname="one", hides_nic=True)
    one.write(KEYS, "ssh-ed25519 AAAA mine")
    code, report = add(
        panel, f"{one.login},{two.login}", two.login, one.login.replace("127.0.0.1", "localhost")
    )
    assert (code, report["nodes"]) == (0, ["one", "one-2"])
    assert ["entered twice" in summary for summary in summaries(report, "warn")] == [True, True]
    assert "one-2 shows no ConnectX-7" in summaries(report, "info")[0]
    described = summaries(report, "pass")[0]
    assert all(
        word in described
        for word in ("Dell Pro Max", "NetworkManager", "enP7s7", fingerprint(one.host_key))
    )
    assert one.read(KEYS).startswith("ssh-ed25519 AAAA mine\n")

    two.spec.password = "changed"  # only the panel's key gets in now
    two.spec.sudo = "nopasswd"
    two.power_cycle()
    assert add(panel, two.login, password="")[0] == 0
    assert two.read(KEYS).count("patchbay-panel") == 1
    assert not any(PASSWORD.encode() in path.read_bytes() for path in panel.home.glob("*.sqlite3*"))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"password": "other"}, "wrong password"),
        ({"sudo": "none"}, "cannot use sudo"),
        ({"gb10": False}, "is not a GB10"),
        ({"missing": ["python3"]}, "cannot run python3"),
        ({"missing": ["ip"]}, "could not list its addresses"),
        (None, "unreachable"),
    ],
)
def test_one_bad_host_is_named_and_nothing_changes(panel, lab, spec, cause):
    good, bad = lab.add("good"), lab.add("bad", **spec or {})
    if spec is None:
        bad.power_off()
    code, report = add(panel, lab.hosts())
    [failure] = report["results"]
    assert (code, failure["nodes"]) == (2, [f"127.0.0.1:{bad.port}"])
    assert cause in failure["summary"]
    assert failure["fix"]
    assert not good.read(KEYS)
    assert panel.api("GET", "clusters/c").status_code == 404


def test_no_credential_goes_to_an_untrusted_or_changed_key(panel, lab):
    unit = lab.add("one")
    code, report = add(panel, unit.login, accept=False)
    assert (code, report["untrusted"][0]["fingerprint"]) == (2, fingerprint(unit.host_key))
    assert not unit.passwords_heard
    assert add(panel, unit.login, "--fingerprint", fingerprint(unit.host_key), accept=False)[0] == 0

    change_host_key(unit)
    unit.power_cycle()
    heard = unit.logins, str(unit.passwords_heard)
    for code, report in (panel.cli("validate", "c"), add(panel, unit.login)):
        assert (code, report["results"][0]["check"], report["results"][0]["nodes"]) == (
            2,
            "node.host_key",
            ["one"],
        )
    assert (unit.logins, str(unit.passwords_heard)) == heard
    panel.api(
        "POST", "clusters/c/nodes/one/host-key", json={"fingerprint": fingerprint(unit.host_key)}
    )
    assert panel.cli("discover", "c")[0] == 0


def test_a_key_file_the_agent_and_openssh_settings(panel, lab, tmp_path):
    by_file, by_agent = (lab.add(name, sudo="nopasswd") for name in ("file", "agent"))
    by_file.write(KEYS, new_key(tmp_path / "file"))
    by_agent.write(KEYS, new_key(tmp_path / "agent"))
    assert (
        "not a private key"
        in summaries(add(panel, by_file.login, "--key", tmp_path / "file.pub")[1], "fail")[0]
    )
    assert add(panel, by_file.login, "--key", tmp_path / "file", password="")[0] == 0

    ssh = Path(panel.env["HOME"]) / ".ssh"
    ssh.mkdir()
    (ssh / "config").write_text(
        f"Host alias\n HostName 127.0.0.1\n Port {by_agent.port}\n User {by_agent.spec.user}\n"
    )
    (ssh / "known_hosts").write_text(
        f"@cert-authority * x y\n[127.0.0.1]:{by_agent.port} {by_agent.host_key}\n"
    )
    subprocess.run(["ssh-keygen", "-qH", "-f", ssh / "known_hosts"], capture_output=True)
    socket = panel.env["SSH_AUTH_SOCK"]
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_for(lambda: os.path.exists(socket), "the agent")
            subprocess.run(["ssh-add", "-q", tmp_path / "agent"], env=panel.env, check=True)
            assert add(panel, "alias", password="", accept=False)[1]["nodes"] == ["agent"]
        finally:
            agent.terminate()


def test_nodes_are_found_by_mdns(panel):
    service = "_ssh._tcp.local."
    info = ServiceInfo(
        service,
        f"spark-1a2b SSH.{service}",
        22,
        server="spark-1a2b.local.",
        parsed_addresses=["127.0.0.9"],
    )
    panel.api("POST", "clusters", json={"name": "c"})
    with Zeroconf(interfaces=["127.0.0.1"]) as mdns:
        mdns.register_service(info)
        job = panel.api("POST", "jobs", json={"cluster": "c", "kind": "find"}).json()["id"]
        wait_for(lambda: panel.api("GET", f"jobs/{job}").json()["state"] == "passed", "the search")
    assert {"name": "spark-1a2b", "address": "127.0.0.9", "port": 22} in panel.api(
        "GET", f"jobs/{job}"
    ).json()["output"]["found"]


def test_a_password_typed_into_the_host_list_is_never_stored(panel):
    code, report = add(panel, "ada:hunter2hunter2@127.0.0.1:1")
    assert (code, report["results"][0]["fix"]) == (2, "Give the password separately.")
    assert not any(b"hunter2" in path.read_bytes() for path in panel.home.glob("*.sqlite3*"))


def test_another_machine_that_goes_by_a_members_name_does_not_replace_it(lab, tmp_path):
    member, other = lab.add("one"), lab.add("other")
    with Panel(tmp_path / "home") as panel:
        config = Path(panel.env["HOME"]) / ".ssh/config"
        config.parent.mkdir()
        config.write_text(
            f"Host one\n HostName 127.0.0.1\n Port {other.port}\n User {other.spec.user}\n"
        )
        assert add(panel, member.login)[1]["nodes"] == ["one"]
        assert add(panel, "one")[1]["nodes"] == ["other"]
