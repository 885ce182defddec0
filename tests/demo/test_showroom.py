import re
import socket
import subprocess
import sys

import pytest

from tests.support.harness import ROOT, Panel, wait_for


def cluster(panel, name):
    return panel.api("GET", f"clusters/{name}").json()


def await_the_pair(panel):
    wait_for(
        lambda: not (panel.home / "demo/demo-pair.steps").exists(), "the pair to be brought up"
    )
    pair = cluster(panel, "demo-pair")
    assert [deployment["state"] for deployment in pair["deployments"]] == ["ready"], panel.output
    assert pair["simulated"] and pair["validation"]["verdict"] == "pass"
    return pair


def add_as_described(panel, name):
    description = cluster(panel, name)["description"]
    hosts, password = re.search(r"paste (.*) and give the password (\S+)", description).groups()
    assert hosts in panel.output
    code, answer = panel.cli(
        "add", name, hosts, "--password-stdin", "--accept-host-keys", stdin=password
    )
    assert code == 0, answer


def test_the_pair_serves_and_survives_a_restart_on_other_ports(tmp_path):
    with Panel(tmp_path / "home", demo=True) as panel:
        old_port = await_the_pair(panel)["nodes"][0]["port"]
        assert cluster(panel, "demo-ring")["nodes"] == []
        panel.kill()
        with socket.create_server(("127.0.0.1", old_port)):
            panel.start()
            assert await_the_pair(panel)["nodes"][0]["port"] != old_port
            assert panel.cli("validate", "demo-pair")[1]["verdict"] == "pass"
            _, stopped = panel.cli("stop", "demo-pair", "demo-pair-chat")
            assert stopped["results"][0]["nodes"] == ["pair-1", "pair-2"]
            _, full = panel.cli("validate", "demo-pair", "--full", "--seconds", "1")
            assert full["verdict"] == "pass" and any(
                "GB/s" in result["summary"] for result in full["results"]
            ), full


def test_a_bring_up_that_was_cut_short_carries_on(tmp_path):
    with Panel(tmp_path / "home", demo=True) as panel:
        wait_for(lambda: panel.api("GET", "jobs?kind=apply").json()["jobs"], "the apply")
        panel.kill()
        await_the_pair(panel.start())


@pytest.mark.parametrize(
    ("layout", "topology", "recipe"),
    [
        ("single", "single", "single"),
        ("ring", "ring", "ring"),
        ("miswired", "ring", ""),
        ("switch", "switch", "pair"),
    ],
)
def test_each_layout_is_what_it_says(tmp_path, layout, topology, recipe):
    with Panel(tmp_path / "home", demo=layout) as panel:
        name = f"demo-{layout}"
        add_as_described(panel, name)
        _, found = panel.cli("discover", name)
        assert found["topology"] == topology
        advised = any(
            result["check"] == "cables.cage" and result["status"] != "pass"
            for result in found["results"]
        )
        assert advised == (layout == "miswired")
        if recipe:
            for command in (["apply", name, "--yes"], ["launch", name, f"demo-{recipe}-chat"]):
                code, answer = panel.cli(*command)
                assert code == 0, answer


def test_importing_the_demo_is_light():
    code = (
        "import sys, tasks.demo; print(sorted({'django', 'paramiko', 'yaml'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"
