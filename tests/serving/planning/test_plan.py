import json
from dataclasses import replace

import pytest

from cluster.network.lossless import UNIT_PATH
from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving import weights
from cluster.serving.engines.base import Weights
from cluster.serving.health import probes
from cluster.serving.launch.plan import plan_launch
from cluster.serving.launch.preflight import port_findings, preflight
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.placement import choose
from cluster.serving.route import route

LOGIN = {"user": "me", "home": "/home/me", "ssh_connection": "127.0.0.1 5 127.0.0.1 22"}
REPOSITORY = "/home/me/.cache/huggingface/hub/models--a--b"


def ring(order):
    cables = (
        Cable(End(node, 0), End(after, 1))
        for node, after in zip(order, order[1:] + order[0], strict=True)
    )
    return Wiring(tuple(sorted(order)), tuple(cables))


def switch(nodes):
    return Wiring(tuple(nodes), tuple(Cable(End(node, 0), switch="sw") for node in nodes))


PAIR = Wiring(("a", "b"), (Cable(End("a", 0), End("b", 1)),))


def site(wiring, node, without="", listening=(), prefix=24):
    """Segment N has 10.N.0.x on half A and 10.N.1.x on half B; x is 1 for a, 2 for b."""
    host, files, links = ord(node) - 96, {}, {}
    addresses = {"enP7s7": (f"192.0.2.{host}", 24)}
    for number, segment in enumerate(wiring.segments):
        for half, (domain, letters) in enumerate([("0000", "p1"), ("0002", "P2p1")]):
            end = segment.end_on(node)
            if end and f"{node}{'AB'[half]}" not in without:
                name, rdma = f"en{letters}s0f{end.port}np{end.port}", f"roce{letters}s0f{end.port}"
                addresses[name] = f"10.{number}.{half}.{host}", prefix
                files[f"/sys/class/net/{name}/device/vendor"] = "0x15b3"
                files[f"/sys/class/infiniband/{rdma}/ports/1/state"] = "4: ACTIVE"
                files[f"/sys/class/infiniband/{rdma}/ports/1/gids/3"] = (
                    f"::ffff:{addresses[name][0]}"
                )
                files[f"/sys/class/infiniband/{rdma}/ports/1/gid_attrs/types/3"] = "RoCE v2"
                for device in (f"net/{name}", f"infiniband/{rdma}"):
                    links[f"/sys/class/{device}/device"] = f"/sys/devices/{domain}:01:00.{end.port}"
    rows = [
        {
            "ifname": name,
            "mtu": 9000,
            "flags": ["UP", "LOWER_UP"],
            "addr_info": [{"family": "inet", "local": ip, "prefixlen": bits}],
        }
        for name, (ip, bits) in addresses.items()
    ]
    listeners = "".join(f"LISTEN 0 128 [::]:{port} [::]:*\n" for port in listening)
    commands = {
        "addresses": Output(0, json.dumps(rows)),
        "routes": Output(0, "[]"),
        "listeners": Output(0, listeners),
    }
    return NodeLaunchFacts(NodeFacts(node, Raw(files, links, commands, LOGIN)))


def measured(paths):
    """What a node says when these paths lead to files."""
    return {weights.MEASURED: Output(0, json.dumps({"files": {path: {} for path in paths}}))}


def planned(wiring, flags="", named=(), env="{}", **faults):
    chosen = route(
        read_recipe(f"model: a/b\ncontainer: c\nenv: {env}\ncommand: vllm serve a/b {flags}"),
        wiring,
        {},
        named,
    )
    sites = {node: site(wiring, node, **faults) for node in chosen.group.nodes}
    plan = plan_launch("r", chosen, sites, "127.0.0.1")
    return plan, [*port_findings(plan, sites[plan.ranks[0].node]), *preflight("r", plan, sites)]


def column(plan, variable):
    return [rank.env.get(variable) for rank in plan.ranks]


