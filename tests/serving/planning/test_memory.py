"""The memory that a launch asks for, against what the engines and the guard do."""

import json

import pytest

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.nodes.facts.system import meminfo
from cluster.recipes.fields import Geometry
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.fit import model
from cluster.serving.launch import capacity
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.runtime.docker import Container
from cluster.serving.service.service import resolve

GIB = 2**30


def service(flags="", overrides=None, program="vllm serve a/b", **fields):
    return resolve(
        read_recipe(json.dumps({"model": "a/b", "command": f"{program} {flags}"} | fields)),
        overrides,
    )


def judged(available_gib, served, size_gib=50, running=()):
    text = (
        f"MemTotal: {120 * meminfo.GIB} kB\nMemAvailable: {round(available_gib * meminfo.GIB)} kB\n"
    )
    containers = {f"patchbay-{name}-rank0": Container("running", "Up") for name in running}
    site = NodeLaunchFacts(NodeFacts("a", Raw({meminfo.PATH: text})), containers)
    [result] = capacity.memory_findings("r", served, Geometry(size_gib=size_gib), {"a": site})
    return result


@pytest.mark.parametrize(
    ("flags", "available", "status"),
    [
        ("", 116, "pass"),
        ("", 110, "fail"),  # its default share, 0.92, is 110.4
        ("--gpu-memory-utilization 0.5", 59.9, "fail"),
        ("--gpu-memory-utilization 0.5", 60.5, "warn"),  # it starts, and then runs below the floor
        ("--gpu-memory-utilization 0.5", 61.1, "warn"),  # its own processes may take the rest first
        ("--gpu-memory-utilization 0.5", 63.1, "pass"),
        ("--device-memory-utilization 0.5", 70, "pass"),
        ("--config /own.yaml", 100, "pass"),  # which may hold its share
        ("--gpu-memory-utilization 0.9 --kv-cache-memory-bytes 1G", 100, "fail"),
        ("--gpu-memory-utilization 0.8 --kv-cache-memory-bytes 1G", 99.5, "pass"),
    ],
)
def test_vllm_needs_its_whole_share_free(flags, available, status):
    assert judged(available, service(flags)).status == status


def test_sglang_takes_its_share_of_what_is_free():
    sglang = service("--mem-fraction-static 0.8", program="sglang serve")
    assert judged(60, sglang, size_gib=35, running=["chat"]).status == "pass"


def test_a_scripts_share_is_not_guessed():
    assert judged(100, service(program="/opt/serve.sh", runtime="vllm")).status == "pass"


def test_a_lower_share_is_offered_to_a_model_whose_tables_may_stay_on_disk():
    assert (
        "gpu_memory_utilization=0.88"
        in judged(110, service(env={"VLLM_PLE_MMAP": "1"}), size_gib=130).fix
    )


def test_the_advice_fits_the_node_and_the_share_that_it_names_passes():
    greedy = service("--gpu-memory-utilization 0.99")
    assert judged(116, greedy).fix == "Launch with gpu_memory_utilization=0.93 or less."
    assert judged(116, service(overrides={"gpu_memory_utilization": "0.93"})).status == "pass"
    assert (
        judged(30, greedy, running=["chat"]).fix
        == "Stop chat, or use more nodes or smaller weights."
    )
    assert judged(70, greedy).fix.startswith("End the programs that hold 50 GiB there")


def test_what_is_left_of_the_same_recipe_is_no_obstacle():
    assert judged(5, service(), running=["r"]).status == "info"


@pytest.mark.parametrize(("fields", "status"), [({}, "fail"), ({"memory_floor_gib": 0}, "pass")])
def test_an_unset_floor_is_the_guards_and_zero_is_zero(fields, status):
    assert judged(50.5, service(program="llama-server", **fields)).status == status


@pytest.mark.parametrize("share", ["90", "1.5", "0", "90%", "0,9", "nan", "-0.5"])
@pytest.mark.parametrize("program", ["vllm serve a/b", "sglang serve"])
def test_a_share_outside_0_to_1_is_refused(program, share):
    [refusal] = service(program=program, overrides={"gpu_memory_utilization": share}).obstacles()
    assert "above 0 and at most 1" in refusal.summary


def fit(served, config=None):
    return next(
        r
        for r in model.preflight(json.dumps(config or {}), 126 * GIB, served)
        if r.check == "fit.memory"
    )


def test_weights_that_cannot_fit_are_refused_with_a_way_past():
    refused = fit(service())
    assert refused.status == "fail" and "size_gib=N" in refused.fix
    assert fit(service(overrides={"size_gib": "78.5"})).status == "pass"
    with pytest.raises(Problem, match="must be a number above 0"):
        service(overrides={"size_gib": "lots"})


def test_a_model_whose_tables_may_stay_on_disk_is_not_refused():
    tables = {"text_config": {"ple_layer_ids": [2]}}
    assert (
        fit(service(), tables).status == fit(service(env={"VLLM_PLE_MMAP": "1"})).status == "warn"
    )
    assert fit(service(geometry={"size_gib": 126}), tables).status == "fail"
