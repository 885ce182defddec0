import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasks.agent import guard
from tasks.agent.basics import Call
from tasks.demo.host import SimulatedHost
from tests.support.by_hand import HAND_MADE

A, B = "enp1s0f0np0", "enP2p1s0f0np0"


def until(done):
    deadline = time.monotonic() + 20
    while not done():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def pings(unit, address="192.168.100.2", size=56):
    return (
        unit.run(
            "ping", "-n", "-q", "-c", "1", "-w", "1", "-M", "do", "-s", str(size), address
        ).code
        == 0
    )


def addresses(unit, name=A):
    return [str(address) for address in unit.kernel.interfaces[name].addresses]


def bandwidths(lab, halves=2, gid=3):
    def measure(half):
        port = 18515 + half
        argv = [
            "ib_write_bw",
            "-d",
            ("rocep1s0f0", "roceP2p1s0f0")[half],
            "-x",
            str(gid),
            "-D",
            "10",
            "-p",
            str(port),
        ]
        pool.submit(lab["b"].run, *argv)
        until(lambda: f":{port} " in lab["b"].run("ss", "-Hltn").out)
        together.wait()
        ran = lab["a"].run(*argv, f"192.168.{100 + half}.2")
        return (
            None
            if ran.code
            else float(re.search(r"^ 65536.*", ran.out, re.MULTILINE)[0].split()[3])
        )

    together = threading.Barrier(halves)
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(measure, range(halves)))


def test_ping_needs_a_cable_power_and_room_for_the_frame(pair):
    a, b = pair["a"], pair["b"]
    assert pings(a, size=8972) and not pings(a, size=8973) and not pings(a, "192.168.100.3")
    a.cable(0).drops_jumbo = True
    assert pings(a, size=1472) and not pings(a, size=1473)
    a.cable(0).drops_jumbo = False
    b.run("ip", "link", "set", "dev", A, "mtu", "1500")
    assert pings(a) and not pings(a, size=8972)
    b.power_off()
    assert not pings(a)
    b.power_on()
    assert pings(a, size=8972)
    pair.unplug("b:0")
    pair.plug("a:0", "b:1")
    assert not pings(a)


def test_frames_are_heard_on_one_wire_only(room):
    units = [room.add(name, renderer="NetworkManager") for name in "abc"]
    room.wire("ring")
    with ThreadPoolExecutor(3) as pool:
        hosts = [SimulatedHost(unit, "root") for unit in units]
        heard = list(
            pool.map(
                lambda host: host.exchange_frames(list(host.kernel.interfaces), b"hello", 0.5),
                hosts,
            )
        )
    wire = [(units[0], B), (units[1], "enp1s0f1np1"), (units[1], "enP2p1s0f1np1")]
    assert heard[0][A] == sorted(unit.kernel.interfaces[name].mac for unit, name in wire)


def test_an_uncabled_unit_may_have_no_nic(room):
    unit = room.add("a", hides_nic=True)
    assert A not in unit.run("ip", "-j", "address").out
    room.plug("a:1", "switch")
    assert A in unit.run("ip", "-j", "address").out


def test_netplan_merges_files_and_refuses_a_broken_one(pair):
    unit = pair["a"]
    unit.write(
        "/etc/netplan/99-more.yaml",
        f"network: {{ethernets: {{{A}: {{addresses: [10.0.0.1/24], mtu: 4000}}}}}}",
    )
    unit.run("netplan", "apply")
    assert (addresses(unit), unit.kernel.interfaces[A].mtu) == (
        ["192.168.100.1/24", "10.0.0.1/24"],
        4000,
    )
    unit.write("/etc/netplan/99-more.yaml", "network: [")
    refused = unit.run("netplan", "generate")
    assert refused.code == 1 and "99-more.yaml" in refused.err
    unit.power_cycle()
    assert not unit.reachable


def test_a_reboot_keeps_only_what_is_on_disk(pair):
    unit = pair["a"]
    unit.run("ip", "address", "add", "10.0.0.1/24", "dev", A)
    unit.write("/etc/sysctl.d/90-arp.conf", f"net.ipv4.conf.{A}.arp_ignore = 1\n")
    first = unit.boot_id
    assert unit.run("systemd-run", "--on-active=0", "systemctl", "reboot").code == 0
    until(lambda: unit.boot_id not in ("", first))
    host = SimulatedHost(unit, "root")
    assert [host.read(f"/proc/sys/net/ipv4/conf/{name}/arp_ignore") for name in (A, B)] == [
        "1\n",
        "0\n",
    ]
    assert addresses(unit) == ["192.168.100.1/24"]


@pytest.mark.parametrize("name", ["a", "b"])
def test_the_real_guard_undoes_an_unconfirmed_change_at_boot(pair, name):
    unit = pair[name]
    before, old_file = addresses(unit), unit.read(HAND_MADE)
    profile = f"netplan-{A}" if unit.spec.renderer == "NetworkManager" else ""
    link = {
        "renderer": unit.spec.renderer,
        "profile": profile,
        "enabled": True,
        "mtu": 9000,
        "routes": [],
    }
    wanted = {
        "files": {HAND_MADE: {"text": old_file.replace(before[0], "10.9.0.1/24"), "mode": 0o600}},
        "links": {A: link | {"addresses": ["10.9.0.1/24"], "settings": {}}},
        "is_snapshot": False,
    }

    def call():
        return Call(SimulatedHost(unit, "root"), threading.Event(), print)

    guard.arm(call(), "one", wanted, {}, 600, {})
    guard.start(call(), "one")
    until(lambda: guard.status(call(), "one")["state"] == "applied")
    assert addresses(unit) == ["10.9.0.1/24"]
    unit.power_cycle()
    until(lambda: guard.status(call(), "one")["state"] == "restored")
    assert (addresses(unit), unit.read(HAND_MADE)) == (before, old_file)


def test_the_halves_share_one_wire(pair):
    assert bandwidths(pair, halves=1) == [111.86]
    assert bandwidths(pair) == [98.04, 98.04]


def test_slow_hardware_reads_slow(pair):
    pair["b"].faults.pcie_width["B"] = 2
    assert bandwidths(pair) == [98.04, 55.93]
    pair["b"].faults.speed[0] = 100_000
    assert bandwidths(pair) == [49.02, 49.02]
    pair["a"].cable(0).drops_jumbo = True
    assert bandwidths(pair) == [0, 0]


def test_a_hot_plugged_cable_throttles_until_both_ends_reboot(pair):
    pair.unplug("a:0")
    pair.plug("a:0", "b:0")
    pair["a"].power_cycle()
    assert bandwidths(pair, halves=1) == [13.2]
    pair["b"].power_cycle()
    assert bandwidths(pair, halves=1) == [111.86]


def test_a_shifted_gid_must_be_looked_up(pair):
    pair["a"].faults.gid_shift = pair["b"].faults.gid_shift = 2
    assert bandwidths(pair, halves=1, gid=3) == [None]
    assert bandwidths(pair, halves=1, gid=5) == [111.86]


def test_a_port_holds_one_cable(pair):
    with pytest.raises(ValueError, match="free ports are a:1, b:1"):
        pair.plug("a:0", "switch")