def test_each_rank_of_a_pair_uses_its_own_port():
    plan, _ = planned(
        PAIR, "-tp 2 --distributed-executor-backend ray --nnodes 9", listening=[25000]
    )
    assert column(plan, "NCCL_IB_HCA") == ["rocep1s0f0,roceP2p1s0f0", "rocep1s0f1,roceP2p1s0f1"]
    assert column(plan, "GLOO_SOCKET_IFNAME") == ["enp1s0f0np0", "enp1s0f1np1"]
    assert column(plan, "VLLM_HOST_IP") == ["10.0.0.1", "10.0.0.2"]
    assert " ".join(plan.ranks[1].argv) == (
        "vllm serve a/b -tp 2 --host 0.0.0.0 --port 8000 --distributed-executor-backend mp"
        " --nnodes 2 --node-rank 1 --master-addr 10.0.0.1 --master-port 25001 --headless"
    )
    assert "--headless" not in plan.ranks[0].argv and "Ray" in plan.notes[1]
    assert plan.endpoint == "http://192.0.2.1:8000/v1"


def test_two_nodes_of_a_ring_use_the_cable_between_them():
    plan, _ = planned(ring("abc"), "-tp 2", named=["a", "c"])
    assert column(plan, "NCCL_IB_HCA") == ["rocep1s0f1,roceP2p1s0f1", "rocep1s0f0,roceP2p1s0f0"]
    assert column(plan, "NCCL_IB_SUBNET_AWARE_ROUTING") == ["0", "0"]


def test_a_ring_meets_on_management_and_overrules_the_recipe():
    plan, _ = planned(
        ring("abc"), "-pp 3", env="{NCCL_IB_GID_INDEX: 3, NCCL_IB_MERGE_NICS: 1}", prefix=29
    )
    assert column(plan, "NCCL_SOCKET_IFNAME") == ["enP7s7"] * 3
    env = plan.ranks[2].env
    assert len(env["NCCL_IB_HCA"].split(",")) == 4 and "192.0.2.1" in plan.ranks[2].argv
    assert [
        env[f"NCCL_IB_{name}"]
        for name in ("SUBNET_AWARE_ROUTING", "MERGE_NICS", "SUBNET_PREFIX_LEN")
    ] == [*("1", "0", "29")]
    assert "NCCL_IB_GID_INDEX" not in env and "NCCL_ALGO" not in env
    assert "NCCL_IB_MERGE_NICS=1 is replaced" in plan.notes[-1]


def test_a_long_ring_is_ranked_in_cable_order_with_a_warning():
    plan, results = planned(ring("acbd"), "-tp 4")
    assert [rank.node for rank in plan.ranks] == list("acbd")
    assert column(plan, "NCCL_ALGO") == ["Ring"] * 4
    assert [result.check for result in results if result.status == "warn"] == ["launch.transport"]


def test_a_switch_names_a_range_that_holds_both_halves():
    plan, _ = planned(switch("abcde"), "-tp 2 -dp 2")
    assert column(plan, "NCCL_IB_ADDR_RANGE") == ["10.0.0.0/23"] * 4
    assert (
        "--data-parallel-address" in plan.ranks[3].argv
        and "--data-parallel-rank" not in plan.ranks[3].argv
    )


def test_a_half_missing_on_one_rank_is_used_by_none():
    plan, _ = planned(PAIR, "-tp 2", without="bA")
    assert column(plan, "NCCL_IB_HCA") == ["roceP2p1s0f0", "roceP2p1s0f1"]
    with pytest.raises(Problem, match="a Port 0 and b Port 1 have no working RDMA link"):
        planned(PAIR, "-tp 2", without="bA aB")


def test_one_node_needs_no_nic_and_keeps_secrets_off_the_command_line():
    plan, results = planned(Wiring(("a",)), "--api-key key-of-mine", listening=[8000])
    (rank,) = plan.ranks
    assert "/dev/infiniband" not in rank.calls[0].argv and "NCCL_NET" not in rank.env
    assert rank.calls[0].stdin == "VLLM_API_KEY=key-of-mine\n"
    assert "key-of-mine" not in json.dumps([rank.calls[0].argv, plan.ranks_json()])
    assert [result.summary for result in results if result.status == "fail"] == [
        "Port 8000 is in use on a."
    ]


