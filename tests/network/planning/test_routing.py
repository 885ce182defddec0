"""Plans over random wirings: nothing collides, linked ports agree, and every address is reached the
shortest way.
"""

from ipaddress import IPv4Network
from itertools import combinations

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cluster.network.addresses import netplan, offline_plan
from cluster.network.addresses.addressing import UsedRange, allocate, read_range
from cluster.network.layouts import standard_wiring
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Half
from cluster.nodes.facts.network.firewall import FORWARD_UNIT
from cluster.results import Problem
from tests.network.planning.wirings import NAMES, wirings

NUMBERS = {name: number for number, name in enumerate(NAMES, 1)}
taken = st.lists(
    st.integers(99, 130).map(lambda octet: IPv4Network(f"192.168.{octet}.0/24")), max_size=4
)


@given(wirings, wirings, taken, st.sampled_from([1, 2]))
def test_whatever_was_there_before_nothing_collides_and_both_ends_agree(
    before, wiring, lans, quorum
):
    used = [UsedRange(lan, "a", "a LAN") for lan in lans]
    addresses = allocate(
        wiring, used, NUMBERS, offline_plan.plan_for(before).addresses, {}, quorum=quorum
    )
    assert set(addresses) == {half for end in wiring.ends for half in end.halves}
    assert len({address.ip for address in addresses.values()}) == len(addresses)
    subnets = []
    for segment in wiring.segments:
        for side in HALVES:
            [shared] = {addresses[half].network for half in segment.halves(side)}
            subnets.append(shared)
    assert not any(one.overlaps(other) for one, other in combinations([*subnets, *set(lans)], 2))


def distances(wiring, start):
    found = {start: 0}
    for node in (queue := [start]):
        for other in wiring.neighbours(node):
            if other not in found:
                found[other] = found[node] + 1
                queue.append(other)
    return found


@settings(max_examples=40)
@given(wirings)
def test_the_files_lead_every_packet_to_its_address_without_a_detour(wiring):
    plan = offline_plan.plan_for(wiring)
    assert Plan.from_json(plan.to_json()) == plan
    files = {node: offline_plan.files_for(wiring, plan, node) for node in wiring.nodes}
    holders = {str(address.ip): half for half, address in plan.addresses.items()}
    tables = {node: {} for node in wiring.nodes}
    for half, address in plan.addresses.items():
        tables[half.node][str(address.network)] = half, None
    for node in {route.half.node for route in plan.routes}:
        stanzas = yaml.load(files[node][netplan.PATH], yaml.CSafeLoader)["network"]["ethernets"]
        for half in plan.on(node):
            for route in stanzas[offline_plan.interface_name(half)].get("routes", ()):
                assert route["to"] not in tables[node]
                tables[node][route["to"]] = half, route["via"]
    for start in wiring.nodes if plan.routes else ():
        apart = distances(wiring, start)
        for far, address in plan.addresses.items():
            here, arrival, hops = start, None, 0
            while far.node in apart and here != far.node:
                out, via = tables[here][str(address.network)]
                if arrival:
                    inward, outward = map(offline_plan.interface_name, (arrival, out))
                    assert (
                        f"-I DOCKER-USER -i {inward} -o {outward} -j ACCEPT"
                        in files[here][FORWARD_UNIT]
                    )
                    assert f"{inward}/forwarding = 1" in files[here][netplan.SYSCTL_PATH]
                arrival = holders[via or str(address.ip)]
                assert plan.addresses[arrival].network == plan.addresses[out].network
                here, hops = arrival.node, hops + 1
                assert hops <= apart[far.node] + 1


@pytest.mark.parametrize(
    ("size", "layout", "routes"),
    [(3, "ring", 0), (4, "ring", 16), (8, "ring", 96), (16, "switch", 0)],
)
def test_only_nodes_that_share_no_cable_need_routes(size, layout, routes):
    plan = offline_plan.plan_for(standard_wiring(NAMES[:size], layout))
    assert (len(plan.routes), plan.forwards("a")) == (routes, bool(routes))


def test_a_range_numbers_the_links_round_the_ring():
    addresses = allocate(
        standard_wiring("abcd", "ring"), [], NUMBERS, {}, {}, read_range(" 10.10.0.0 / 16 ")
    )
    assert [str(addresses[Half(node, 0, "A")].ip) for node in "abcd"] == [
        f"10.10.{n}.{n}" for n in (1, 2, 3, 4)
    ]
    with pytest.raises(Problem, match="does not hold 8 free /24 subnets"):
        allocate(standard_wiring("abcd", "ring"), [], NUMBERS, {}, {}, read_range("10.10.0.0/22"))


@pytest.mark.parametrize("text", ["ten", "10.10.0.0", "10.10.0.0/24", "0.0.0.0/0", "fd00::/16"])
def test_what_is_no_usable_range_is_refused_in_words(text):
    with pytest.raises(Problem, match=r"range|too"):
        read_range(text)
