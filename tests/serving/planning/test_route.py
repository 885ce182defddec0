"""Which transport a recipe gets, what its ranks are told, and whether an image has it."""

import hashlib
import json
import re
import subprocess

import pytest

from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes.facts.raw import Output, Raw
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.launch import inspection
from cluster.serving.route import route
from cluster.serving.transports import mesh
from cluster.serving.transports.base import Mark
from tests.serving.planning.test_engines import planned
from tests.serving.planning.test_plan import PAIR, column, ring, site, switch

FOUR = ring("abcd")
MIRRORED = Wiring(
    tuple("abcd"),
    tuple(Cable(End(a, n % 2), End(b, n % 2)) for n, (a, b) in enumerate(["ab", "bc", "cd", "da"])),
)


def routed(wiring, nodes, overrides=None, named="", **fields):
    recipe = read_recipe(
        json.dumps({"model": "a/b", "defaults": {"tensor_parallel": nodes}} | fields)
    )
    return route(recipe, wiring, overrides, list(named))


@pytest.mark.parametrize(
    ("wiring", "nodes", "fields", "name"),
    [
        (FOUR, 1, {"transports": ["mesh"]}, "single"),
        (FOUR, 2, {}, "pair"),
        (switch("abc"), 2, {"transports": ["pair"]}, "switch"),
        (ring("abc"), 3, {}, "ring3"),
        (ring("abcdef"), 6, {}, "ring"),
        (FOUR, 4, {"env": {"NCCL_SKIP_TREE_CONNECT": 1}}, "ring-patched"),
        (FOUR, 4, {"transports": ["switch", "mesh", "sircl"]}, "mesh"),
        (MIRRORED, 4, {"transports": ["switch", "mesh", "sircl"]}, "sircl"),
        (ring("abcdef"), 6, {"transports": ["sircl", "ring-patched"]}, "ring-patched"),
        (switch("abcd"), 4, {"runtime": "dgpp"}, "dgpp"),
    ],
)
def test_the_wiring_and_the_recipe_pick_the_transport(wiring, nodes, fields, name):
    assert routed(wiring, nodes, **fields).transport.name == name


@pytest.mark.parametrize(
    ("wiring", "fields", "said"),
    [
        (
            FOUR,
            {"transports": ["switch"]},
            "over switch, but here it would have a ring of 4. It needs nodes on one",
        ),
        (
            switch("abcd"),
            {"transports": ["sircl"]},
            "over SIRCL, but here it would have nodes on one switch",
        ),
        (MIRRORED, {"transports": ["mesh"]}, "each Port 0 cabled to the next node's Port 1"),
        (FOUR, {"runtime": "dgpp"}, "or nodes on one switch"),
        (FOUR, {"runtime": "vllm-ray"}, "chooses the order of the nodes"),
        (FOUR, {"runtime": "llama-cpp"}, "a cable from the first node to each other"),
    ],
)
def test_a_refusal_says_why_and_what_would_do(wiring, fields, said):
    with pytest.raises(Problem) as raised:
        routed(wiring, 4, **fields)
    assert said in f"{raised.value} {raised.value.result.fix}"


def test_a_transport_brings_its_image_and_sizes_and_can_be_asked_for():
    transports = {
        "ring-patched": {"container": "patched"},
        "ring": {},
        "pair": {"defaults": {"tensor_parallel": 2}},
    }
    assert routed(FOUR, 4, transports=transports).service.image == "patched"
    assert routed(FOUR, 4, {"transport": "ring"}, transports=transports).transport.name == "ring"
    assert routed(FOUR, 4, named="da", transports=transports).group.nodes == ("d", "a")
    with pytest.raises(Problem, match="no transport “mesh”"):
        routed(FOUR, 4, {"transport": "mesh"}, transports=transports)


def test_a_recipes_layouts_are_applied_and_refused():
    layouts = {
        "good": [{"tensor": 4, "expert": True, "defaults": {"max_num_seqs": 32}}],
        "bad": [{"tensor": 3}],
    }
    good = routed(switch("abcd"), 4, layouts=layouts).service
    assert (
        good.expert_parallel and good.command.get("--max-num-seqs") == "32" and not good.obstacles()
    )
    assert (
        "does not work" in routed(switch("abcd"), 3, layouts=layouts).service.obstacles()[0].summary
    )


def test_the_patched_library_is_loaded_both_ways_and_its_switch_stays_off_a_pair():
    env = {"NCCL_SKIP_TREE_CONNECT": "0", "LD_PRELOAD": "/other/libnccl.so"}
    transports = {
        "ring-patched": {"library": "/p/libnccl.so.2", "preload": ["/cuda.so"]},
        "pair": {},
    }
    env_of_first = planned(FOUR, env=env, transports=transports).ranks[0].env
    assert [env_of_first[name] for name in ("LD_PRELOAD", "VLLM_NCCL_SO_PATH", "NCCL_IB_HCA")] == [
        *("/cuda.so:/p/libnccl.so.2", "/p/libnccl.so.2", "rocep1s0f0,rocep1s0f1")
    ]
    assert column(planned(PAIR, env=env, transports=transports), "NCCL_SKIP_TREE_CONNECT") == [
        None,
        None,
    ]


