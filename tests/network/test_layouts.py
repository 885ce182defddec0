"""Routes and growth on the demo's units. tests/rig proves them on a real kernel."""

from tests.support.by_hand import address_by_hand

FORWARD_UNIT = "/etc/systemd/system/patchbay-forward.service"


def enrol(panel, lab):
    assert (
        panel.cli(
            "add", "c", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin="spark-demo"
        )[0]
        == 0
    )
    return panel.cli("discover", "c")[1]["topology"]


def apply(panel, *options):
    code, report = panel.cli("apply", "c", "--yes", *options)
    assert code == 0, report["results"]
    return report


def causes(panel):
    results = panel.cli("validate", "c")[1]["results"]
    found = (
        r for r in results if r["status"] in ("fail", "warn", "unknown") and not r["caused_by"]
    )
    return [(result["check"], *result["nodes"]) for result in found]


def rewire(lab, *cables):
    for cable in list(lab.cables):
        lab.unplug(cable.ends[0])
    for cable in cables:
        lab.plug(*cable.split(), throttle=False)


def test_a_hand_made_ring_gains_routes_and_loses_all_that_is_stale_on_a_switch(panel, lab):
    for name in "abcde":
        lab.add(name, renderer="NetworkManager" if name in "bd" else "networkd")
    lab.wire("ring")
    address_by_hand(lab)
    assert enrol(panel, lab) == "ring"
    assert apply(panel, "--adopt")["changed"] == []
    routed = apply(panel)
    assert (len(routed["plan"]["routes"]), {row["fate"] for row in routed["addresses"]}) == (
        30,
        {"stays"},
    )

    lab["b"].power_cycle()
    assert causes(panel) == []
    lab["b"].run(
        "iptables", "-I", "DOCKER-USER", "-i", "enp1s0f0np0", "-o", "enp1s0f1np1", "-j", "DROP"
    )
    lab["d"].run("systemctl", "disable", "patchbay-forward.service")
    assert causes(panel) == [("route.transit", "b"), ("route.saved", "d")]
    assert apply(panel)["changed"] == ["b", "d"]
    lab["b"].power_cycle()
    lab.unplug("a:0")
    assert causes(panel) == [("link.up", "a", "b")]

    rewire(lab, *(f"{name}:0 switch" for name in "abcde"))
    assert panel.cli("discover", "c")[1]["topology"] == "switch"
    address_changes = {(row["node"], row["port"]): row["fate"] for row in apply(panel)["addresses"]}
    assert (address_changes["a", 0], {address_changes[name, 1] for name in "abcde"}) == (
        "stays",
        {"removed"},
    )
    assert (lab["b"].read(FORWARD_UNIT), lab["b"].kernel.docker_user) == (None, [])
    assert panel.cli("rollback", "c", "--yes")[0] == 0
    assert len(lab["b"].kernel.docker_user) == 4


def test_an_adopted_ring_becomes_a_mixture_in_a_range_of_its_own(panel, lab):
    for name in "abc":
        lab.add(name)
    lab.wire("ring")
    address_by_hand(lab)
    enrol(panel, lab)
    assert apply(panel)["plan"]["origin"] == "adopted"

    rewire(lab, "a:0 switch", "b:0 switch", "b:1 c:0")
    assert panel.cli("discover", "c")[1]["topology"] == "other"
    plan = apply(panel, "--within", "10.10.0.0/16")["plan"]
    assert {row["address"][:6] for row in plan["addresses"]} == {"10.10."}
    assert {route["node"] for route in plan["routes"]} == {"a", "c"}
    assert "enp1s0f1np1" not in "".join(
        map(lab["a"].read, lab["a"].disk.glob("/etc/netplan/*.yaml"))
    )
    assert [cause for cause in causes(panel) if cause[0] != "cables.hotplug"] == []
    assert apply(panel)["changed"] == []


def test_sixteen_nodes_on_either_port_of_a_switch(panel, lab):
    for number in range(16):
        lab.add(f"n{number}")
        lab.plug(f"n{number}:{number % 3 % 2}", "switch", throttle=False)
    assert enrol(panel, lab) == "switch"
    rows = apply(panel)["plan"]["addresses"]
    assert (len(rows), len({row["address"].rpartition(".")[0] for row in rows})) == (32, 2)
    assert causes(panel) == []
