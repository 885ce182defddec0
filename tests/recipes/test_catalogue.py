import json
import re
from dataclasses import replace

import pytest

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system.known_bad import shipped
from cluster.recipes import files
from cluster.recipes.catalogue import entries
from cluster.results import Problem
from cluster.serving.artifacts import revisions
from cluster.serving.engines import engine_of
from cluster.serving.fit import layouts
from cluster.serving.fit.assess import assess
from cluster.serving.fit.cluster_specs import ClusterSpecs, Host
from cluster.serving.fit.layouts import Layout
from cluster.serving.launch.plan import plan_launch
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.route import route
from cluster.serving.runtime import seccomp
from cluster.serving.service.service import resolve
from tests.serving.planning.test_plan import PAIR, ring, site, switch
from tests.support.harness import ROOT

CLAIMS = [
    pytest.param(entry.recipe, transport, layout, id=f"{entry.name}, {transport}, {layout}")
    for entry in entries().values()
    for layout in map(Layout.from_good, entry.recipe.layouts.good)
    for transport in entry.recipe.transports or ["single"]
]
UNPINNED = {"qwen3.5-397b-pipeline"}
NEEDS_A_FOLDER = "ghcr.io/tonyd2wild/vllm-glm53-flash"  # its Glm5NextProcessor fails on a hub name


def wiring_for(transport, nodes):
    if transport in ("single", "switch", "dgpp"):
        return switch("abcd"[:nodes])
    return PAIR if transport == "pair" else ring("abcd"[:nodes])


def site_with_gids(wiring, node):
    facts = site(wiring, node).facts
    for function in facts.functions.values():
        folder = f"/sys/class/infiniband/{function.rdma}/ports/1"
        facts.raw.files[f"{folder}/gid_attrs/types/3"] = "RoCE v2"
        facts.raw.files[f"{folder}/gids/3"] = f"::ffff:{function.interface.routable[0].ip}"
    return NodeLaunchFacts(
        NodeFacts(node, replace(facts.raw, login=facts.raw.login | {"user": "me"}))
    )


def snapshot_of(recipe):
    return f"/cache/huggingface/hub/models--{recipe.model.replace('/', '--')}/snapshots/{recipe.model_revision}"


def first_rank(name, transport):
    recipe = entries()[name].recipe
    wiring = wiring_for(transport, recipe.min_nodes)
    sites = {node: site_with_gids(wiring, node) for node in wiring.nodes}
    return plan_launch("r", route(recipe, wiring), sites, "127.0.0.1").ranks[0]


def assessed(recipe, wiring):
    return assess(recipe, ClusterSpecs(wiring, tuple(map(Host, wiring.nodes)), shipped()))


@pytest.mark.parametrize(("recipe", "transport", "layout"), CLAIMS)
def test_an_entry_is_planned_on_each_layout_that_it_claims(recipe, transport, layout):
    wiring = wiring_for(transport, layout.nodes)
    way = route(recipe, wiring, layout.overrides(resolve(recipe)))
    assert (way.transport.name, Layout.of(way.service), way.service.obstacles()) == (
        transport,
        layout,
        [],
    )
    backend = way.service.command.get("--moe-backend") or ""
    assert layouts.faults(recipe.geometry, layout, engine_of(recipe).name, backend) == []
    assert assessed(recipe, wiring).state != "no"

    plan = plan_launch(
        "r", way, {node: site_with_gids(wiring, node) for node in wiring.nodes}, "127.0.0.1"
    )
    assert [rank.node for rank in plan.ranks] == list(wiring.nodes)
    assert (
        snapshot_of(recipe) if recipe.container.startswith(NEEDS_A_FOLDER) else recipe.model
    ) in plan.ranks[0].argv
    for word in (word for rank in plan.ranks for word in rank.argv):
        assert not re.search(r"\{\w+\}", word)
        assert not word.startswith("{") or isinstance(json.loads(word), dict)


@pytest.mark.parametrize("entry", entries().values(), ids=entries())
def test_an_entry_says_where_everything_comes_from(entry):
    recipe, source = entry.recipe, entry.recipe.source
    assert resolve(recipe).notes == ()  # so no field, default or variable was ignored
    assert recipe.description and recipe.layouts.good and recipe.memory_floor_gib
    assert (
        source.author
        and source.licence
        and re.search(rf"/blob/(?=\w{{40}}/){source.commit}/", source.url)
    )
    assert all(re.search(r"/blob/[0-9a-f]{40}/", speed.url) for speed in recipe.speeds)

    fetched = {
        f"{taken.path}/run.sh": files.File(b"") for taken in recipe.files if taken.repository
    }
    assert files.missing(recipe, fetched) == []
    assert all(wanted.how for wanted in recipe.supply)
    assert all(
        any(wanted.path.startswith(mount.source) for wanted in recipe.supply)
        for mount in recipe.mounts
    )
    assert (
        "/" in recipe.container or engine_of(recipe).name == "dgpp"
    )  # a published image, not a local tag


