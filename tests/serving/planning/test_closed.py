"""Every endpoint is planned behind the proxy for its key, and a command that is no engine's is
refused.
"""

import hashlib
import json
from dataclasses import replace

import pytest

from cluster.network.wiring import Wiring
from cluster.recipes.recipe import read_recipe
from cluster.serving.launch.plan import plan_launch
from cluster.serving.launch.preflight import port_findings
from cluster.serving.route import route
from cluster.serving.runtime.docker import Container
from cluster.serving.service.service import resolve
from tests.serving.planning.test_plan import PAIR, site

ALONE = Wiring(("a",))
RUNTIMES = ["vllm", "vllm-ray", "sglang", "llama-cpp", "trtllm", "dgpp"]
SCRIPT = {"runtime": "vllm", "command": "/opt/serve.sh"}


def recipe(**fields):
    return read_recipe(json.dumps({"model": "a/b", "container": "c"} | fields))


def planned(wiring=ALONE, overrides=None, stored=None, listening=(), **fields):
    defaults = {"tensor_parallel": len(wiring.nodes), "port": 8000} | fields.pop("defaults", {})
    chosen = route(recipe(defaults=defaults, **fields), wiring, overrides, stored=stored)
    chosen = replace(
        chosen, service=chosen.service.with_secrets("made-at-launch", "token-0123456789")
    )
    assert chosen.service.obstacles() == []
    sites = {node: site(wiring, node, listening=listening) for node in wiring.nodes}
    return plan_launch("r", chosen, sites, "127.0.0.1")


@pytest.mark.parametrize("wiring", [ALONE, PAIR], ids=["alone", "pair"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_proxy_has_the_port_and_the_engine_only_loopback(runtime, wiring):
    plan = planned(wiring, runtime=runtime, listening=[28000])
    front, head = plan.proxy, plan.ranks[0]
    assert (front.host, front.port, plan.endpoint) == ("0.0.0.0", 8000, "http://192.0.2.1:8000/v1")
    assert (
        front.key_sha256 == hashlib.sha256(b"made-at-launch").hexdigest()
        and front.engine_port > 28000
    )
    assert (
        f"host 127.0.0.1 --port {front.engine_port}" in " ".join(head.argv)
        and "0.0.0.0" not in head.argv
    )
    assert "made-at-launch" not in front.program("") + json.dumps(
        [plan.ranks_json(), head.calls[0].argv]
    )
    if runtime != "dgpp":  # which runs as the login user
        assert head.firewall.group and not head.firewall.public_port


@pytest.mark.parametrize(
    "fields", [*({"runtime": runtime} for runtime in RUNTIMES), SCRIPT], ids=[*RUNTIMES, "script"]
)
def test_a_key_can_be_given_or_declined_whatever_the_engine(fields):
    assert (
        planned(overrides={"api_key": "from-the-launch"}, **fields).service.api_key
        == "from-the-launch"
    )
    written = planned(defaults={"api_key": "${R_KEY}"}, stored={"R_KEY": "from-a-secret"}, **fields)
    assert written.service.api_key == "from-a-secret"
    opened = planned(overrides={"api_key": "none"}, **fields)
    assert (opened.proxy, opened.service.api_key, opened.ranks[0].firewall) == (None, "", None)
    assert "127.0.0.1" not in opened.ranks[0].argv


def test_sglang_keeps_a_config_file_of_its_own():
    plan = planned(command="sglang serve --model-path a/b --config /own.yaml")
    assert plan.proxy and plan.ranks[0].argv.count("--config") == 1


def test_a_scripts_port_is_sent_to_the_proxy_by_the_firewall():
    plan = planned(**SCRIPT)
    assert plan.ranks[0].argv == ["/opt/serve.sh"]
    assert (
        plan.ranks[0].firewall.diversion == (8000, plan.proxy.port)
        and plan.proxy.engine_port == 8000
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "torchrun --nproc-per-node 1 train.py"}, "runs torchrun, which is no engine"),
        ({"command": "torchrun train.py", "runtime": "vllm"}, "runs torchrun, which is no engine"),
        ({"command": "torchrun train.py", "min_nodes": 2}, "runs torchrun, which is no engine"),
        ({"command": "python3 app.py"}, "runs python3, which is no engine"),
        (SCRIPT | {"min_nodes": 2}, "shows no call of vLLM"),
        (SCRIPT | {"defaults": {"host": "::"}}, "only on IPv4"),
        ({"defaults": {"api_key": "schlüssel"}}, "no request could carry"),
    ],
)
def test_what_is_refused(fields, words):
    [refusal] = resolve(recipe(**fields)).obstacles()
    assert words in refusal.summary


@pytest.mark.parametrize(
    ("running", "launched", "fix"),
    [
        (
            "other",
            [(8001, "third"), (8000, "other")],
            "Stop other first, or launch with port=8002.",
        ),
        (
            "other",
            [(8001, "other")],
            "Stop what listens there (`sudo ss -ltnp` names it), or launch with port=8002.",
        ),
        ("r", [(8000, "r")], None),
    ],
)
def test_a_port_in_use_names_the_model_that_has_it(running, launched, fix):
    head, rank = site(ALONE, "a", listening=[8000, 8001]), f"patchbay-{running}-rank0"
    for holder in ({"containers": {rank: Container("running", "Up")}}, {"proxied": (rank,)}):
        found = port_findings(planned(), replace(head, **holder), launched)
        assert [result.fix for result in found] == ([fix] if fix else [])


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"VLLM_API_KEY": "none"}},
        {"command": "vllm serve a/b --api-key None"},
        {"defaults": {"api_key": False}},
    ],
)
def test_only_the_launch_can_open_an_endpoint(fields):
    plan = planned(**fields)
    assert plan.proxy and plan.ranks[0].env["VLLM_API_KEY"] == "made-at-launch"
    assert any("replaced by a new one" in note for note in plan.notes)


def test_a_script_that_calls_its_engine_twice_keeps_its_port():
    plan = planned(
        PAIR, command="vllm serve a/b --port {port} || vllm serve a/b --port {port} --enforce-eager"
    )
    assert plan.ranks[0].argv[-1].count("--port 8000") == 2
    assert [rank.firewall.diversion for rank in plan.ranks] == [(8000, plan.proxy.port), None]
