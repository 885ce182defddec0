import json
import random
import subprocess
import sys
from textwrap import indent

import pytest

from cluster.validation.explain import MAX_CHARACTERS, MAX_LINES, MAX_OUTPUTS, explain
from cluster.validation.explain.kinds import KINDS
from tests.support.harness import PATCHBAY, ROOT
from tests.validation.explain.outputs import CASES, READY, bandwidth, cut_at, devices, filled_to

WRAPPINGS = {
    "prompts": lambda text: f"(venv) me@unit:~/work$ sudo thing\n{text}me@unit:~/work$ ",
    "colours": lambda text: "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in text.splitlines()),
    "forum": lambda text: (
        f"Hello, my NVIDIA units are slow, any idea?\n\n```text\n{text}```\nThanks"
    ),
    "prose": lambda text: f"Hello, this is what I get:\n{text}Thanks, all",
    "quoted twice": lambda text: indent(text, "> > "),
    "indented": lambda text: indent(text, "    "),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.replace("\n", "\r\n").encode("utf-16-be"),
    "pdsh": lambda text: indent(text, "spark-a: ", lambda line: True),
    "compose": lambda text: indent(text, "model-1  | ", lambda line: True),
    "timestamps": lambda text: indent(text, "2026-03-02T10:00:00.123456789Z "),
    "journal": lambda text: indent(text, "Mar 02 10:00:00 unit bash[71]: "),
    "ray": lambda text: indent(text, "(RayWorkerWrapper pid=7, ip=10.9.1.8) [rank1]: "),
    "web page": lambda text: text.expandtabs().replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_output_is_read_and_judged_however_it_was_pasted(name):
    case = CASES[name]
    found = explain(case.text).to_json()
    assert ([part["kind"] for part in found["parts"]], found["verdict"]) == (
        [case.kind],
        case.verdict,
    )
    assert {key: found["values"][key] for key in case.values} == case.values
    assert case.words in " ".join(
        f"{result['summary']} {result['fix']}" for result in found["results"]
    )
    for how, wrap in WRAPPINGS.items():
        again = explain(wrap(case.text)).to_json()
        assert [again[key] for key in ("kind", "verdict", "values")] == [
            case.kind,
            case.verdict,
            found["values"],
        ], how


@pytest.mark.parametrize("wrap", [cut_at(80), cut_at(60), filled_to(72)], ids=["80", "60", "words"])
def test_wrapped_output_is_judged_like_clean_output(wrap):
    pdsh = WRAPPINGS["pdsh"]
    for name, case in CASES.items():
        if case.kind != "api-response":  # a break inside a JSON string cannot be told from a space
            for text in (wrap(case.text), wrap(pdsh(case.text)), pdsh(wrap(case.text))):
                found = explain(text).to_json()
                assert (found["kind"], found["verdict"]) == (case.kind, case.verdict), (name, text)


def test_the_interleaved_lines_of_pdsh_are_read_host_by_host():
    pairs = zip(bandwidth(111.5).splitlines(), bandwidth(13.1).splitlines(), strict=True)
    found = explain("".join(f"node1: {one}\nnode2: {other}\n" for one, other in pairs))
    assert [(part.host, part.values["gbps"]) for part in found.parts] == [
        ("node2", 13.1),
        ("node1", 111.5),
    ]


def test_a_link_at_full_speed_gets_no_advice_about_its_mtu():
    assert "MTU" not in json.dumps(explain(bandwidth(111.7, mtu=1024)).to_json())


def test_every_kind_has_a_case_and_is_in_the_manual():
    manual = (ROOT / "docs/cli.md").read_text()
    assert {kind.name for kind in KINDS} == {case.kind for case in CASES.values()}
    assert [kind.name for kind in KINDS if f"`{kind.name}`" not in manual] == []


def test_outputs_of_different_tools_are_all_read_and_the_gravest_leads():
    names = (
        "one cable",
        "link",
        "gids",
        "netplan",
        "throttled",
        "latency",
        "gpu",
        "routes",
        "collective",
        "boot",
    )
    found = explain("".join(CASES[name].text for name in names)).to_json()
    assert {p["kind"]: p["verdict"] for p in found["parts"]} == {
        CASES[n].kind: CASES[n].verdict for n in names
    }
    assert (found["kind"], found["values"]["gbps"]) == ("ib_write_bw", 12.7)


def test_two_runs_of_one_tool_are_not_mixed():
    assert [part.values["gbps"] for part in explain(bandwidth(111.5) + bandwidth(13.1)).parts] == [
        13.1,
        111.5,
    ]
    both = explain(devices("Up", "Up", "Down", "Down") + devices("Down", "Down", "Up", "Up"))
    assert ([part.values["ports_up"] for part in both.parts], both.verdict) == ([[1], [0]], "pass")


def test_prompts_say_whose_output_it_is_and_what_was_not_read():
    good, bad = CASES["one cable"].text, CASES["no cable"].text
    results = explain(
        f"me@left:~$ a\n{good}[me@right ~]$ a\n{bad}me@right:~$ fortune\nBe kind.\n"
    ).results
    assert (results[0].nodes, results[0].summary[:17]) == (("right",), "right: Both ports")
    assert (
        "`fortune` is not recognised"
        in results[-3].summary + results[-2].summary + results[-1].summary
    )


def test_a_symptom_folds_under_its_cause_even_from_another_library():
    log = (
        f"{READY}EngineDeadError\nu:1:1 [0] NCCL WARN Call to ibv_modify_qp failed with 61 No data"
        " available\n"
    )
    cause, *rest = explain(log).results
    assert cause.check == "nccl.gid"
    assert {result.caused_by for result in rest if result.is_problem} == {cause.key}
    assert {r.caused_by for r in explain(f"me@unit:~$ docker logs x\n{log}").results[1:3]} == {
        "nccl.gid@unit"
    }


def test_a_token_in_a_log_is_not_repeated():
    log = f"(APIServer pid=7) Traceback\n(APIServer pid=7) OSError: bad token hf_{'q' * 30}\n"
    assert "bad token ****" in (shown := json.dumps(explain(log).to_json()))
    assert "qqq" not in shown


@pytest.mark.parametrize(
    ("text", "check"),
    [
        (" \n", "explain.empty"),
        (
            "Dear NVIDIA, the link is UP, and 3 of 4 units work.\nSpeed: fine\nstatus: ok",
            "explain.unrecognised",
        ),
        ('{"error": {"code": 3}, "name": "x"}', "explain.unrecognised"),
        (bytes(range(256)) * 9, "explain.unrecognised"),
        ("x" * (MAX_CHARACTERS + 1), "explain.size"),
        ("x\n" * (MAX_LINES + 1), "explain.size"),
        ("Speed: 1Mb/s\n" * (MAX_OUTPUTS + 1), "explain.size"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_said_to_be_so(text, check):
    found = explain(text).to_json()
    assert (found["verdict"], found["kind"], [r["check"] for r in found["results"]]) == (
        "error",
        "unknown",
        [check],
    )


def test_yaml_that_would_exhaust_a_parser_is_refused():
    for body in ("[" * 9000, "- " * 9000, "[&a [x], " + "*a, " * 50 + "]"):
        assert (
            explain(f"network:\n  ethernets:\n    a: {body}\n").results[0].check == "netplan.size"
        )


def test_damaged_pastes_always_give_an_answer():
    chance = random.Random(3)
    texts = [case.text for case in CASES.values()]
    litter = [
        "9" * 5000,
        "0",
        "",
        "\n",
        ":",
        ".",
        "-1",
        "1e99",
        "null",
        "[]",
        "{}",
        '"',
        "٣",
        "²",
        "\\ud800",
        "\ud800",
        " ",
    ]
    for _ in range(600):
        text = "".join(chance.sample(texts, chance.randint(1, 2)))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(litter) + text[at + chance.choice((0, 1, 3, 40)) :]
        found = explain(text).to_json()
        assert found["results"], text
        assert json.dumps(found, allow_nan=False, ensure_ascii=False).encode(), text


def test_the_command_needs_no_panel_and_no_django(tmp_path):
    def run(*words, stdin=b""):
        argv = [sys.executable, "-X", "importtime", *PATCHBAY[1:], "explain", *map(str, words)]
        return subprocess.run(
            argv, input=stdin, capture_output=True, env={"PATCHBAY_HOME": str(tmp_path / "none")}
        )

    file = tmp_path / "ping.txt"
    file.write_bytes(bandwidth(12.9).encode("utf-16"))
    slow, fast, strange = (
        run(file, "--json"),
        run("-", stdin=bandwidth(110).encode()),
        run("-", "--json", stdin=b"hi"),
    )
    assert (slow.returncode, json.loads(slow.stdout)["values"]["gbps"]) == (1, 12.9)
    assert b"django" not in slow.stderr
    assert (fast.returncode, b"110.00 Gb/s is healthy" in fast.stdout) == (0, True)
    assert (strange.returncode, json.loads(strange.stdout)["verdict"]) == (2, "error")
    assert not (tmp_path / "none").exists()


def test_the_status_that_curl_shows_with_v_is_read():
    found = explain('< HTTP/1.1 503 Service Unavailable\n< server: uvicorn\n{"status": "ok"}\n')
    assert (found.verdict, found.parts[0].values["http_status"]) == ("fail", 503)
