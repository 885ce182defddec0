"""Which files are needed, who copies from whom, and whether there is room."""

import json
from dataclasses import replace

import pytest

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.recipes.recipe import read_recipe
from cluster.results import Result
from cluster.serving import weights
from cluster.serving.artifacts import findings, transfers
from cluster.serving.artifacts.inventory import ArtifactInventory, Need, loaders, need_of
from cluster.serving.artifacts.transfers import Hop
from cluster.serving.engines.base import Weights
from cluster.serving.launch import image_builds
from cluster.serving.launch.image_builds import Held
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.service.service import resolve
from cluster.serving.weight_files import needed
from cluster.serving.weights import File, Snapshot
from tests.serving.planning.test_plan import measured

TOP, OLD, NEW = "/h/.cache/huggingface/hub/models--a--b", "1" * 40, "2" * 40
GGUFS = [
    "m-BF16.gguf",
    "m-F16.gguf",
    "m-Q4_K_M.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
]


def service(more=""):
    return resolve(
        read_recipe(
            f"model: a/b\ncontainer: c\n{'' if 'runtime' in more else 'runtime: vllm'}\n{more}"
        )
    )


def site(files=None, links=None, commands=None, **more):
    return NodeLaunchFacts(
        NodeFacts("n", Raw(files or {}, links or {}, commands or {}, {"home": "/h"})), **more
    )


def holding(commit, main, name="model.safetensors"):
    path = f"{TOP}/snapshots/{commit}/{name}"
    return site({f"{TOP}/refs/main": main}, {path: path}, measured([path]))


@pytest.mark.parametrize(
    ("file", "chosen"),
    [("F16", GGUFS[1:2]), (".gguf", GGUFS[2:3]), ("q8_0", GGUFS[3:]), ("Q2", [])],
)
def test_one_quantisation_is_needed(file, chosen):
    assert needed([*GGUFS, "README.md"], Weights("a/b", file=file)) == chosen


def test_a_listing_may_not_lead_out_of_the_cache():
    listing = {
        "commit": NEW,
        "config": "",
        "files": [("model.safetensors", 1, OLD), ("../../x", 1, OLD)],
    }
    assert weights.offered(listing, Weights("a/b")).faults == ["../../x is listed wrongly"]


def test_ranks_get_one_commit_from_any_member_unless_another_is_pinned():
    sites = {"a": site(), "spare": holding(OLD, main=OLD)}
    need = need_of(service(), Weights("a/b"), ["a"], sites)
    assert (need.snapshot.commit, need.holders, need.lacking) == (OLD, ("spare",), ("a",))
    assert (
        need_of(service(f"model_revision: '{NEW}'"), Weights("a/b"), ["a"], sites).snapshot is None
    )
    assert need_of(
        service(), Weights("a/b"), "ab", {"a": holding(NEW, NEW), "b": holding(OLD, OLD)}
    ).lacking == ("b",)


@pytest.mark.parametrize("main", ["", NEW])
def test_main_is_not_just_any_cached_commit(main):
    sites = {"a": holding(OLD, main)}
    need = need_of(service(), Weights("a/b"), ["a"], sites)
    assert need.snapshot is None
    need = replace(
        need, refusal=Result("storage.unreachable", "fail", (), "No route.", "Connect it.")
    )
    assert (
        f"pin it in the recipe: {OLD}"
        in list(findings.model_findings(service(), need, sites))[-1].fix
    )


@pytest.mark.parametrize(
    ("more", "pins", "status"),
    [
        ("", {}, "warn"),
        (f"model_revision: '{NEW}'", {}, "warn"),  # vLLM is told the revision
        (f"model_revision: '{NEW}'\nruntime: llama-cpp", {}, "fail"),
        ("", {"a/b": NEW}, "fail"),
    ],
)
def test_an_engine_is_left_to_download_only_what_it_would_get_right(more, pins, status):
    pinned = replace(service(more), pinned_commits=pins)
    need = need_of(pinned, pinned.weights[0], ["a"], {"a": site()})
    need = replace(need, refusal=Result("storage.unreachable", "fail", (), "No route."))
    assert [one.status for one in findings.model_findings(pinned, need, {"a": site()})] == [status]


@pytest.mark.parametrize(
    "more",
    [
        "distribution_config: {models: {enabled: false}}",
        "mounts: [{source: /m, target: /cache/huggingface}]",
    ],
)
def test_a_pin_that_cannot_take_effect_is_refused(more):
    pinned = service(f"runtime: llama-cpp\nmodel_revision: '{NEW}'\n{more}")
    assert [
        one.status for one in findings.pin_findings(pinned, ["a"], {"a": holding(OLD, OLD)})
    ] == ["fail"]


HF_FORM = ["model-00001-of-00001.safetensors", "model.safetensors.index.json"]


