"""Load rounds, the pattern across a switch, and agreement on PFC."""

import pytest

from cluster.network import lossless
from cluster.network.wiring import End
from cluster.nodes.facts.network import congestion, dcb
from cluster.nodes.facts.raw import Output, Raw
from cluster.nodes.facts.system import nccl_exports
from cluster.validation.checks.measurements import Flow, Load
from tests.validation.checks.room import A0, PORTS, Room

A, B, C, D = (End(name, 0) for name in "abcd")


@pytest.fixture
def room():
    room = Room("switch", 4)
    for unit in room.units.values():
        set_qos(unit, "", "")
    return room


def set_qos(unit, pausing="3", mapped="0:3 26:3"):
    states = " ".join(f"{n}:{'on' if n in pausing else 'off'}" for n in "01234567")
    for nic in PORTS[0]:
        unit.commands[f"dcb pfc {nic}"] = Output(
            0, f"pfc-cap 8 macsec-bypass off delay 7 \nprio-pfc {states} \n"
        )
        unit.commands[f"dcb app {nic}"] = Output(0, mapped and f"dscp-prio {mapped} \n")


def load(rates, opposed=False, resent=0, **rises):
    counters = {"packet_seq_err": resent, **rises}
    flows = (
        Flow(*test, gbps, resent=resent, counters=counters)
        for test, gbps in zip([(A, C), (B, D)], rates, strict=True)
    )
    return Load("the link", opposed, tuple(flows))


@pytest.mark.parametrize(
    ("shared", "status", "words"),
    [
        (load((81.9, 81.9), resent=70_000), "info", "congestion control at work"),
        (load((60, 60), resent=70_000), "info", "congestion control at work"),
        (load((54, 54), resent=70_000), "warn", "drops packets"),
        (load((80, 80), rx_pause=4_000_000), "warn", "Nothing was lost"),
        (load((80, 80), rp_cnp_handled=9_000), "pass", "slow down evenly"),
        (load((196, 196), opposed=True, roce_adp_retrans=500), "warn", "1,000 resends"),
        (load((98, 98), rx_pause=4_000_000), "pass", "slow down evenly"),
        (load((196, 196), opposed=True), "pass", "slow down evenly"),
        (load((30, 30), resent=70_000), "warn", "drops packets"),
        (load((170, 5), local_ack_timeout_err=3), "warn", "6 timeouts"),
        (load((196, 196), opposed=True, resent=500), "warn", "drops packets"),
        (load((50, 50)), "warn", "Nothing was lost"),
        (load((98, None)), "unknown", "could not be measured"),
    ],
)
def test_healthy_congestion_is_told_from_drops(room, shared, status, words):
    (result,) = room.of("congestion", flows=room.flows(), loads=(shared,))
    assert result.status == status and words in result.summary


def test_resends_under_load_are_no_second_finding(room):
    room.a.count("hw_counters/packet_seq_err", 35_000)
    assert room.statuses("rdma.resent") == ["warn"]
    assert not room.causes(flows=room.flows(), loads=(load((81.9, 81.9), resent=70_000),))


def test_resends_after_a_timeout_count_too(room):
    room.a.count("hw_counters/roce_adp_retrans", 35_000)
    assert "roce_adp_retrans rose by 35,000" in room.cause("rdma.resent", "warn", "a").summary
    assert not room.causes(flows=room.flows(), loads=(load((81.9, 81.9), roce_adp_retrans=70_000),))


def test_drops_are_a_fault_once_the_nodes_have_pfc(room):
    for unit in room.units.values():
        set_qos(unit)
    found = room.cause(
        "congestion", "warn", "acbd", flows=room.flows(), loads=(load((81.9, 81.9), resent=70_000),)
    )
    assert "PFC on, yet" in found.summary


def test_unread_counters_are_no_pass(room):
    bare = Load("the link", False, (Flow(A, C, 98), Flow(B, D, 98)))
    assert room.statuses("congestion", flows=room.flows(), loads=(bare,)) == ["unknown"]


def across(ends):
    return len(set(ends) & {"a:0", "b:0"}) == 1


