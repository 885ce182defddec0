from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.nodes.host_lists import Host, node_name, parse_hosts
from cluster.results import Problem

TWO = [Host("spark1"), Host("10.0.0.2", "ada", 2222)]


@pytest.mark.parametrize(
    "text",
    [
        "spark1 ada@10.0.0.2:2222",
        "spark1,ada@10.0.0.2:2222,",
        "spark1; ada@10.0.0.2:2222",
        "spark1, and ada@10.0.0.2:2222",
        "\ufeffSPARK1\r\n\r\n\tada@10.0.0.2:2222 \r\n",
        "# the rack\nspark1  # top\nada@10.0.0.2:2222",
        "- spark1\n- ada@10.0.0.2:2222",
        "1. spark1\n2) ada@10.0.0.2:2222",
        '["spark1", "ada@10.0.0.2:2222"]',
        "“spark1”\u00a0ada@010.000.000.002:2222\u200b",
        "Hostname\nspark1.\nssh://ada@10.0.0.2:2222/",
        '"Host name","IP address"\r\nspark1,\r\nspark2,ada@10.0.0.2:2222',
        'host,user,port,remarks\nspark1\n10.0.0.2,ada,2222,"loud, and warm"',
        "Name\tIP_Address\tSSH port\tUsername\n\tspark1\nbottom\t10.0.0.2\t2222\tada",
        "HOST       USER  PORT\nspark1\n10.0.0.2   ada   2222",
        "host;user;password\nspark1;;a,b\nada@10.0.0.2:2222;root;c#d",
        "Hosts:\nspark1, ada@10.0.0.2:2222",
        "spark1#top\n#ada@old\nada@10.0.0.2:2222",
        "$ ssh spark1\nssh -p 2222 ada@10.0.0.2",
        "```text\nspark1\nada@10.0.0.2:2222\n```",
        "sep=;\nOur rack;\nRemarks;Host\ntop;spark1\nbelow it;ada@10.0.0.2:2222",
        "ssh spark1\nssh ada@10.0.0.2 -p2222",
    ],
)
def test_lists_as_people_type_them(text):
    assert parse_hosts(text) == TWO


def test_ipv6_prefix_lengths_and_domain_users():
    assert parse_hosts("[fe80::1%eth0]:22 ::1 10.0.0.1/24 ada@corp.example@spark") == [
        Host("fe80::1%eth0", port=22),
        Host("::1"),
        Host("10.0.0.1"),
        Host("spark", "ada@corp.example"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n# nothing", "No host"),
        ("host,user,port", "No host"),
        ("host,port\nspark1,ssh", "“ssh” is not a port"),
        ("10.0.0.256", "“10.0.0.256” is not a host name"),
        ("10.0.1", "“10.0.1” is not a host name"),
        ("-oProxyCommand=x", "is not a host name"),
        ("spark$(id)", "is not a host name"),
        ("fe80::1%$(id)", "is not a host name"),
        ("spark:ssh", "“ssh” is not a port"),
        ("spark:70000", "“70000” is not a port"),
        ("a$b@spark", "is not a user name"),
        (" ".join(f"n{i}" for i in range(17)), "at most 16"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(Problem, match=cause):
        parse_hosts(text)


@pytest.mark.parametrize("text", ["ada:hunter2@spark", "ada:hunter2#!@spark"])
def test_a_password_in_the_list_is_not_echoed(text):
    with pytest.raises(Problem, match="holds a password") as refusal:
        parse_hosts(text)
    assert "hunter2" not in str(refusal.value)


@given(st.text(alphabet="ab1.:@[]/, \n-%²", max_size=30))
def test_whatever_is_accepted_reads_the_same_when_written_back(text):
    with suppress(Problem):
        for host in parse_hosts(text):
            assert parse_hosts(f"u@{host}") == [host._replace(user="u")]


def test_node_names_are_safe_and_unique():
    assert node_name("spark-1a2b.local", set()) == "spark-1a2b"
    assert node_name("Spark", {"spark", "spark-2"}) == "Spark-3"
    assert node_name("<b> x\nHost *", set()) == "b-x-Host"
    assert node_name("localhost.localdomain", set()) == "node"
