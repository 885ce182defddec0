"""A validation gives up on a node that has gone, and waits for one that is only slow."""

import json

from tests.rig.interruptions.blows import MUTE
from tests.support.harness import wait_for

# Holds the open connection, and drops the first new one.
STALL = """pkill -STOP -u spark -f '^sshd(-session)?: spark'
nft -f - <<RULES
table inet stall {
    chain in { type filter hook input priority -300; tcp dport 22 tcp flags syn numgen inc mod 999 0 drop; }
}
RULES"""
RESUME = "pkill -CONT -u spark -f '^sshd(-session)?: spark'"


def troubles(report):
    bad = (r for r in report["results"] if r["status"] == "fail" and not r["caused_by"])
    return [(result["check"], result["nodes"]) for result in bad]


def test_a_slow_node_is_read_again_and_a_silent_one_is_left_out(rig, start_panel):
    rig.up(2, "pair")
    panel = start_panel()
    rig.enrol(panel)
    assert panel.cli("apply", "lab", "--yes")[0] == 0

    rig.sh(2, STALL)
    command = panel.spawn("validate", "lab", "--json")
    wait_for(lambda: "spark2: was slow to answer" in command.stderr.readline(), "a second try")
    rig.sh(2, RESUME)
    report = json.loads(command.communicate(timeout=60)[0])
    assert report["verdict"] == "pass", report
    assert any(result["check"] == "ping.jumbo" for result in report["results"])

    rig.sh(2, MUTE)
    report = panel.cli("validate", "lab")[1]
    assert troubles(report) == [("node.reachable", ["spark2"])]
    assert "takes no new connection" in report["results"][0]["summary"]
    assert any(r["status"] == "pass" and r["nodes"] == ["spark1"] for r in report["results"])
