"""Benchmarks, through a real panel on simulated nodes. tests/rig has one against a real server."""

from cluster.models.nodes import Cluster
from cluster.models.serving import Benchmark, Source
from cluster.recipes.files import File
from cluster.serving.bench.comparison import Comparison
from cluster.serving.bench.figures import CONDITIONS, SUBJECT
from tasks.recipes import library
from tasks.serving.bench_setup import patches_of

QUICK = ("--tokens", 9, "--repeats", 2, "--streams", "1,4", "--prompt-tokens", 64)
RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\ndefaults: {tensor_parallel: 2}"


def test_a_pair_is_compared_with_a_switch(panel, lab, tmp_path):
    for name in "ab":
        lab.add(name)
    lab.wire("pair")
    (tmp_path / "duo.yaml").write_text(RECIPE)
    assert (
        panel.cli(
            "add", "c", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin="spark-demo"
        )[0]
        == 0
    )
    assert panel.cli("recipe", "add", tmp_path / "duo.yaml")[0] == 0
    assert panel.cli("bench", "c", "duo")[1]["results"][0]["fix"] == "Launch it first."

    def measure(*settings):
        for command in (
            ("discover", "c"),
            ("apply", "c", "--yes"),
            ("launch", "c", "duo", *settings),
        ):
            assert panel.cli(*command)[0] == 0
        code, report = panel.cli("bench", "c", "duo", *QUICK)
        assert (code, panel.cli("stop", "c", "duo")[0]) == (0, 0)
        return report

    first = measure()
    assert {figure["name"]: len(figure["samples"]) for figure in first["figures"]} == dict.fromkeys(
        [
            *(
                "Decode, prose",
                "Decode, code",
                "Decode, maths",
                "Prefill, 64 tokens",
                "First token, 64 tokens",
            ),
            *("Aggregate, 1 stream", "Aggregate, 4 streams"),
        ],
        2,
    )
    assert (first["results"][0]["check"], first["verdict"]) == (
        "bench.correct",
        "warn",
    )  # it has one stock answer
    lab.unplug("a:0")
    lab.wire("switch")
    second = measure("--set", "max_model_len=4096")
    panel.api("DELETE", "clusters/c").raise_for_status()

    both = panel.cli("benchmarks", first["benchmark"], second["benchmark"])[1]
    assert [row["name"] for row in both["setup"] if row["remark"] == "compared"] == [
        "Topology",
        "Transport",
    ]
    assert [row["name"] for row in both["setup"] if row["remark"] == "differs"] == [
        "--max-model-len"
    ]
    assert "Not a controlled comparison" in both["document"]
    assert {row["name"] for row in both["setup"] if not row["is_detail"]} == {*SUBJECT, *CONDITIONS}


def test_a_changed_mod_is_part_of_the_set_up(admin_user):
    cluster, launched = Cluster.objects.create(name="c"), []

    def run_from(source):
        deployment = cluster.deployments.create(recipe="r")
        same = {"text": source.text, "manifest": source.manifest, "version": source.version}
        Source.objects.create(deployment=deployment, **same)
        return deployment

    for script in (None, b"one", b"two", b"one"):
        mods, kept = ("\nmods: [mods/a]", {"mods/a/run.sh": File(script)}) if script else ("", {})
        launched.append(run_from(library.save_recipe(admin_user, "r", RECIPE + mods, kept)))
    plain, one, two, one_again = map(patches_of, launched)
    assert plain == "none" and one == one_again != two
    # A relaunch runs the mod that ran before, whatever the recipe has become.
    assert patches_of(run_from(launched[2].source)) == two
    assert patches_of(cluster.deployments.create(recipe="r")) == ""


def test_a_comparison_of_two_models_sums_up_the_engines_flags():
    def measured(number, model, speed):
        setup = {"Topology": "pair", "OS": "7.3", "Model": model, "Engine": "vllm"}
        setup |= {f"--{model}-{index}": "on" for index in range(30)}
        figures = [{"name": "Decode, prose", "unit": "tok/s", "samples": [speed]}]
        return Benchmark(number, recipe=model, setup=setup, figures=figures, correct=True)

    both = Comparison(measured(1, "a", 10), measured(2, "b", 20))
    assert [row.name for row in both.subject] == ["Model", "Engine", "Topology"]
    assert [row.name for row in both.conditions] == ["OS"]
    assert (len(both.details), len(both.caveats)) == (60, 61)
    assert both.verdict.endswith("Model and 60 engine settings.")
    assert "differ in --a-0, --a-1, --a-2 and 57 more." in both.text
    assert "--b-0" not in both.text
    assert both.text.index("Model") < both.text.index("Speed of writing prose")
