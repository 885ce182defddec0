"""The node script must lose nothing of the owner's, and give no key away."""

import subprocess
import threading

import pytest

from cluster.network.peer_ssh import Peer, ssh_files
from tasks.agent import guard, netstate, trust
from tasks.agent.basics import Call
from tasks.agent.host import MAX_FILE, Host, Ran
from tasks.demo.host import SimulatedHost


def call_on(host):
    return Call(host, threading.Event(), print)


def test_uninstalling_spares_a_panels_data_in_the_same_folder(lab):
    unit = lab.add("a")
    for path in (
        f"{guard.HOME}/patchbay.sqlite3",
        f"{guard.CHANGES}/1.json",
        f"{guard.PACKAGE}/host.py",
        guard.SCRIPT,
    ):
        unit.write(path, "text")
    host = SimulatedHost(unit, "root")
    guard.uninstall(call_on(host))
    assert host.glob(f"{guard.HOME}/*") == [f"{guard.HOME}/patchbay.sqlite3"]


def test_a_file_too_large_to_read_whole_is_not_rewritten(tmp_path):
    class AtHome(Host):
        def login(self):
            return super().login() | {"home": str(tmp_path)}

    known, text = tmp_path / ".ssh/known_hosts", "host key\n" * (MAX_FILE // 8)
    known.parent.mkdir()
    known.write_text(text)
    with pytest.raises(ValueError, match="too large"):
        trust.set_block(call_on(AtHome()), "known_hosts", "label", ["line"])
    assert known.stat().st_size == len(text)


def test_the_line_that_netplan_quotes_is_left_out(lab):
    class Refusing(SimulatedHost):
        def run(self, argv):
            error = (
                "/etc/netplan/w.yaml:7:9: Error in network definition: unknown key\n  pasword:"
                " sesame\n  ^\n"
            )
            return Ran(1, "", error) if argv[0] == "netplan" else super().run(argv)

    with pytest.raises(
        RuntimeError, match=r"w\.yaml:7:9: Error in network definition: unknown key$"
    ):
        netstate.reach(
            Refusing(lab.add("a"), "root"), {"files": {}, "links": {}, "is_snapshot": False}
        )


def test_ssh_to_a_peer_still_tries_the_owners_own_keys(tmp_path):
    config = tmp_path / "config"
    config.write_text("\n".join(ssh_files([Peer("b", "ada", 22, (), "", "")])["config"]))
    said = subprocess.run(
        ["ssh", "-G", "-F", config, "b"], capture_output=True, text=True, check=True
    ).stdout
    keys = [
        line.rpartition("/")[2] for line in said.splitlines() if line.startswith("identityfile")
    ]
    assert keys == ["id_patchbay", "id_ed25519", "id_ecdsa", "id_rsa"]
