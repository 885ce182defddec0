import json
from dataclasses import replace
from importlib import import_module
from ipaddress import IPv4Address, IPv4Network

import pytest
from django.apps import apps

from cluster.models.nodes import Cluster, Node
from cluster.nodes.facts.hardware import Hardware, parse_hardware
from cluster.nodes.facts.network import arp
from cluster.nodes.facts.raw import Output, Raw
from tasks.remote import lan
from tasks.remote.identify import require_same_unit
from tasks.remote.target import OtherNode, Place, Target, WrongUnit

RJ45, FABRIC, OTHER = (f"02:00:00:00:00:0{number}" for number in (1, 2, 3))
LAN = IPv4Network("192.168.1.0/24")


def link(name, mac, address="", **more):
    entries = [{"family": "inet", "local": address, "prefixlen": 24}] if address else []
    return {"ifname": name, "address": mac, "mtu": 1500, "flags": [], "addr_info": entries, **more}


LINKS = [
    link("lo", "00:00:00:00:00:00", "127.0.0.1"),
    link("enP7s7", "ee:00:00:00:00:09", "192.168.1.20", permaddr=RJ45),
    link("enp1s0f0np0", FABRIC),
    *(link(name, OTHER) for name in ("docker0", "enx020000000003", "enP7s7.5", "veth1")),
]
REPORT = Raw(commands={"addresses": Output(0, json.dumps(LINKS))})
UNIT = Hardware(frozenset({RJ45, FABRIC}), LAN, "enP7s7")


def having(*macs):
    return Hardware(frozenset(macs))


def test_only_permanent_addresses_of_built_in_ports_count():
    assert parse_hardware(REPORT, "192.168.1.20") == UNIT
    assert [parse_hardware(REPORT, dialled).lan for dialled in ("127.0.0.1", "spark.local")] == [
        None,
        None,
    ]
    without_ip = Raw(
        {"/sys/class/net/enP7s7/address": f"{RJ45}\n"}, commands={"addresses": Output(127)}
    )
    assert parse_hardware(without_ip, "192.168.1.20") == having(RJ45)


@pytest.mark.parametrize(
    ("known", "seen", "hostname", "wrong"),
    [
        (UNIT, having(RJ45), "renamed", ""),  # its ConnectX-7 is powered down
        (UNIT, having(OTHER), "one", "^two answers"),
        (UNIT, having("02:00:00:00:00:04"), "one", "^Another unit"),
        (UNIT, having(), "one", "^Another unit"),
        (Hardware(), having(RJ45), "renamed", ""),
        (Hardware(), having(OTHER), "one", "^two answers"),
        (Hardware(), having(RJ45), "two.lan", "^two answers"),
    ],
)
def test_a_unit_is_known_by_its_ports_or_failing_that_by_not_being_another(
    known, seen, hostname, wrong
):
    twin = OtherNode("two", Place("192.168.1.21", 22), "key", "machine", having(OTHER))
    target = Target("one", "192.168.1.20", 22, "ada", "key", hardware=known, others=(twin,))
    if wrong:
        with pytest.raises(WrongUnit, match=wrong):
            require_same_unit(target, seen, hostname)
    else:
        require_same_unit(target, seen, hostname)


def test_a_search_stays_on_the_lan_and_within_the_kernels_table():
    former = IPv4Address("10.1.6.9")
    for network, count in (("10.1.6.0/24", 253), ("10.0.0.0/8", 1021), ("10.1.6.9/32", 0)):
        blocks = lan.blocks(IPv4Network(network), former)
        asked = {address for block in blocks for address in block}
        assert (
            len(asked) == count
            and former not in asked
            and all(one in IPv4Network(network) for one in asked)
        )
        assert all(len(block) <= lan.BLOCK for block in blocks)
    table = (
        f"IP address HW type Flags HW address Mask Device\n10.0.0.1 0x1 0x0 {OTHER} * a\n10.0.0.2"
        f" 0x1 0x2 {RJ45} * a"
    )
    assert arp.parse_table(table) == [(IPv4Address("10.0.0.2"), RJ45, "a")]


def test_an_upgrade_takes_the_hardware_from_a_report_of_the_same_serial_number(db):
    cluster = Cluster.objects.create(name="lab")
    for number, (name, key) in enumerate((("one", "cloned"), ("two", "cloned"), ("three", "own"))):
        cluster.nodes.create(
            name=name, number=number, address="192.168.1.20", host_key=key, machine=f"id/{name}"
        )
    job = cluster.jobs.create(kind="validate", params={})
    swapped = Raw(commands={"addresses": Output(0, json.dumps([link("enP7s7", OTHER)]))})
    for serial, raw in (("one", REPORT), ("two", swapped)):
        files = {"/etc/machine-id": "id\n", "/sys/class/dmi/id/product_serial": f"{serial}\n"}
        job.observations.create(node="one", raw=replace(raw, files=files).to_json())
    import_module("cluster.migrations.0004_know_each_unit").fill_in(apps, None)
    found = [(Hardware.from_json(node.hardware), node.key_is_cloned) for node in Node.objects.all()]
    assert found == [(UNIT, True), (Hardware(), True), (Hardware(), False)]
