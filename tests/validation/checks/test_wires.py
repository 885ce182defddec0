"""Cables, links, PCIe and counters."""

import pytest

from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes.facts.raw import Output
from cluster.nodes.facts.system import kernel_log
from tests.validation.checks.room import A0, A1, B0, B1, BOOT, PORTS, Room, fec, label

DROPS = "carrier_down_count"
BOOTED = """\
[    0.000000] a kernel: Linux version 6.17.0
[    1.400000] a kernel: mlx5_core 0000:01:00.0: Port module event: module 0, Cable plugged
[    1.500000] a kernel: mlx5_core 0000:01:00.0: Detected insufficient power on the PCIe slot (27W).
[    5.400000] a kernel: cx7-pcie-hotplug MTKP0001:00: Hotplug enabled
[    9.000000] a kernel: pcieport 0000:00:00.0: PCIe Bus Error: severity=Correctable
"""
PLUGGED = BOOTED + "[  700.100000] a kernel: cx7-pcie-hotplug MTKP0001:00: Cable plugin\n"


def log(unit, text, command=kernel_log.THIS_BOOT):
    unit.commands[command] = Output(0, text)


def pull(room, cable, at):
    for end in cable.ends:
        for nic in PORTS[end.port]:
            room.units[end.node].nics[nic].carrier = False
    room.units[at.node].commands[f"ethtool port {at.port}"] = Output(
        0, "\tLink detected: no (No cable)\n"
    )
    room.seen = Wiring(
        room.wiring.nodes, tuple(other for other in room.wiring.cables if other != cable)
    )


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(("layout", "size"), [("pair", 2), ("ring", 3), ("ring", 4), ("switch", 3)])
def test_an_unplugged_cable_is_found_at_its_loose_end(layout, size, recorded):
    room = Room(layout, size)
    pull(room, room.wiring.cable_at(End("b", 0)), End("b", 0))
    room.wiring = room.wiring if recorded else room.seen
    (cause,) = room.causes()
    assert (cause.check, cause.status, cause.nodes[0]) == ("link.up", "fail", "b")
    assert "unplugged at b Port 0" in cause.summary


def test_nodes_that_never_had_a_cable_or_cannot_be_listened_to():
    room = Room()
    pull(room, room.wiring.cables[0], End("b", 0))
    room.b.address(A0), room.b.address(B0)
    room.wiring = room.seen
    room.cause("cables.missing", "fail", "ab")
    room.seen = None
    room.cause("cables.layout", "unknown", "ab")


def test_a_dead_link_is_found_without_root():
    room = Room()
    pull(room, room.wiring.cables[0], End("b", 0))
    room.seen = None
    assert [cause.check for cause in room.causes()] == ["link.up", "cables.match"]


@pytest.mark.parametrize(
    ("recorded", "check"), [(True, "cables.match"), (False, "cables.addressed_port")]
)
def test_a_cable_in_the_wrong_port(recorded, check):
    room = Room()
    for nic, carrier in {A0: False, B0: False, A1: True, B1: True}.items():
        room.b.nics[nic].carrier = carrier
    room.seen = Wiring(("a", "b"), (Cable(End("a", 0), End("b", 1)),))
    room.wiring = room.wiring if recorded else room.seen
    assert room.cause(check, "fail", "b", replugged=("b",)).fix.startswith(
        "Move the cable in b's Port 1 to Port 0"
    )


def test_a_missing_nic_explains_its_dead_links():
    room = Room()
    pull(room, room.wiring.cables[0], End("b", 0))
    room.b.nics = {}
    assert room.cause("nic.present", "fail", "b").repair == "reboot"


def test_one_half_down_or_without_rdma():
    room = Room()
    room.b.nics[B0].carrier = False
    assert "half B" in room.cause("link.halves", "fail", "b").summary
    room.b.nics[B0].carrier, room.b.nics[B0].rdma["state"] = True, "1: DOWN"
    assert "modprobe" in room.cause("link.halves", "fail", "b").fix


def test_a_100g_link_explains_its_bandwidth():
    room = Room("switch", 3)
    room.b.count("speed", 100000)
    flows = room.flows(lambda ends: "b:0" in ends, (49, 49), (98, 98))
    assert "200G-baseCR4" in room.cause("link.speed", "fail", "b", flows=flows).fix
    room.b.count("speed", None)
    room.cause("link.speed", "unknown", "b")


@pytest.mark.parametrize(
    ("near", "far", "status"),
    [
        (fec("RS"), fec(), "pass"),
        (fec(active="None"), fec(active="None"), "info"),
        (fec("Off", "Off"), fec("Off", "Off"), "warn"),
        (fec(), fec(active="BaseR"), "warn"),
        (Output(127), Output(1), "skip"),
    ],
)
def test_fec(near, far, status):
    room = Room()
    room.a.commands["ethtool --show-fec port 0"], room.b.commands["ethtool --show-fec port 0"] = (
        near,
        far,
    )
    assert room.statuses("link.fec") == [status]


