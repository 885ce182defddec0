"""Plans and cluster files from the command line, through a real panel and real SSH to simulated
units.
"""

import json

import yaml

from tests.planner.examples import KEY_A

PASSWORD = "spark-demo"


def test_a_plan_checks_the_cables_and_its_cluster_survives_export_and_import(panel, lab, tmp_path):
    units = [lab.add(name) for name in ("ada", "bo")]
    lab.plug("ada:0", "bo:1", throttle=False)
    assert panel.cli("plan", "--nodes", 2, "--no-recipes", "--create", "lab")[1]["cluster"] == "lab"
    add = ["add", "lab", *(unit.login for unit in units), "--password-stdin", "--accept-host-keys"]
    assert panel.cli(*add, stdin=PASSWORD)[0] == 0
    found = panel.cli("discover", "lab")[1]
    moves = [result["fix"] for result in found["results"] if result["check"] == "cables.planned"]
    assert (found["verdict"], moves) == ("warn", ["Move the plug in bo Port 1 to bo Port 0."])
    assert panel.run("planned", "lab").stdout.startswith("spark1 is ada\nspark2 is bo\nWARN")
    assert panel.cli("apply", "lab", "--yes")[0] == 0

    file = tmp_path / "lab.yaml"
    assert panel.cli("export", "lab", "--output", file)[0] == 0
    exported = file.read_text()
    assert PASSWORD not in exported
    assert yaml.safe_load(exported)["address_plan"]["addresses"]["bo:1"]["A"] == "192.168.100.2/24"
    assert panel.api("DELETE", "clusters/lab").status_code == 204

    file.write_text(edited := exported.replace("192.168.100.", "10.77.0."))
    assert panel.cli("import", file, "--add", "--password-stdin", stdin=PASSWORD)[1]["nodes"] == [
        "ada",
        "bo",
    ]
    assert panel.run("export", "lab").stdout == edited
    proposed = panel.cli("apply", "lab", "--dry-run")[1]["plan"]["addresses"]
    assert [row["address"] for row in proposed if row["half"] == "A"] == [
        "10.77.0.1/24",
        "10.77.0.2/24",
    ]


def test_a_host_key_in_the_file_is_held_to_and_nvidias_file_adds_nodes(panel, lab, tmp_path):
    user, _, place = lab.add("ada").login.partition("@")
    address, port = place.split(":")
    node = {"address": address, "port": int(port), "user": user, "host_key": KEY_A}
    own = tmp_path / "own.yaml"
    own.write_text(yaml.safe_dump({"patchbay_cluster": 1, "nodes": [node]}))
    add = ["--add", "--accept-host-keys", "--password-stdin"]
    status, found = panel.cli("import", own, *add, stdin=PASSWORD)
    assert (status > 0, "the cluster file has SHA256:" in found["results"][0]["summary"]) == (
        True,
        True,
    )
    assert panel.api("GET", "clusters/own").json()["nodes"] == []

    nodes_info = [
        {"ip_address": address, "port": int(port), "user": user, "password": "not this one"}
    ]
    theirs = tmp_path / "spark_config.json"
    theirs.write_text(json.dumps({"nodes_info": nodes_info}))
    status, found = panel.cli("import", theirs, *add, stdin=PASSWORD)
    assert (status, found["cluster"], found["nodes"]) == (0, "spark_config", ["ada"])


def test_a_plan_checks_the_switches_ports_once_they_are_known(panel, lab):
    for name in "abcd":
        lab.add(name, renderer="NetworkManager")
        lab.plug(f"{name}:0", "switch", throttle=False)
    assert (
        panel.cli(
            "plan", "--nodes", 4, "--layout", "two-switches", "--no-recipes", "--create", "lab"
        )[0]
        == 0
    )
    for unit in lab.units.values():
        assert (
            panel.cli(
                "add", "lab", unit.login, "--password-stdin", "--accept-host-keys", stdin=PASSWORD
            )[0]
            == 0
        )

    def differences():
        results = panel.cli("discover", "lab")[1]["results"]
        return [
            (one["status"], one["summary"]) for one in results if one["check"] == "cables.planned"
        ]

    assert differences() == [("pass", "The cables are as planned.")]
    for switch, end in (("switch1", "a:0"), ("switch2", "b:0")):
        assert panel.cli("switch", "plug", "lab", switch, "qsfp56-1-1", end)[0] == 0
    assert differences() == [
        ("warn", "b Port 0 is in switch2 qsfp56-1-1; in the plan, in switch1 qsfp56-dd-1-5."),
        ("info", "a Port 0 is in switch1 qsfp56-1-1; in the plan, in switch1 qsfp56-dd-1-1."),
    ]
