import json
import random

import pytest
import yaml

from cluster.network.wiring import End, Socket
from cluster.planner.design import Design, Unit
from cluster.planner.formats import read_design
from cluster.planner.writing import write_design
from cluster.results import Problem
from cluster.text import decode
from tests.planner.examples import KEY_A, NVIDIA, OWN, SPARKRUN
from tests.support.harness import ROOT


def test_our_own_file_is_written_back_as_it_was_read():
    design, remarks = read_design(OWN)
    assert (write_design(design), remarks) == (OWN, [])
    assert design.wiring.sockets[End("bo", 1)] == Socket("right", "7")
    assert Design.from_json(json.loads(json.dumps(design.to_json()))) == design


def test_nvidias_file_gives_the_hosts_and_no_password():
    design, [remark] = read_design(NVIDIA)
    assert design == Design(
        (Unit("spark1", "192.0.2.11", 2222, "me"), Unit("spark-b", "spark-b.local", 22, "you"))
    )
    assert remark.summary == "The passwords in the file were not kept."


def test_sparkruns_file_gives_the_hosts_and_says_what_is_left_out():
    design, [remark] = read_design(SPARKRUN)
    assert [unit.host for unit in design.units] == ["me@192.0.2.11", "you@spark-b.local"]
    assert (design.name, design.description, "`topology`" in remark.summary) == (
        "attic",
        "Two units",
        True,
    )


@pytest.mark.parametrize("text", [OWN, NVIDIA, SPARKRUN], ids=["own", "nvidia", "sparkrun"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: f"\n```yaml\n{text}```\n".encode(),
        lambda text: text.replace("\n", "  \n").replace(" ", "\u00a0").encode(),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text, save):
    assert read_design(decode(save(text))) == read_design(text)


def test_a_file_as_people_type_it_reads_like_the_clean_one():
    typed = (
        OWN.replace("from: ada:0", "From: Ada Port 0")
        .replace("host_key", "Host-Key")
        .replace("0.1/24", "0.1")
    )
    typed = typed.replace("2201", "2201.0")
    assert read_design(
        typed.replace(KEY_A, f"{KEY_A} root@ada").replace(": abab", ": AB:AB:")
    ) == read_design(OWN)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            OWN.replace("cluster: 1", "cluster: 2"),
            "Line 2 of the cluster file: it is of version “2”",
        ),
        (
            OWN.replace("  notes: Loud", "  password: Loud"),
            "Line 11 of the cluster file: `password` is not a field",
        ),
        (
            OWN.replace("name: bo", "name: Ada"),
            "Line 12 of the cluster file: there are two nodes named Ada",
        ),
        (OWN.replace("name: bo", "name: ../bo"), "“../bo” is not a name"),
        (OWN.replace("2202", "2201"), "127.0.0.1 is listed twice"),
        (
            OWN.replace("to: bo:0", "to: bo:1"),
            "Line 23 of the cluster file: bo Port 1 holds two cables",
        ),
        (OWN.replace("to: bo:0", "to: cy:0"), "“cy:0” is not a port of this cluster"),
        (OWN.replace(KEY_A, "ssh-rsa AAAA"), "`host_key` is not a public key"),
        (OWN.replace("right:8", "right:7"), "right 7 holds two cables"),
        (OWN.replace("10.9.3.2/30", "10.9.3/30"), "is not an IPv4 address"),
        (OWN.replace("Loud fan", '"a\\0b"'), "holds a control character"),
        (NVIDIA.replace("192.0.2.11", "NODE_1_MGMT_IP_ADDRESS"), "is NVIDIA's placeholder"),
        (
            NVIDIA.replace('"ip_address": "192.0.2.11", ', ""),
            "Line 3 of the cluster file: `ip_address` is missing",
        ),
        (SPARKRUN.replace("192.0.2.11", "-oProxyCommand=x"), "is not a host name"),
        (f"hosts: {[f'h{n}' for n in range(17)]}", "has 17 entries, and the limit is 16"),
        ("hosts: []", "lists no node"),
        ("model: org/name", "is in no format that Patchbay reads"),
        ("", "The cluster file is empty"),
        ("#" * 300_000, "larger than the limit of 256 KB"),
        ("hosts: " + "[" * 50, "nested deeper than the limit of 20"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(15)),
            "its aliases",
        ),
        ("hosts: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, said):
    with pytest.raises(Problem) as refusal:
        read_design(text)
    assert said in str(refusal.value)


def test_addresses_that_cannot_work_cost_a_warning_and_not_the_file():
    _, remarks = read_design(OWN.replace("10.9.0.2/24", "10.9.0.1/24"))
    assert [(one.status, "both have 10.9.0.1" in one.summary) for one in remarks] == [
        ("warn", True)
    ]


ODD = (
    *(
        "",
        "~",
        "[]",
        "{}",
        "[a, b]",
        "{a: b}",
        "{1: 2}",
        "true",
        "-1",
        "1.5",
        "9" * 40,
        "é",
        '"\\ud800"',
        '"a\\nb"',
    ),
    *(
        "ada:0",
        "bo:1",
        "switch",
        "unknown",
        "left:",
        "::1",
        "*x",
        "&x y",
        "!!binary aGk=",
        "!!set {a}",
        "<<",
        "? [a]",
    ),
    "!!timestamp 2020-01-01",
)


def mutated(text, dice):
    lines = text.splitlines()
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(lines))
        key, colon, value = lines[at].partition(": ")
        cut, odd = dice.randint(0, len(lines[at])), dice.choice(ODD)
        lines[at] = dice.choice(
            [
                "",
                key + colon + odd,
                key + colon + odd,
                key[: len(key) - len(key.lstrip(" -"))] + odd + colon + value,
                lines[at] + "\n" + dice.choice(lines),
                lines[at][:cut] + dice.choice(":-#'\"\t\0[{,&*!%@ ") + lines[at][cut:],
            ]
        )
    return "\n".join(lines)


def test_any_file_gives_a_design_that_round_trips_or_a_clear_error():
    dice, read = random.Random(5), 0
    for _ in range(600):
        text = mutated(dice.choice([OWN, OWN, NVIDIA, SPARKRUN]), dice)
        try:
            design, remarks = read_design(text)
        except Problem as problem:
            assert "cluster file" in problem.result.summary and problem.result.fix, text
            continue
        read += 1
        assert "hunter2" not in f"{design.units} {remarks}".encode().decode()
        written = write_design(design)
        assert write_design(read_design(written)[0]) == written, text
    assert 50 < read < 550


def test_the_manuals_example_is_a_sound_file():
    design, remarks = read_design(
        (ROOT / "docs/planner.md").read_text().split("```yaml")[1].split("```")[0]
    )
    assert (len(design.switching.seats), len(design.plan.addresses), remarks) == (2, 4, [])
