"""The pseudonyms in bundles and reports."""

import json
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.results import Result
from cluster.validation.checks.evidence import Evidence
from cluster.validation.reports.bundle.contents import Bundle
from cluster.validation.reports.privacy import anonymise_bundle, anonymise_report
from cluster.validation.reports.pseudonyms import Parseable
from cluster.validation.reports.report import Report


@given(st.lists(st.ip_addresses(network="93.184.0.0/15").map(int), min_size=2, max_size=6))
def test_public_addresses_share_as_many_bits_as_before(addresses):
    style = Parseable()
    made = [IPv4Address(style.ipv4(str(IPv4Address(address)))) for address in addresses]
    assert not any(address.is_global for address in made)
    for old, new in zip(addresses, made, strict=True):
        assert (old ^ addresses[-1]).bit_length() == (int(new) ^ int(made[-1])).bit_length()
    assert made[0] in IPv4Network(style.ipv4("93.184.0.0/15"))


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("via 10.1.2.3 to 128.0.0.0/1 at 12:30:45 on 0002:01:00.1", None),
        ("rx_bytes: 1234567890123456 ff:ff:ff:ff:ff:ff ::1", None),
        ("100.101.102.103/32", "240.0.0.103/32"),
        (
            "2a02:8109:1:2::5 2a02:8109:1:2:a:b:c:d fe80::4ebb:47ff:fe2a:1",
            "2001:db8::1 2001:db8::2 fe80::3",
        ),
        ("2a02:8109:abcd:1234::5 2a02:8109:abcd:1234:4ebb:47ff:fe2a:1", "2001:db8::1 2001:db8::2"),
        ("0000:0000:0000:0000:0000:ffff:5db8:d822", "0000:0000:0000:0000:0000:ffff:f000:0022"),
        ("4C:BB:47:2A:00:01 enx4cbb472a0001", "02:00:00:00:00:01 enx020000000001"),
        ("4cbb:4703:002a:0001", "0000:0000:0000:0001"),
        ("Eiger.corp.example and nas.lan", "node1 and host-1"),
        ("/home/ann/hub/models--acme--secret/blobs", "/home/user-1/hub/models--model-1/blobs"),
    ],
)
def test_what_identifies_is_replaced_and_the_rest_stays(text, hidden):
    facts = {"eiger": NodeFacts("eiger", Raw(commands={"x": Output(0, text)}))}
    bundle = anonymise_bundle(Bundle(Evidence(facts, Wiring(("eiger",))), ()), {})
    assert bundle.evidence.facts["node1"].raw.stdout("x") == (hidden or text)


def anonymous_report(*results):
    raw = Raw(
        {"/proc/sys/kernel/hostname": "moench.corp.example", "/etc/machine-id": "abcdef012345"},
        commands={"routes": Output(0, "[]"), "addresses": Output(0, "[]")},
        login={"user": "ann", "home": "/srv/annika"},
    )
    report = Report(
        "alps", False, 1, False, datetime.now(UTC), "fail", Wiring(("eiger",)), {}, [], [], results
    )
    return anonymise_report(report, {"eiger": NodeFacts("eiger", raw)}, {"user": ["ottilie"]})


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Eiger, moench and nas.lan in alps", "node1, node1 and host-1 in cluster"),
        ("ann@10.1.2.3, Ottilie and /srv/annika/x", "user-1@address-1, user-3 and ~/x"),
        ("4C:BB:47:2A:00:01 is 4c-bb-47-2a-00-01 on abcdef012345", "mac-1 is mac-1 on serial-1"),
        ("169.254.0.7 at 12:30:45 on 0002:01:00.1", None),
    ],
)
def test_a_report_has_readable_pseudonyms(text, hidden):
    [result] = anonymous_report(Result("x", "fail", (), text)).results
    assert result.summary == (hidden or text)


def test_a_report_names_no_switch_and_its_causes_still_fit():
    cause = Result("switch.shaper", "fail", ("eiger",), "On keller.", subject="keller/queue3")
    report = anonymous_report(cause, Result("bandwidth", "fail", (), "", caused_by=cause.key))
    assert "keller" not in json.dumps(report.to_json())
    assert report.results[1].caused_by == report.results[0].key