@pytest.mark.parametrize("entry", entries().values(), ids=entries())
def test_all_the_weights_that_an_entry_loads_are_pinned_or_its_card_says_not(entry):
    service = resolve(entry.recipe)
    pins = [revisions.revision_of(service, wanted) for wanted in service.weights]
    pinned = bool(pins) and all(re.fullmatch(r"[0-9a-f]{40}", pin) for pin in pins)
    assert pinned == (entry.name not in UNPINNED) == ("not pinned" not in entry.recipe.description)


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("glm-5.3-flash-nvfp4-switch", "rocep1s0f0"),
        ("qwen3.8-flash-next-switch", "rocep1s0f0,roceP2p1s0f0"),
    ],
)
def test_an_entry_for_a_switch_uses_the_halves_that_its_author_found_best(name, devices):
    assert first_rank(name, "switch").env["NCCL_IB_HCA"] == devices


@pytest.mark.parametrize("name", ["glm-5.3-flash-nvfp4-mesh", "qwen3.8-flash-next-mesh"])
def test_the_mesh_gives_nccl_the_settings_of_sparkrings_profiles(name):
    """The values are those of compose.rank0.yaml, at each entry's `source`."""
    given = {
        key.removeprefix("NCCL_"): value for key, value in first_rank(name, "mesh").env.items()
    }
    on = (
        "CROSS_NIC IB_EXTENDED_IPV4_GIDS IB_PRESERVE_PCI_DOMAIN IB_ROUTE_DIAGNOSTICS"
        " IB_SUBNET_AWARE_ROUTING"
    )
    wanted = dict.fromkeys([*on.split(), "IGNORE_CPU_AFFINITY", "SWITCHLESS_RING_ONLY"], "1")
    wanted |= dict.fromkeys(("CUMEM_ENABLE", "IB_DISABLE", "IB_MERGE_NICS"), "0")
    wanted |= {
        "MIN_NCHANNELS": "4",
        "MAX_NCHANNELS": "4",
        "PROTO": "LL,LL128,Simple",
        "P2P_LEVEL": "SYS",
    }
    wanted |= {"ALGO": "Ring", "NET": "IB", "NET_PLUGIN": "none", "IB_GID_INDEX": "3"}
    wanted |= {"IB_HCA": "rocep1s0f0,rocep1s0f1,roceP2p1s0f0,roceP2p1s0f1"}
    assert {key: given.get(key) for key in wanted} == wanted
    assert "SKIP_TREE_CONNECT" not in given


@pytest.mark.parametrize(
    ("name", "transport"),
    [
        ("glm-5.3-flash-b12x-pair", "pair"),
        ("glm-5.3-flash-nvfp4-mesh", "mesh"),
        ("qwen3.8-flash-next-mesh", "mesh"),
    ],
)
def test_the_b12x_loader_gets_io_uring_from_a_profile_that_patchbay_writes(name, transport):
    rank = first_rank(name, transport)
    [option] = (word for word in rank.calls[0].argv if "seccomp=" in word)
    assert rank.node_files[option.rpartition("=")[2]] == seccomp.profile()


def test_the_manual_says_which_entries_need_something_from_the_owner():
    rows = re.findall(
        r"(?m)^\| (`.*`) \| [\d, ]+ \|.*\|(.*)\|$", (ROOT / "docs/recipes.md").read_text("utf-8")
    )
    needs = {
        name: bool(what.strip()) for names, what in rows for name in re.findall(r"`(.*?)`", names)
    }
    assert needs == {name: bool(entry.recipe.supply) for name, entry in entries().items()}


@pytest.mark.parametrize("model", ["glm-5.3-flash", "deepseek-v4-flash", "qwen3.8-flash-next"])
@pytest.mark.parametrize(("transport", "nodes"), [("pair", 2), ("switch", 4), ("ring", 4)])
def test_each_large_model_has_an_entry_for_each_wiring(model, transport, nodes):
    own = (entry.recipe for name, entry in entries().items() if name.startswith(model))
    fits = (assessed(recipe, wiring_for(transport, nodes)) for recipe in own)
    assert any(fit.state != "no" and len(fit.nodes) == nodes for fit in fits)


def test_an_entry_for_a_switch_is_refused_on_a_ring():
    with pytest.raises(Problem, match="ring of 4"):
        route(entries()["qwen3.8-flash-next-switch"].recipe, ring("abcd"))


@pytest.mark.parametrize(
    ("name", "nodes", "weights_gib", "kv_tokens"),
    [
        ("glm-5.3-flash-nvfp4-switch", 4, 46.8, 2_246_948),
        ("glm-5.3-flash-nvfp4-pair", 2, 92.8, 507_041),
        ("deepseek-v4-flash-four", 4, 40.8, 1_519_925),
        ("qwen3.8-flash-next-pair", 2, 61.7, 3_160_000),
        ("qwen3.8-flash-next-switch", 4, 33.7, 2_643_285),
    ],
)
def test_the_estimates_agree_with_what_the_authors_measured(name, nodes, weights_gib, kv_tokens):
    memory = assessed(entries()[name].recipe, wiring_for("switch", nodes)).memory
    assert memory.weights_gib == pytest.approx(weights_gib, rel=0.07)
    assert kv_tokens <= memory.kv_tokens <= kv_tokens * 1.6
