import json
import re
from dataclasses import replace

import pytest

from cluster.facts.known_bad import shipped
from cluster.facts.node import NodeFacts
from cluster.results import Problem
from cluster.serving import files
from cluster.serving.catalogue import entries
from cluster.serving.fit import layouts
from cluster.serving.fit.assess import assess
from cluster.serving.fit.estate import Estate, Host
from cluster.serving.fit.layouts import Layout
from cluster.serving.plan import plan_launch
from cluster.serving.route import route
from cluster.serving.service import resolve
from cluster.serving.site import Site
from tests.cluster.serving.test_plan import PAIR, ring, site, switch

CLAIMS = [
    pytest.param(entry.recipe, transport, layout, id=f"{entry.name}, {transport}, {layout}")
    for entry in entries().values()
    for layout in map(Layout.from_good, entry.recipe.layouts.good)
    for transport in entry.recipe.transports or ["single"]
]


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
    return Site(NodeFacts(node, replace(facts.raw, login=facts.raw.login | {"user": "me"})))


def assessed(recipe, wiring):
    return assess(recipe, Estate(wiring, tuple(map(Host, wiring.nodes)), shipped()))


@pytest.mark.parametrize(("recipe", "transport", "layout"), CLAIMS)
def test_an_entry_is_planned_on_each_layout_that_it_claims(recipe, transport, layout):
    wiring = wiring_for(transport, layout.nodes)
    way = route(recipe, wiring, layout.overrides(resolve(recipe)))
    assert (way.transport.name, Layout.of(way.service), way.service.obstacles()) == (transport, layout, [])
    backend = way.service.command.get("--moe-backend") or ""
    assert layouts.faults(recipe.geometry, layout, recipe.engine, backend) == []
    assert assessed(recipe, wiring).state != "no"

    plan = plan_launch("r", way, {node: site_with_gids(wiring, node) for node in wiring.nodes}, "127.0.0.1")
    assert [rank.node for rank in plan.ranks] == list(wiring.nodes)
    assert recipe.model in plan.ranks[0].argv
    for word in (word for rank in plan.ranks for word in rank.argv):
        assert not re.search(r"\{\w+\}", word)
        assert not word.startswith("{") or isinstance(json.loads(word), dict)


@pytest.mark.parametrize("entry", entries().values(), ids=entries())
def test_an_entry_says_where_everything_comes_from(entry):
    recipe, source = entry.recipe, entry.recipe.source
    assert resolve(recipe).notes == ()  # so no field, default or variable was ignored
    assert recipe.description and recipe.layouts.good and recipe.memory_floor_gib
    assert source.author and source.licence and re.search(rf"/blob/(?=\w{{40}}/){source.commit}/", source.url)
    assert all(re.search(r"/blob/[0-9a-f]{40}/", speed.url) for speed in recipe.speeds)

    fetched = {f"{taken.path}/run.sh": files.File(b"") for taken in recipe.files if taken.repository}
    assert files.missing(recipe, fetched) == []
    assert all(wanted.how for wanted in recipe.supply)
    assert all(any(wanted.path.startswith(mount.source) for wanted in recipe.supply) for mount in recipe.mounts)
    if recipe.container and "/" not in recipe.container:
        assert recipe.container in [wanted.image for wanted in recipe.supply]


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
