import io
import json
import math
import re
import subprocess
import zipfile

import pytest
import yaml

from cluster.network.addresses.addressing import faults_of
from cluster.network.addresses.netplan import PATH
from cluster.network.layouts import standard_wiring
from cluster.network.switches.port_capacity import room_for
from cluster.network.switches.switching import Switch, Switching
from cluster.nodes.facts.system.known_bad import KnownBad
from cluster.planner import layouts, matching
from cluster.planner.comparison import compare_layouts
from cluster.planner.design import Design, Unit
from cluster.planner.files import zipped
from cluster.planner.formats import read_design
from cluster.planner.models import read_wanted_models
from cluster.results import Problem
from cluster.serving.fit.assess import assess
from cluster.serving.fit.cluster_specs import ClusterSpecs, Host
from tests.support.harness import PATCHBAY

EVERY_PLAN = [(count, name) for count in range(1, 17) for name in layouts.names_for(count)]


@pytest.mark.parametrize(("count", "name"), EVERY_PLAN)
def test_every_plan_is_sound_and_its_files_agree_with_it(count, name):
    option = compare_layouts(count, name, recipes=False).chosen
    design, wiring = option.design, option.design.wiring
    assert (wiring.layout, len(wiring.nodes)) == (layouts.KINDS[name].shape, count)
    plugs = [plug for run in option.cable_list for plug in (run.start, run.end)]
    assert len(set(plugs)) == len(plugs) == 2 * (len(wiring.cables) + len(wiring.trunks))
    assert {str(end) for end in wiring.ends} <= set(plugs)
    read, remarks = read_design(option.files["cluster.yaml"])
    assert (read, remarks) == (design.renamed({}), [])
    if count > 1:
        assert faults_of(design.plan, wiring, ()) == []
        for node in wiring.nodes:
            written = yaml.safe_load(option.files[node + PATH])["network"]["ethernets"].values()
            assert [one["addresses"] for one in written] == [
                [str(a)] for a in design.plan.on(node).values()
            ]
    for switch in design.switching.switches:
        [text] = (text for path, text in option.files.items() if path.startswith(switch.name))
        assert all(port in text for port in design.switching.ports_of(switch.name))


@pytest.mark.parametrize(
    ("count", "name", "quantities", "cost"),
    [
        (1, "single", [], "$0"),
        (2, "pair", [1], "$159"),
        (3, "ring", [3], "$435"),
        (4, "ring", [4], "$594"),
        (8, "ring", [8], "$1,169"),
        (3, "switch", [2, 1], "About $1,571 with the switch"),
        (6, "switch", [2, 2, 1], "About $1,870 with the switch"),
        (6, "two-switches", [1, 3, 2], "About $3,163 with two switches"),
        (10, "two-switches", [3, 4, 2], "About $3,577 with two switches"),
        (16, "switch", [16, 1], "No total: no price is known for the switch"),
    ],
)
def test_parts_are_counted_and_priced(count, name, quantities, cost):
    option = compare_layouts(count, name, recipes=False).chosen
    assert ([part.quantity for part in option.parts], option.cost) == (quantities, cost)


def test_recipes_follow_the_layout():
    switch, ring, _ = (
        {one.entry.name for one in option.running} for option in compare_layouts(4).options
    )
    assert "glm-5.3-flash-nvfp4-switch" in switch - ring
    assert "glm-5.3-flash-fp8-ring" in ring - switch
    assert {one.entry.name for one in compare_layouts(1).chosen.running} == {
        "qwen3.6-35b-llama-cpp",
        "qwen3.8-27b-solo",
    }


@pytest.mark.parametrize(("count", "name"), [(2, "pair"), (3, "ring"), (6, "ring"), (8, "switch")])
def test_a_plan_promises_the_recipes_that_the_real_cluster_then_offers(count, name):
    option = compare_layouts(count, name).chosen
    wiring = option.design.wiring
    estate = ClusterSpecs(wiring, tuple(map(Host, wiring.nodes)), KnownBad())
    assert option.running == [
        one for one in option.recipe_fits if assess(one.entry.recipe, estate).state != "no"
    ]


def test_a_wanted_recipe_decides_the_count_and_the_recommendation():
    found = compare_layouts(None, wanted=["glm-5.3-flash-fp8-ring"])
    assert (found.count, found.chosen.name) == (4, "ring")
    [result] = compare_layouts(4, "switch", ["glm-5.3-flash-fp8-ring"]).results
    assert (result.status, result.fix) == ("fail", "Choose ring.")
    [result] = compare_layouts(1, wanted=["deepseek"]).results
    assert (result.summary, result.fix) == (
        "DeepSeek-V4-Flash needs at least 2 units.",
        "Plan for 2.",
    )
    assert compare_layouts(2, wanted=["glm, deepseek"]).results[0].check == "plan.together"


@pytest.mark.parametrize(
    ("typed", "name", "nodes"),
    [
        (" glm 5.3 flash ", "GLM-5.3-Flash", 2),
        ("https://huggingface.co/deepseek-ai/DeepSeek-V4-Flash-0731/", "DeepSeek-V4-Flash", 2),
        ("Qwen3.5", "Qwen3.5-397B-A17B", 3),
        ("405B", "405B", 2),
        ("200B", "200B", 1),
        ("meta-llama/Llama-3.3-70B-Instruct", "meta-llama/Llama-3.3-70B-Instruct", 2),
        ("70b fp8", "70b fp8", 1),
        ("300 GB", "300 GB", 4),
        ("Some-150B-GPTQ-Int8", "Some-150B-GPTQ-Int8", 2),
        ("Some-150B-W4A16", "Some-150B-W4A16", 1),
    ],
)
def test_models_are_known_by_name_or_size(typed, name, nodes):
    [wish] = read_wanted_models([typed])
    assert (wish.name, wish.min_nodes) == (name, nodes)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ((0,), "from 1 to 16 units, not 0"),
        ((17,), "from 1 to 16 units, not 17"),
        ((9, "ring"), "ring takes 3 to 8 units, not 9"),
        ((4, "torus"), "no layout named “torus”"),
        ((4, "", ["qwen"]), "could be Qwen3.5-397B-A17B or"),
        ((4, "", ["Llama"]), "no model named “Llama”"),
        ((4, "", ["?"]), "no model named “?”"),
        ((None,), "Neither a number of units nor a model"),
    ],
)
def test_an_impossible_question_is_refused(question, said):
    with pytest.raises(Problem) as refusal:
        compare_layouts(*question)
    assert said in str(refusal.value)