@pytest.mark.parametrize(
    ("more", "chosen"),
    [
        ("", ["consolidated.safetensors"]),
        ("defaults: {load_format: mistral}", ["consolidated.safetensors"]),
        ("defaults: {load_format: fastsafetensors}", HF_FORM),
        ("command: vllm serve a/b --config-format hf --load-format hf", HF_FORM),
        ("runtime: sglang", HF_FORM),
        ("runtime: trtllm", HF_FORM),
    ],
)
def test_weights_that_a_repository_holds_twice_are_fetched_and_counted_once(more, chosen):
    names = ["consolidated.safetensors", *HF_FORM, "params.json"]
    listing = {"commit": NEW, "config": "", "files": [(name, 10, OLD) for name in names]}
    offer = weights.offered(listing, service(more).weights[0])
    assert ([file.name for file in offer.files], offer.weight_bytes) == (
        [*chosen, "params.json"],
        10,
    )


def test_members_that_hold_different_forms_all_get_the_one_that_the_engine_picks():
    sites = {"a": holding(OLD, OLD), "b": holding(OLD, OLD, "consolidated.safetensors")}
    assert need_of(service(), Weights("a/b"), "ab", sites).lacking == ("a",)
    assert need_of(service(), Weights("a/b", form="hf"), "ab", sites).lacking == ("b",)


def test_a_tokenizer_comes_without_its_weights():
    names = ["config.json", "model.safetensors", "model.safetensors.index.json", "tokenizer.json"]
    assert needed(names, Weights("a/b", form="tokenizer")) == ["config.json", "tokenizer.json"]


def test_only_the_first_rank_of_llama_cpp_loads_weights():
    assert [loaders(service(more), "ab") for more in ("", "runtime: llama-cpp")] == [
        ["a", "b"],
        ["a"],
    ]


def images(pinned="", **held):
    """Settles nodes that each hold `c` as an ID and a build, and gives what each would run."""
    sites = {node: site(image_id=some[0][0], image="c") for node, some in held.items()}
    lists = {
        node: [Held(one[0] if n else "c", *one) for n, one in enumerate(some)]
        for node, some in held.items()
    }
    return {
        node: one.image
        for node, one in image_builds.with_chosen_build(sites, lists, pinned).items()
    }


def test_ranks_run_one_build_whatever_ids_their_image_stores_give_it():
    assert images(a=[("1", "x")], b=[("2", "x")], c=[("3", "y")]) == {"a": "c", "b": "c", "c": ""}


def test_a_relaunch_runs_its_build_though_the_tag_has_moved():
    assert images("1", a=[("3", "y"), ("1", "x")], b=[("2", "x")], c=[("3", "y")]) == {
        "a": "1",
        "b": "c",
        "c": "",
    }
    stock = ArtifactInventory({"a": site(other_image_id="sha256:3")}, [], without_image=("a",))
    (refusal,) = findings.image_findings(
        replace(service(), pinned_image_id="sha256:1"), ["a"], stock
    )
    assert (refusal.status, refusal.summary) == (
        "fail",
        "No node still holds the build of c that ran before, 1. That name is now 3 on a.",
    )


def test_a_ring_is_filled_neighbour_by_neighbour():
    links = [
        Hop(a, b, a, b, "me")
        for pair in ("ab", "bc", "cd", "de", "ea")
        for a, b in (pair, pair[::-1])
    ]

    def wave(holders, lacking):
        return {
            node: "".join(h.end for h in way)
            for node, way in transfers.next_wave(links, holders, lacking).items()
        }

    assert wave(["a"], [*"bcde"]) == {"b": "a", "e": "a"}
    assert wave([*"abe"], [*"cd"]) == {"c": "b", "d": "e"}
    assert wave(["a"], [*"cz"]) == {"c": "ba"}


@pytest.mark.parametrize(("arrived", "status"), [(0, "fail"), (8e9, "pass")])
def test_disk_is_needed_only_for_what_has_not_arrived(arrived, status):
    home = Output(0, json.dumps({"free": 5e9, "device": 1, "blobs": {OLD: arrived}}))
    need = Need(
        Weights("a/b"), "main", ("n",), Snapshot(NEW, [File("m.safetensors", 10**10, OLD)], [])
    )
    stock = ArtifactInventory({"n": site(commands={weights.MEASURED: home})}, [need])
    assert [result.status for result in findings.disk_findings(service(), stock)] == [status]


@pytest.mark.parametrize(
    ("more", "held", "largest", "statuses"),
    [
        ("", False, 55e9, ["fail"]),  # 100 GB of files would fit, but not with a rank's copy
        ("env: {DGPP_RESIDENT_CACHE: 'off'}", False, 0, ["pass"]),
        ("", True, 0, ["fail"]),
        ("", True, 55e9, ["warn"]),
    ],
)
def test_dgpp_needs_disk_for_its_own_copy_of_the_weights(more, held, largest, statuses):
    dgpp = service(f"runtime: dgpp\ndefaults: {{tensor_parallel: 2}}\n{more}")
    room = {"free": 20e9 if held else 120e9, "device": 1}
    copies = (
        {"copies": room | {"largest": largest}} if dgpp.engine.weights_copy_at(dgpp.env) else {}
    )
    home = Output(0, json.dumps(room | {"blobs": {}} | copies))
    snapshot = Snapshot(NEW, [File("m.safetensors", 10**11, OLD)], [])
    stock = ArtifactInventory(
        {"n": site(commands={weights.MEASURED: home})},
        [Need(dgpp.weights[0], "main", ("n",), snapshot, ("n",) * held)],
    )
    assert [result.status for result in findings.disk_findings(dgpp, stock)] == statuses
