import json
from dataclasses import replace

import pytest

from cluster.network.layouts import standard_wiring
from cluster.network.wiring import Cable, End, Wiring
from cluster.validation.history.compare import compare, sentences
from cluster.validation.history.snapshot import Snapshot
from cluster.validation.history.speeds import key_of

TRAITS = {
    "kernel": "6.17.0-1032-nvidia",
    "driver": "580.1",
    "kernel options": "quiet ro",
    "Port 0 MTU": "9000",
}
UPDATED = {"kernel": "7.0.0-1019-nvidia"}


def cluster(layout="pair", gbps=196, **changed):
    wiring = standard_wiring(("spark1", "spark2", "spark3")[: 2 if layout == "pair" else 3], layout)
    speeds = {key_of(cable): gbps for cable in wiring.cables if gbps}
    return Snapshot(wiring, {name: TRAITS | changed.get(name, {}) for name in wiring.nodes}, speeds)


def test_a_slow_cable_is_told_with_the_node_that_changed():
    assert sentences(cluster(), cluster(gbps=26.2, spark2=UPDATED)) == [
        "spark2: kernel 6.17.0-1032 to 7.0.0-1019; its cable fell from 196 to 26 Gb/s"
    ]


def test_nodes_that_changed_alike_share_a_line_and_neither_gets_the_cable():
    assert sentences(cluster(), cluster(gbps=26, spark1=UPDATED, spark2=UPDATED)) == [
        "spark1 and spark2: kernel 6.17.0-1032 to 7.0.0-1019",
        "The cable from spark1 Port 0 to spark2 Port 0 fell from 196 to 26 Gb/s",
    ]


def test_a_node_with_two_cables_names_the_port():
    after = cluster("ring", spark2=UPDATED)
    after.speeds[key_of(after.wiring.cable_at(End("spark2", 1)))] = 26
    assert sentences(cluster("ring"), after)[0].endswith(
        "its cable in Port 1 fell from 196 to 26 Gb/s"
    )


@pytest.mark.parametrize(
    "after", [cluster(gbps=185), cluster(gbps=None), cluster(spark1={"BIOS": "newly read"})]
)
def test_jitter_and_what_only_one_run_read_are_no_change(after):
    assert compare(cluster(), after) == compare(after, cluster()) == []


def test_kernel_options_are_told_by_the_word():
    after = cluster(spark1={"kernel options": "kho=off ro"})
    assert sentences(cluster(), after) == ["spark1: kernel options gained kho=off and lost quiet"]


def test_a_setting_changed_both_live_and_on_disk_is_one_change():
    before = cluster(spark1={"Port 0 saved MTU": "9000"})
    both = cluster(spark1={"Port 0 saved MTU": "1500", "Port 0 MTU": "1500"})
    assert sentences(before, both) == ["spark1: Port 0 MTU 9000 to 1500"]
    assert sentences(before, cluster(spark1={"Port 0 saved MTU": "1500"})) == [
        "spark1: Port 0 saved MTU 9000 to 1500"
    ]


def test_a_moved_cable_is_gone_and_new():
    moved = Wiring(("spark1", "spark2"), (Cable(End("spark1", 0), End("spark2", 1)),))
    assert sentences(cluster(), replace(cluster(gbps=None), wiring=moved)) == [
        "The cable from spark1 Port 0 to spark2 Port 0 is gone",
        "The cable from spark1 Port 0 to spark2 Port 1 is new",
    ]


def test_an_unread_node_has_not_lost_its_cables():
    unheard = Snapshot(Wiring(("spark1", "spark2"), (Cable(End("spark1", 0)),)), {"spark1": TRAITS})
    assert sentences(cluster(), unheard) == ["spark2: could not be read"]


def test_members_come_and_go():
    alone = Snapshot(Wiring(("spark1",)), {"spark1": TRAITS})
    assert sentences(alone, cluster()) == ["spark2: joined the cluster"]
    assert sentences(cluster(), alone) == ["spark2: left the cluster"]


def test_quick_passes_keep_the_speeds_and_the_suspect_for_their_fall():
    quick = cluster(gbps=None, spark2=UPDATED)
    baseline = quick.succeeding(quick.succeeding(cluster()))
    baseline = Snapshot.from_json(json.loads(json.dumps(baseline.to_json())))
    assert sentences(baseline, cluster(spark2=UPDATED)) == []
    assert sentences(baseline, cluster(gbps=26, spark2=UPDATED)) == sentences(
        cluster(), cluster(gbps=26, spark2=UPDATED)
    )
    assert cluster(gbps=190).succeeding(baseline) == cluster(gbps=190)
