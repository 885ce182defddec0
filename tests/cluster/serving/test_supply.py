"""Which files are needed, who copies from whom, and whether there is room."""

import json

import pytest

from cluster.facts.node import NodeFacts
from cluster.facts.raw import Output, Raw
from cluster.serving import room, stock_findings, transfers, weights
from cluster.serving.docker import Container
from cluster.serving.engines.base import Weights
from cluster.serving.fields import Geometry
from cluster.serving.recipe import read_recipe
from cluster.serving.service import resolve
from cluster.serving.site import Site
from cluster.serving.stock import Need, Stock, need_of
from cluster.serving.transfers import Hop
from cluster.serving.weights import File, Snapshot

TOP, OLD, NEW = "/h/.cache/huggingface/hub/models--a--b", "1" * 40, "2" * 40
GGUFS = [
    "m-BF16.gguf",
    "m-F16.gguf",
    "m-Q4_K_M.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
]


def service(more=""):
    return resolve(read_recipe(f"model: a/b\nruntime: vllm\ncontainer: c\n{more}"))


def site(files=None, links=None, commands=None, **more):
    return Site(NodeFacts("n", Raw(files or {}, links or {}, commands or {}, {"home": "/h"})), **more)


def holding(commit, main):
    path = f"{TOP}/snapshots/{commit}/model.safetensors"
    return site({f"{TOP}/refs/main": main}, {path: path})


@pytest.mark.parametrize(
    ("file", "chosen"), [("F16", GGUFS[1:2]), (".gguf", GGUFS[2:3]), ("q8_0", GGUFS[3:]), ("Q2", [])]
)
def test_one_quantisation_is_needed(file, chosen):
    assert weights.needed([*GGUFS, "README.md"], Weights("a/b", file=file)) == chosen


def test_a_listing_may_not_lead_out_of_the_cache():
    listing = {"commit": NEW, "config": "", "files": [("model.safetensors", 1, OLD), ("../../x", 1, OLD)]}
    assert weights.offered(listing, Weights("a/b")).faults == ["../../x is listed wrongly"]


def test_ranks_get_one_commit_from_any_member_unless_another_is_pinned():
    sites = {"a": site(), "spare": holding(OLD, main=NEW)}
    need = need_of(service(), Weights("a/b"), ["a"], sites)
    assert (need.snapshot.commit, need.holders, need.lacking) == (OLD, ("spare",), ("a",))
    assert need_of(service(f"model_revision: '{NEW}'"), Weights("a/b"), ["a"], sites).snapshot is None
    assert need_of(service(), Weights("a/b"), "ab", {"a": holding(NEW, NEW), "b": holding(OLD, OLD)}).lacking == ("b",)


def test_a_ring_is_filled_neighbour_by_neighbour():
    links = [Hop(a, b, a, b, "me") for pair in ("ab", "bc", "cd", "de", "ea") for a, b in (pair, pair[::-1])]

    def wave(holders, lacking):
        return {node: "".join(h.end for h in way) for node, way in transfers.next_wave(links, holders, lacking).items()}

    assert wave(["a"], [*"bcde"]) == {"b": "a", "e": "a"}
    assert wave([*"abe"], [*"cd"]) == {"c": "b", "d": "e"}
    assert wave(["a"], [*"cz"]) == {"c": "ba"}


@pytest.mark.parametrize(
    ("gib", "beside", "status"), [(118, False, "pass"), (80, False, "warn"), (80, True, "fail"), (40, False, "fail")]
)
def test_memory_is_judged_by_what_is_available(gib, beside, status):
    text = f"MemTotal: {120 << 20} kB\nMemFree: 1 kB\nMemAvailable: {gib << 20} kB"
    others = {"patchbay-other-rank0": Container(*["running"] * len(Container._fields))} if beside else {}
    sites = {"n": site({"/proc/meminfo": text}, containers=others)}
    assert [r.status for r in room.memory_findings("r", service(), Geometry(size_gib=50), sites)] == [status]


@pytest.mark.parametrize(("arrived", "status"), [(0, "fail"), (8e9, "pass")])
def test_disk_is_needed_only_for_what_has_not_arrived(arrived, status):
    home = Output(0, json.dumps({"free": 5e9, "device": 1, "blobs": {OLD: arrived}}))
    need = Need(Weights("a/b"), "main", ("n",), Snapshot(NEW, [File("m.safetensors", 10**10, OLD)], []))
    stock = Stock({"n": site(commands={weights.MEASURED: home})}, [need])
    assert [result.status for result in stock_findings.disk_findings(stock)] == [status]