def test_a_guessed_precision_is_owned_up_to():
    guessed, told = read_wanted_models(["gpt-oss-120b, gpt-oss-120b BF16"])
    assert "at 4 bits it takes 1 unit" in guessed.estimate and "4 bits" not in told.estimate


def test_a_model_too_large_for_the_named_layout_is_told_so():
    [result] = compare_layouts(None, "pair", ["405B FP8"]).results
    assert (result.status, result.fix) == ("fail", "Plan for 4.")


@pytest.mark.parametrize(
    ("count", "name", "room"),
    [
        (4, "switch", 2),
        (6, "switch", 0),
        (7, "two-switches", 3),
        (10, "two-switches", 0),
        (16, "switch", 0),
    ],
)
def test_room_to_grow_is_promised_only_where_there_is_some(count, name, room):
    pros, _ = compare_layouts(count, name, recipes=False).chosen.trade
    assert [
        int(word) for pro in pros if "room" in pro for word in pro.split() if word.isdigit()
    ] == [room] * bool(room)


@pytest.mark.parametrize("count", range(4, 9))
def test_a_long_ring_is_placed_so_that_each_cable_joins_units_that_touch(count):
    option = compare_layouts(count, "ring", recipes=False).chosen
    words = option.trade[1][-1]
    stacks = [
        stack.split(", ")
        for stack in re.search(r"bottom: (.+) on the left; (.+) on the right", words).groups()
    ]
    place = {
        f"spark{number}": (x, y) for x, stack in enumerate(stacks) for y, number in enumerate(stack)
    }
    far = [
        cable
        for cable in option.design.cables
        if math.dist(place[cable.a.node], place[cable.b.node]) > 1
    ]
    named = re.findall(r"from (\d) to (\d) runs diagonally", words)
    assert [(cable.a.node[-1], cable.b.node[-1]) for cable in far] == named and len(
        far
    ) == count % 2


@pytest.mark.parametrize("count", range(4, 13))
def test_the_planner_and_growing_agree_on_what_two_switches_hold(count):
    design = layouts.design_of("two-switches", count)
    too_few = room_for(design.wiring, Switching((Switch("a"), Switch("b"))))
    assert (design.switching.switches[0].model == "crs812") == all(
        result.status != "warn" for result in too_few
    )


def test_the_archive_keeps_netplan_files_private():
    archive = zipfile.ZipFile(
        io.BytesIO(zipped(compare_layouts(2, recipes=False).chosen.files, "plan"))
    )
    assert archive.getinfo(f"plan/spark1{PATH}").external_attr >> 16 & 0o777 == 0o600


def test_units_are_matched_by_choice_then_identity_then_order():
    design = Design(
        (Unit("a", host_key="k"), Unit("b", "10.0.0.2"), Unit("c"), Unit("d"), Unit("e"))
    )
    nodes = [Unit("x"), Unit("C"), Unit("y", "10.0.0.2"), Unit("z", host_key="k"), Unit("w")]
    assert matching.match(design, nodes, {}, None) == {
        "a": "z",
        "b": "y",
        "c": "C",
        "d": "x",
        "e": "w",
    }
    assert matching.match(design, nodes, {"e": "x"}, None)["d"] == "w"
    assert "a" not in matching.match(design, [Unit("stranger", host_key="other")], {}, None)


def test_units_that_swapped_addresses_are_known_by_their_keys():
    design = Design((Unit("a", "10.0.0.1", host_key="k"), Unit("b", "10.0.0.2", host_key="l")))
    nodes = [Unit("x", "10.0.0.1", host_key="l"), Unit("y", "10.0.0.2", host_key="k")]
    assert matching.match(design, nodes, {}, None) == {"a": "y", "b": "x"}


def test_nameless_units_on_a_ring_need_no_rewiring_for_their_order():
    design, nodes = layouts.design_of("ring", 4), "pqrs"
    seen = standard_wiring("prqs", "ring")
    matches = matching.match(design, list(map(Unit, nodes)), {}, seen)
    assert matching.in_real_names(design, matches, nodes).wiring == seen


def test_the_command_needs_no_panel_and_writes_the_files(tmp_path):
    def plan(*words):
        argv = [*PATCHBAY, "plan", "--nodes", "3", "--output", tmp_path / "out", *words]
        return subprocess.run(
            argv, capture_output=True, text=True, env={"PATCHBAY_HOME": str(tmp_path / "home")}
        )

    found = json.loads(plan("--json").stdout)
    assert (found["verdict"], found["topology"], len(found["addresses"])) == ("pass", "ring", 12)
    assert found["cables"] == [
        ["spark1:0", "spark2:1"],
        ["spark1:1", "spark3:0"],
        ["spark2:0", "spark3:1"],
    ]
    assert (tmp_path / f"out/spark2{PATH}").read_text() == found["files"][f"spark2{PATH}"]
    assert not (tmp_path / "home").exists()
    again = plan("--no-recipes")
    assert (again.returncode, "is not empty" in again.stderr) == (2, True)
