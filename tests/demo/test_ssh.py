import socket

import paramiko
import pytest

from cluster import panel_keys
from cluster.nodes.facts import node
from cluster.results import Problem
from tasks.agent.host import Host
from tasks.demo import sshd
from tasks.demo.hardware import BRANDS
from tasks.demo.host import SimulatedHost
from tasks.demo.lab import Lab
from tasks.remote import login
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.remote.target import Target
from tests.support.by_hand import change_host_key


def remote(unit, password="spark-demo"):
    target = Target(unit.name, "127.0.0.1", unit.port, unit.spec.user, unit.host_key, password)
    return Remote(Session(target), lambda: None, print)


def trust_the_panel(unit):
    unit.write("~/.ssh/authorized_keys", f"{panel_keys.current().public} panel\n")


def facts_of(unit):
    session = remote(unit)
    return node.NodeFacts(
        unit.name, session.gather(node.REQUEST) | session.gather(node.ROOT_REQUEST, root=True)
    )


def test_the_real_parsers_read_a_unit(pair):
    for name, number, renderer in (("a", 1, "networkd"), ("b", 2, "NetworkManager")):
        facts = facts_of(pair[name])
        half = facts.functions[0, "B"]
        assert (half.speed_mbps, half.rdma_active, half.interface.mtu) == (200_000, True, 9000)
        assert {str(address): index for address, index in half.gids.items()} == {
            f"192.168.101.{number}": 3
        }
        assert not facts.functions[1, "A"].interface.carrier
        assert (facts.management.name, facts.renderer(half.name)) == ("enP7s7", renderer)
        assert pair[name].logins == 1


def test_every_brand_is_told_apart_and_a_pc_is_no_gb10(room):
    identities = [facts_of(room.add(brand, brand=brand)).identity for brand in BRANDS]
    assert [
        brand in identity.brand.lower() for brand, identity in zip(BRANDS, identities, strict=True)
    ] == [True] * 8
    assert len({identity.machine for identity in identities}) == 8
    pc = facts_of(room.add("pc", gb10=False))
    assert not pc.identity.is_gb10 and not pc.functions


def test_a_key_logs_in_only_once_it_is_authorized(room):
    unit = room.add("a")
    with pytest.raises(Problem, match="wrong password"):
        remote(unit, "guess").call("ping")
    trust_the_panel(unit)
    assert remote(unit, "").call("ping")
    assert unit.logins == 1


@pytest.mark.parametrize(
    ("spec", "password", "said"),
    [
        ({}, "guess", "refused the password"),
        ({}, "", "needs a password"),
        ({"sudo": "none"}, "spark-demo", "not in the sudoers file"),
        ({"missing": ["sudo"]}, "spark-demo", "No such file"),
    ],
)
def test_sudo_refuses(room, spec, password, said):
    unit = room.add("a", **spec)
    trust_the_panel(unit)
    with pytest.raises(Problem, match=said):
        remote(unit, password).call("ping", root=True)


def sudo_rs_0_2_2(unit, channel, stdin, words):
    """Says what that version's source does."""
    if "-p" in words:
        return "sudo-rs: invalid option provided"
    if "-n" in words:
        return "sudo-rs: authentication failed: interaction required"
    for _ in range(3):
        channel.sendall_stderr(b"[sudo: authenticate] Password: ")
        if stdin.readline() == f"{unit.spec.password}\n".encode():
            return ""
        channel.sendall_stderr(b"sudo: Authentication failed, try again.\n")
    return "sudo-rs: Maximum 3 incorrect authentication attempts"


def test_a_sudo_rs_that_takes_no_prompt_is_understood(room, monkeypatch):
    monkeypatch.setattr(sshd, "_sudo", sudo_rs_0_2_2)
    unit = room.add("a")
    trust_the_panel(unit)
    assert remote(unit).call("ping", root=True)
    for password, said in (("guess", "refused the password"), ("", "needs a password")):
        with pytest.raises(Problem, match=said):
            remote(unit, password).call("ping", root=True)


def test_only_root_reads_and_writes_roots_files(room):
    session, path = remote(room.add("a")), "/etc/netplan/50-cloud-init.yaml"
    assert path not in session.gather(node.ROOT_REQUEST).files
    assert path in session.gather(node.ROOT_REQUEST, root=True).files
    with pytest.raises(Problem, match="Permission denied"):
        session.call("write", path=path, text="", mode=0o600)
    assert session.run(["ip", "link", "set", "dev", "enP7s7", "down"]).code == 2


def test_nothing_reaches_the_real_machine(room, tmp_path):
    unit, real, absent = room.add("a"), tmp_path / "real", tmp_path / "absent"
    real.write_text("kept")
    session = remote(unit)
    assert session.call("find", root=True, patterns=[str(real)]) == []
    session.call("write", root=True, path=str(real), text="changed", mode=0o600)
    assert session.run(["rm", "-rf", str(real)], root=True).ok
    assert session.run(["touch", str(absent)]).code == 127
    with login.connect(session.session.target)[0] as transport:
        transport.auth_password("nvidia", "spark-demo")
        channel = transport.open_session()
        channel.exec_command(f"touch {absent}")
        assert channel.recv_exit_status() == 1
        with pytest.raises(paramiko.ChannelException):
            transport.open_channel("direct-tcpip", ("127.0.0.1", unit.port), ("127.0.0.1", 0))
    assert real.read_text() == "kept" and not absent.exists()


def test_power_and_a_new_host_key_show_over_ssh(room):
    unit = room.add("a")
    session = remote(unit)
    session.call("ping")
    unit.power_off()
    with pytest.raises(Problem, match="unreachable"):
        session.call("ping")
    unit.power_on()
    assert session.call("ping")
    change_host_key(unit)
    with pytest.raises(Problem, match="has changed"):
        Session(session.session.target).agent(root=False)


def test_a_reopened_lab_is_the_same_even_if_a_port_is_taken(pair):
    a, b = pair["a"], pair["b"]
    a.write("~/note", "caf\udce9")
    a.faults.throttled = True
    pair.close()
    with socket.create_server(("127.0.0.1", a.port)), Lab(pair.folder) as again:
        assert again["a"].port != a.port and again["b"].port == b.port
        assert (again["a"].host_key, again["a"].read("~/note")) == (a.host_key, "caf\udce9")
        assert again["a"].faults.throttled
        assert remote(again["a"]).run(["ping", "192.168.100.2"]).ok


def test_no_method_of_the_real_host_is_left_to_touch_this_machine():
    public = {name for name in vars(Host) if not name.startswith("_")}
    assert public - set(vars(SimulatedHost)) == {"run"}  # it only calls `execute`
