"""What the Cables step advises."""

from cluster.network.layouts import standard_wiring
from cluster.network.wiring import Wiring
from cluster.results import Result
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network.setup.cabling import Cabling
from tasks.network.setup.network_status import NetworkStatus
from tests.network.planning.wirings import wired

CABLES = "/clusters/lab/setup/cables"


def see(cluster, wiring, **states):
    """`states` gives the ports in each state."""
    cluster.seen = wiring.to_json() | {
        "ports": {key: state for state, keys in states.items() for key in keys}
    }
    cluster.save()


def rename(cluster):
    for node, name in zip(cluster.nodes.all(), "abc", strict=True):
        cluster.nodes.filter(pk=node.pk).update(name=name)


def test_a_loose_cable_of_a_kept_wiring_goes_back_where_it_was(ring):
    rename(ring)
    ring.set_wiring(kept := wired("abc", "a0 b1", "b0 c0", "c1 a1"))
    see(ring, kept)
    cabling = Cabling(NetworkStatus(ring), None)
    assert (cabling.wanted, cabling.advice, cabling.moves) == (kept, [], [])
    assert "Swap the two cables in c" in Cabling(NetworkStatus(ring), "ring").moves[0].text

    see(ring, wired("abc", "a0 b1", "c1 a1"), dark=["b:0"], empty=["c:0"])
    cabling = Cabling(NetworkStatus(ring), None)
    [finding] = cabling.advice
    assert finding.fix.startswith("Push it into c Port 0") and cabling.moves == []
    assert cabling.is_unusual and not ClusterStatus(ring).steps[1].ticked


def test_cables_to_a_switch_that_gives_no_link_are_not_asked_for_again(owner, ring):
    ring.set_wiring(bare := Wiring(ring.wiring().nodes))
    ring.switches.create(name="core", address="127.0.0.1")
    see(ring, bare, dark=["spark1:1", "spark2:1"])
    cabling = Cabling(NetworkStatus(ring), None)
    assert [(result.nodes, result.repair) for result in cabling.advice] == [
        (("spark1", "spark2"), "switch"),
        (("spark3",), ""),
    ]
    assert [move.text for move in cabling.moves] == [
        "Plug a cable from spark3 Port 1 to the switch."
    ]
    assert owner.get("/clusters/lab/grow?size=3&layout=switch").text.count("Plug a cable") == 1


def test_a_failed_recording_is_shown_until_the_cables_change(owner, ring):
    fault = Result("cables.missing", "fail", (), "No cable joins them.")
    ring.jobs.create(
        kind="discover", state="failed", results=[fault.to_json()], output={"cables": []}
    )
    see(ring, Wiring(ring.wiring().nodes))
    assert fault.summary in owner.get(CABLES).text
    see(ring, ring.wiring())
    assert fault.summary not in owner.get(CABLES).text


def test_two_joined_switches_are_never_drawn_as_three(owner, ring):
    def drawn():
        page = owner.get(CABLES).text.partition('id="seen"')[2]
        return page.count('<g class="switch">'), "3 nodes on 2 switches" in page

    nodes = ring.wiring().nodes
    ring.set_wiring(Wiring(nodes))
    see(ring, standard_wiring(nodes, "switch"))
    left, right = (ring.switches.create(name=name) for name in ("left", "right"))
    left.ports.create(name="9", peer=right, peer_port="9")
    for node, switch in zip(ring.nodes.all(), (left, left, right), strict=True):
        assert drawn() == (1, True)
        switch.ports.create(name=str(node.number), node=node)
    assert drawn() == (2, True)
