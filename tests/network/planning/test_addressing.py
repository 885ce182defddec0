from ipaddress import IPv4Interface, IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.network.addresses.addressing import (
    UsedRange,
    allocate,
    faults_of,
    nvidia_ring,
    read_plan,
    read_range,
)
from cluster.network.layouts import standard_wiring
from cluster.network.plan import Plan
from cluster.network.wiring import Cable, End, Half, Wiring
from cluster.results import Problem

NODES = tuple("abcdef")
NUMBERS = {name: number for number, name in enumerate(NODES, 1)}
RING = standard_wiring("abc", "ring")


@st.composite
def wirings(draw):
    ends = draw(st.permutations([End(node, port) for node in NODES for port in (0, 1)]))
    direct, switched = draw(st.integers(0, 6)), draw(st.integers(0, 12))
    cables = [Cable(ends[2 * i], ends[2 * i + 1]) for i in range(direct)]
    return Wiring(
        NODES, (*cables, *(Cable(end, switch="switch") for end in ends[2 * direct :][:switched]))
    )


networks = st.builds(
    lambda octet, length: IPv4Network((f"192.168.{octet}.0", length), strict=False),
    st.integers(98, 125),
    st.sampled_from([16, 21, 24, 30]),
)
claim_lists = st.lists(
    st.builds(UsedRange, networks, st.just("a"), st.just("a use"), st.booleans()), max_size=5
)


@given(wirings(), wirings(), claim_lists)
def test_plans_are_sound_stable_and_survive_any_rewiring(first, second, used):
    addresses = allocate(first, used, NUMBERS, {}, {})
    assert faults_of(Plan(addresses), first, used) == []
    assert not any(
        address.network.overlaps(claim.network) for address in addresses.values() for claim in used
    )
    assert allocate(first, used, NUMBERS, addresses, {}) == addresses
    assert faults_of(Plan(allocate(second, used, NUMBERS, addresses, {})), second, used) == []


def test_growing_keeps_the_addresses_that_can_stay():
    pair = Wiring(("a", "b"), (Cable(End("a", 0), End("b", 1)),))
    old = allocate(
        pair, [UsedRange(IPv4Network("192.168.100.0/22"), "a", "a use")], NUMBERS, {}, {}
    )
    assert old.items() < allocate(RING, [], NUMBERS, old, {}).items()


def test_nvidias_ring_plan():
    plan = nvidia_ring(RING)
    given = {
        f"{h.node}{h.port}{h.side}={a.ip}".replace("192.168.", "")
        for h, a in plan.addresses.items()
    }
    wanted = (
        "a0A=0.1 b1A=0.2 a0B=1.1 b1B=1.2 a1A=2.1 c0A=2.2 a1B=3.1 c0B=3.2 b0A=4.1 c1A=4.2 b0B=5.1"
        " c1B=5.2"
    )
    assert given == set(wanted.split())
    [fault] = faults_of(
        plan, RING, [UsedRange(IPv4Network("192.168.1.0/24"), "b", "the subnet of wlP9s9")]
    )
    assert (
        fault.summary == "192.168.1.0/24 collides with 192.168.1.0/24, the subnet of wlP9s9 on b."
    )
    with pytest.raises(Problem, match="three nodes in a ring"):
        nvidia_ring(standard_wiring("ab", "pair"))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("192.168.0.2/24", "both have 192.168.0.2"),
        ("192.168.0.255/24", "cannot be the address"),
        ("127.0.0.2/24", "cannot be the address"),
        ("192.168.9.1/24", "not in one subnet"),
        ("192.168.0.1/16", "on different cables"),
    ],
)
def test_an_edited_plan_is_checked(address, cause):
    plan = Plan(nvidia_ring(RING).addresses | {Half("a", 0, "A"): IPv4Interface(address)})
    assert any(cause in fault.summary for fault in faults_of(plan, RING, []))


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"addresses": "x"},
        {"addresses": [{"node": "a"}]},
        {"addresses": [], "mtu": "big"},
        {"addresses": [[1]]},
    ],
)
def test_a_malformed_plan_is_refused_in_words(data):
    with pytest.raises(Problem):
        Plan.from_json(data)


@pytest.mark.parametrize("text", ["8.8.0.0/16", "172.32.0.0/16", "192.168.0.0/15", "224.1.0.0/16"])
def test_a_range_that_is_not_private_is_refused(text):
    with pytest.raises(Problem, match="not a private range"):
        read_range(text)


def test_public_addresses_are_refused_when_typed_and_warned_of_when_found():
    plan = Plan(allocate(RING, (), NUMBERS, {}, {}, IPv4Network("11.0.0.0/16")))
    with pytest.raises(Problem, match="are not private"):
        read_plan(plan.to_json(), None)
    assert read_plan(plan.to_json(), current=plan) == plan
    assert [(fault.check, fault.status) for fault in faults_of(plan, RING, ())] == [
        ("plan.public", "warn")
    ]
    assert (
        faults_of(Plan(allocate(RING, (), NUMBERS, {}, {}, read_range("100.64.0.0/16"))), RING, ())
        == []
    )
