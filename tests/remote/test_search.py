"""A panel that runs on the node which it looks for. Loopback stands for their LAN."""

import sys
from ipaddress import IPv4Network
from pathlib import Path

import pytest

from cluster import panel_keys
from cluster.nodes.facts.hardware import Hardware
from tasks.remote import identify
from tasks.remote.search import Search
from tasks.remote.target import Target, Unreachable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a search needs Linux's ARP table")


@pytest.mark.parametrize(
    ("is_this_machine", "config", "found_at"),
    [(True, "", "127.0.0.1"), (False, "", None), (True, "ProxyCommand false\n", None)],
)
def test_a_panel_on_a_node_finds_it_at_its_own_address_unless_a_proxy_leads_there(
    db, lab, monkeypatch, tmp_path, is_this_machine, config, found_at
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text(config and f"Host 127.0.0.2\n{config}")
    unit = lab.add("spark1")
    unit.write("~/.ssh/authorized_keys", f"{panel_keys.ring()[0].public}\n")
    login = unit.port, unit.spec.user, unit.host_key
    script, seen = identify.connect(Target("spark1", "127.0.0.1", *login))
    script.transport.close()
    own = {Path("/sys/class/net/lo/address").read_text().strip()} if is_this_machine else set()
    moved = Target(
        "spark1",
        "127.0.0.2",
        *login,
        hardware=Hardware(seen.macs | own, IPv4Network("127.0.0.0/30")),
    )

    found = Search().try_after(Unreachable(moved, "the connection timed out"), moved, [])
    assert (found and found.agent.target.address) == found_at