@pytest.mark.parametrize(
    ("halves", "resent", "cause", "fix"),
    [
        ((2.2, 2.2), 0, "detour", "RSTP"),
        ((2.4, 2.4), 900, "CPU", "bridge"),
        ((49, 49), 0, "100G", "shaper"),
    ],
)
def test_a_slow_way_between_two_groups_is_named(room, halves, resent, cause, fix):
    found = room.cause(
        "inferred.trunk", "fail", "abcd", flows=room.flows(across, halves, resent=resent)
    )
    assert (
        "a and b on one side and c and d" in found.summary
        and cause in found.summary
        and fix in found.fix
    )


def test_a_quick_run_sees_the_groups_in_its_pings(room):
    room.jumbo_lost = lambda path: across(end.key for end in path.ends)
    assert "RSTP" in room.cause("inferred.trunk", "fail", "abcd").fix
    room.ping_lost = room.jumbo_lost
    assert "Nothing passes" in room.cause("inferred.trunk", "fail", "abcd").summary


def test_pfc_may_be_off_or_on_everywhere_but_not_in_part(room):
    assert room.statuses("lossless.agree") == ["pass"]
    for name in "abc":
        set_qos(room.units[name])
    assert "PFC is off for d" in room.cause("lossless.agree", "warn", "d").summary
    room.d.files[lossless.UNIT_PATH] = lossless.unit_text({A0: lossless.Before(pfc=False)})
    assert "systemctl restart" in room.cause("lossless.agree", "warn", "d").fix
    set_qos(room.d, mapped="26:3")
    del room.d.files[lossless.UNIT_PATH]
    assert "without a priority mark" in room.cause("lossless.agree", "warn", "d").summary
    set_qos(room.d)
    assert room.statuses("lossless.agree") == ["info"]
    room.d.files[dcb.ecn_path(A0, "roce_rp", 3)] = "0\n"
    assert "slow down, is off" in room.cause("lossless.agree", "warn", "d").summary


@pytest.mark.parametrize(
    ("value", "warns"), [("106", False), ("0x6a", False), ("-1", False), ("160", True)]
)
def test_nccls_traffic_class_must_stay_in_the_pausing_priority(room, value, warns):
    for unit in room.units.values():
        set_qos(unit)
    room.b.commands[nccl_exports.COMMAND] = Output(0, f"/etc/nccl.conf:2:NCCL_IB_TC={value}\n")
    assert [cause.nodes for cause in room.causes()] == [("b",)] * warns


def test_undoing_restores_what_the_owner_had():
    before = lossless.Before(pfc=False, dscp={26: 4}, ecn_off=["roce_rp"], pause=["rx"])
    assert lossless.recorded(lossless.unit_text({A0: before})) == {A0: before}
    commands = lossless.undoing("x", before, lossless.Before(pfc=True, dscp={0: 3, 26: 3}))
    assert list(map(" ".join, commands)) == [
        "dcb pfc set dev x prio-pfc 3:off",
        "dcb app del dev x dscp-prio 0:3",
        "dcb app add dev x dscp-prio 26:4",
        "sh -c echo 0 > /sys/class/net/x/ecn/roce_rp/enable/3",
        "ethtool -A x rx on",
    ]


@pytest.mark.parametrize(
    "text", ["[Unit]", "# Before: {", '# Before: {"a b": {"pfc": false}}', '# Before: {"a": 1}']
)
def test_a_spoilt_record_is_refused(text):
    with pytest.raises(ValueError, match="validation error"):
        lossless.recorded(text)


def test_rdma_counts_add_up_and_the_ports_do_not(room):
    room.a.count("hw_counters/packet_seq_err", 5)
    report = (
        "NIC statistics:\n     rx_prio3_pause: 7\n     rx_prio3_pause_duration: 900\n    "
        " rx_discards_phy: 2\n"
    )
    node = room.a.facts()
    raw = node.raw | Raw(commands={"ethtool -S port 0": Output(0, report)})
    halves = [function for function in node.functions.values() if function.port == 0]
    assert congestion.parse_counters(raw, halves) == {
        "rx_pause": 7,
        "packet_seq_err": 10,
        "rx_discards_phy": 2,
    }