@pytest.mark.parametrize(
    ("part", "status"), [("NJAAKK-0006", "pass"), ("ACME-1", "info"), ("", "skip")]
)
def test_an_unknown_cable_is_no_fault(part, status):
    room = Room()
    room.a.commands["ethtool -m port 0"] = room.b.commands["ethtool -m port 0"] = label(part)
    assert room.statuses("link.cable") == [status]


@pytest.mark.parametrize(
    ("name", "value", "said"), [("width", 2, "x2 and 32"), ("speed", "16.0 GT/s", "x4 and 16")]
)
def test_a_narrow_pcie_link_is_one_finding_for_both_ports(name, value, said):
    room = Room("ring", 3)
    room.b.count(f"device/current_link_{name}", value, (B0, B1))
    flows = room.flows(lambda ends: ends & {"b:0", "b:1"}, (98, 56), (112, 56))
    assert (
        f"half B (0002:01:00.0) runs at {said}"
        in room.cause("pcie.link", "warn", "b", flows=flows).summary
    )
    room.b.count(f"device/current_link_{name}", "Unknown", (B0, B1))
    room.cause("pcie.link", "unknown", "b")


@pytest.mark.parametrize("boot", [kernel_log.THIS_BOOT, kernel_log.LAST_BOOT])
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("mlx5_core 0002:01:00.0: PCIe Bus Error: severity=Uncorrectable (Fatal)", "warn"),
        ("pcieport 0000:00:00.0: AER: Uncorrected (Fatal) error received", "warn"),
        ("mlx5_core 0002:01:00.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal)", "pass"),
        ("nvme 0004:01:00.0: PCIe Bus Error: severity=Uncorrectable (Fatal)", "pass"),
    ],
)
def test_only_the_nics_fatal_errors_count(boot, line, status):
    room = Room()
    log(room.a, BOOTED), log(room.b, BOOTED), log(room.b, BOOTED + line, boot)
    assert room.statuses("pcie.errors") == [status]


def test_a_late_plug_warns_until_it_has_measured_healthy():
    room = Room()
    assert room.statuses("cables.hotplug") == room.statuses("pcie.errors") == ["skip"]
    room.cause("cables.hotplug", "warn", "b", replugged=("b",))
    log(room.a, BOOTED), log(room.b, BOOTED)
    assert room.statuses("cables.hotplug", replugged=("b",)) == ["pass"]  # the log knows better
    log(room.b, PLUGGED)
    assert room.cause("cables.hotplug", "warn", "b").repair == "reboot"
    room.cause("bandwidth", "fail", "ab", flows=room.flows(bool, (13, 13)))
    past = {"earlier": tuple(room.results(flows=room.flows())), "previous": room.facts()}
    assert room.statuses("cables.hotplug", **past) == ["info"]
    room.b.count(DROPS, 2)
    room.cause("cables.hotplug", "warn", "b", **past)
    assert room.statuses("cables.hotplug", own_changes=1, **past) == ["info"]


def test_flaps_count_since_boot_then_since_the_last_run_and_stay_in_sight():
    room = Room()
    room.a.count(DROPS, 22), room.b.count(DROPS, 22)
    assert "22 times since boot" in room.cause("link.flaps", "warn", "ab").summary
    previous = room.facts()
    assert room.statuses("link.flaps", previous=previous) == ["info"]
    room.a.count(DROPS, 26), room.b.count(DROPS, 26)
    assert (
        "4 times since the last"
        in room.cause("link.flaps", "warn", "ab", previous=previous).summary
    )
    assert not room.causes(previous=previous, own_changes=2)


def test_after_a_reboot_a_higher_count_is_not_growth():
    room = Room("switch", 3)
    room.b.count(DROPS, 20)
    previous = room.facts()
    room.b.files[BOOT] = "second"
    room.b.count(DROPS, 21)
    assert "21 times since boot" in room.cause("link.flaps", "warn", "b", previous=previous).summary


def test_a_peers_reboots_and_one_halfs_bounces_are_no_flaps():
    room = Room()
    previous = room.facts()
    room.a.count(DROPS, 13)
    room.b.files[BOOT] = "fourth"
    assert not room.causes(previous=previous) and not room.causes()
    switched = Room("switch", 3)
    switched.b.count(DROPS, 30, [A0])
    assert not switched.causes()
    switched.b.count(DROPS, None)
    switched.cause("link.flaps", "unknown", "b")


def test_errors_of_the_two_halves_are_not_added():
    room = Room()
    room.b.count("statistics/rx_crc_errors", 60)
    assert room.statuses("link.errors") == ["info"]
    previous = room.facts()
    assert room.statuses("link.errors", previous=previous) == ["pass"]
    room.b.count("statistics/rx_crc_errors", 560)
    room.a.count("hw_counters/packet_seq_err", 500)
    assert (
        "500 errors since the last"
        in room.cause("link.errors", "warn", "ba", previous=previous).summary
    )


def test_resent_packets_count_against_those_sent():
    room = Room("switch", 3)
    room.b.count("hw_counters/packet_seq_err", 5000)
    room.b.count("counters/port_xmit_packets", 10**9)
    assert room.statuses("rdma.resent") == ["info"]
    room.b.count("counters/port_xmit_packets", 10**5)
    room.cause("rdma.resent", "warn", "b")