@pytest.mark.parametrize("wiring", [FOUR, MIRRORED])
def test_sircls_slots_pair_the_ranks_over_the_device_that_leads_to_the_peer(wiring):
    ranks = planned(wiring, transports=["sircl"]).ranks
    for rank in ranks:
        functions = {one.rdma: one for one in site(wiring, rank.node).facts.functions.values()}
        for slot, flip in enumerate((1, 3)):
            own = functions[rank.env[f"SPARK_TP4_DEVICE{slot}"]].interface.routable[0]
            assert ranks[rank.rank ^ flip].env[f"SPARK_TP4_PEER{slot}"] == str(own.ip)
            assert rank.env[f"SPARK_TP4_PEER{slot}"].startswith(str(own.ip).rpartition(".")[0])


def test_the_mesh_names_all_four_devices_in_its_own_order():
    env = planned(FOUR, transports=["mesh"]).ranks[2].env
    assert env["B12X_ROCE_HCA"] == "rocep1s0f0,rocep1s0f1,roceP2p1s0f0,roceP2p1s0f1"
    assert (env["B12X_ROCE_PEER_HCA_MAP"], env["B12X_ROCE_GID_INDEX"]) == ("0=1/2,1=1/3,3=0/2", "3")


@pytest.mark.parametrize(
    ("steering", "rules", "statuses"),
    [
        (Output(0, "cmode runtime value hmfs"), Output(0, "skip_sw\n in_hw in_hw_count 1"), []),
        (Output(0, "cmode runtime value dmfs"), Output(0, "not_in_hw"), ["fail", "fail"]),
        (Output(127), Output(127), ["unknown", "unknown"]),
    ],
)
def test_the_mesh_needs_hosts_that_forward(steering, rules, statuses):
    facts = site(FOUR, "a").facts
    answers = {
        name: rules if name.startswith("rules") else steering
        for name in mesh.TRANSPORT.request(facts).commands
    }
    assert [
        one.status for one in mesh.TRANSPORT.prerequisites(facts, Raw(commands=answers))
    ] == statuses


def test_the_probe_tells_a_patched_library_from_a_stock_an_absent_and_another_one(tmp_path):
    (tmp_path / "lib.so").write_bytes(content := b"\0\xffNCCL_SKIP_TREE_CONNECT\0")
    marks = {
        Mark(
            "it", f"/absent {tmp_path}/*.so", "X|SKIP_TREE", hashlib.sha256(content).hexdigest()
        ): "pass",
        Mark("it", f"{tmp_path}/lib.so", "SUBNET_AWARE", certain=False): "fail",
        Mark("it", f"{tmp_path}/lib.so", sha256="0" * 64): "fail",
        Mark("it", "/absent"): "fail",
        Mark("it", "/absent", certain=False): "unknown",
        inspection.program("absent-program|sh"): "pass",
        inspection.program("absent-program"): "fail",
    }
    said = subprocess.check_output(
        ["sh", "-c", inspection.SCRIPT, "probe", *inspection.arguments(marks)], text=True
    )

    def statuses(output, changed=False):
        return [
            result.status for result in inspection.judge("a", "image", list(marks), output, changed)
        ]

    assert statuses(Output(0, said)) == list(marks.values())
    assert "fail" not in statuses(Output(0, said), changed=True)
    assert set(statuses(Output(127))) == {"unknown"}


@pytest.mark.parametrize(
    ("wiring", "nodes", "named", "fields", "advised"),
    [
        (PAIR, 4, "", {"min_nodes": 4}, None),
        (PAIR, 4, "", {"layouts": {"good": [{"tensor": 4}]}}, None),
        (PAIR, 4, "", {"min_nodes": 2, "layouts": {"bad": [{"tensor": 2}]}}, None),
        (PAIR, 4, "", {}, {"tensor_parallel": "2"}),
        (
            PAIR,
            4,
            "",
            {"layouts": {"good": [{"pipeline": 2}]}},
            {"tensor_parallel": "1", "pipeline_parallel": "2"},
        ),
        (FOUR, 4, "ab", {"min_nodes": 4}, None),
        (FOUR, 4, "ac", {}, None),
        (FOUR, 4, "ab", {}, {"tensor_parallel": "2"}),
        (FOUR, 3, "", {"min_nodes": 3, "max_nodes": 3}, None),
        (FOUR, 4, "", {"runtime": "llama-cpp", "min_nodes": 4}, None),
        (FOUR, 4, "", {"runtime": "llama-cpp"}, {"tensor_parallel": "2"}),
    ],
)
def test_other_sizes_are_advised_only_if_they_can_be_launched(
    wiring, nodes, named, fields, advised
):
    with pytest.raises(Problem) as raised:
        routed(wiring, nodes, named=named, **fields)
    fix = raised.value.result.fix
    assert dict(re.findall(r"(\w+_parallel)=(\d+)", fix)) == (advised or {})
    if advised:
        assert routed(wiring, nodes, advised, named, **fields).service.obstacles() == []
    else:
        assert "parallel" not in fix