@pytest.mark.parametrize(
    ("wiring", "flags", "named", "said"),
    [
        (ring("acbd"), "-tp 2", "ab", "No cable joins a and b"),
        (ring("abcd"), "-tp 3", "", "No 3 of the nodes"),
        (ring("abcd"), "-tp 2 -pp 2", "", "only tensor parallel"),
        (PAIR, "-tp 4", "", "the cluster has 2"),
        (PAIR, "", "ab", "takes 1 node"),
    ],
)
def test_what_the_cables_cannot_carry_is_refused(wiring, flags, named, said):
    with pytest.raises(Problem, match=said):
        planned(wiring, flags, list(named))


def test_idle_nodes_are_preferred():
    assert choose(ring("abcd"), 2, busy="b").nodes == ("c", "d")
    assert choose(switch("abcd"), 2, busy="ac").nodes == ("b", "d")


@pytest.mark.parametrize(
    ("files", "wanted", "held"),
    [
        (["new/model.safetensors"], Weights("a/b"), True),
        (["old/model.safetensors"], Weights("a/b"), False),
        (["old/model.safetensors"], Weights("a/b", "old"), True),
        (["new/config.json"], Weights("a/b"), False),
        (["new/m-00001-of-00002.safetensors"], Weights("a/b"), False),
        (
            ["new/m-00001-of-00002.safetensors", "new/m-00002-of-00002.safetensors"],
            Weights("a/b"),
            True,
        ),
        (["new/m-Q8_0.gguf"], Weights("a/b", file="q8_0"), True),
        (["new/m-Q8_0.gguf"], Weights("a/b", file="Q4_K_M"), False),
    ],
)
def test_a_model_is_held_only_when_whole(files, wanted, held):
    snapshots = {
        f"{REPOSITORY}/snapshots/{name}": f"{REPOSITORY}/blobs/{n}" for n, name in enumerate(files)
    }
    refs = {f"{REPOSITORY}/refs/main": "new\n"}

    def is_held(commands):
        raw = Raw(refs, snapshots, commands, LOGIN)
        return not weights.snapshot_on(raw, wanted, weights.commit_on(raw, wanted)).faults

    assert is_held(measured(snapshots)) == held
    assert not is_held(measured([]))  # links whose blobs are gone


@pytest.mark.parametrize(
    ("reply", "ready"),
    [
        ({"choices": [{"message": {"content": "Paris"}}]}, True),
        ({"choices": [{"message": {"content": None}}], "usage": {"completion_tokens": 8}}, True),
        ({"choices": [{"message": {"content": ""}}], "usage": {"completion_tokens": 0}}, False),
        ({"error": {"message": "engine dead"}}, False),
        ("OK", False),
    ],
)
def test_only_generated_tokens_prove_a_model_ready(reply, ready):
    assert probes.GENERATING[0].succeeded(200, json.dumps(reply)) == ready


@pytest.mark.parametrize(
    ("env", "warns"), [("{}", False), ("{NCCL_IB_TC: '106'}", False), ("{NCCL_IB_TC: '160'}", True)]
)
def test_a_traffic_class_outside_the_lossless_one_is_a_warning(env, warns):
    plan, lossy = planned(switch("ab"), "-tp 2", env=env)
    sites = {node: site(switch("ab"), node) for node in "ab"}
    for one in sites.values():
        one.facts.raw.files[UNIT_PATH] = "[Unit]"
    assert "launch.traffic_class" not in {result.check for result in lossy}
    assert (
        "launch.traffic_class" in {result.check for result in preflight("r", plan, sites)}
    ) == warns


@pytest.mark.parametrize(
    ("is_unit", "setting", "noted"),
    [(False, "", False), (True, "", True), (True, "RemoveIPC=no", False)],
)
def test_remove_ipc_is_noted_only_for_a_model_of_the_login_user(is_unit, setting, noted):
    plan, _ = planned(PAIR, named=["a"])
    plan = replace(plan, ranks=(replace(plan.ranks[0], is_unit=is_unit),))
    raw = site(PAIR, "a").facts.raw
    raw = replace(raw, files={"/etc/systemd/logind.conf": setting}, login=LOGIN | {"uid": "1000"})
    results = preflight("r", plan, {"a": NodeLaunchFacts(NodeFacts("a", raw))})
    assert ("remove-ipc" in {result.repair for result in results}) == noted
