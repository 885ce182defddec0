"""A launch follows the cable graph, and a recipe's own addressing is honoured or explained."""

import pytest

from cluster.results import Problem
from cluster.serving.launch.plan import plan_launch
from cluster.serving.placement import choose
from tests.network.planning.wirings import on_two_switches, wired
from tests.serving.planning.test_engines import planned
from tests.serving.planning.test_plan import PAIR, column, site
from tests.serving.planning.test_route import FOUR, routed


def test_ranks_get_the_halves_that_the_recipe_asks_for():
    one = planned(FOUR, transports={"ring": {"halves": "One"}})
    assert set(column(one, "NCCL_IB_HCA")) == {"rocep1s0f0,rocep1s0f1"}
    assert [result.status for result in one.addressing] == ["info"]
    both = planned(FOUR, transports={"ring-patched": {"halves": 2}})
    assert {len(names.split(",")) for names in column(both, "NCCL_IB_HCA")} == {4}


def test_a_recipe_that_needs_both_halves_is_told_which_is_missing():
    chosen = routed(PAIR, 2, container="c", transports={"pair": {"halves": "both"}})
    plan = plan_launch(
        "r", chosen, {node: site(PAIR, node, without="bB") for node in "ab"}, "127.0.0.1"
    )
    [fault] = plan.addressing
    assert (fault.status, "b Port 1 half B" in fault.summary) == ("fail", True)


def test_a_recipes_range_is_checked_against_the_live_addresses():
    assert (
        planned(FOUR, transports={"ring": {"subnets": "10.0.0.0/8"}}).addressing[0].status == "pass"
    )
    [fault] = planned(FOUR, transports={"ring": {"subnets": "198.18.0.0/16"}}).addressing
    assert (fault.status, "within 198.18.0.0/16" in fault.fix) == ("fail", True)
    with pytest.raises(Problem, match="must be a range of addresses"):
        planned(FOUR, transports={"ring": {"subnets": "10.10.<link>.<node>"}})


def test_nodes_are_chosen_by_their_cables():
    two = on_two_switches("abcdef")
    assert choose(two, 3, busy={"a"}).nodes == ("d", "e", "f")
    mixture = wired("abcd", "a0 sw", "b0 sw", "c0 sw", "c1 d0")
    assert (choose(mixture, 3).shape, choose(mixture, 2, busy={"a", "b"}).shape) == (
        "switch",
        "pair",
    )
    ring = choose(wired("abcde", "a0 b0", "c0 e1", "e0 d1", "d0 c1"), 3)
    assert (ring.shape, ring.nodes) == ("ring", ("c", "e", "d"))
    with pytest.raises(Problem) as refusal:
        choose(wired("abcd", "a0 b1", "b0 c1", "c0 d1"), 4)
    assert refusal.value.result.fix.startswith("Plug a cable from d Port 0 to a Port 1")
