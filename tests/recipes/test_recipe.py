import codecs
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cluster.document import MAX_BYTES
from cluster.recipes.files import File
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.engines import engine_of
from cluster.serving.service.review import review
from cluster.text import decode

PUBLIC = Path(__file__).parents[3] / "shared" / "recipes"
PLAIN = """\
model: acme/tiny
runtime: vllm
container: acme/vllm:1
metadata:
  description: A tiny model
defaults:
  port: 8001
command: |
  vllm serve {model} \\
    --port {port}
"""
BOMB = "a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 15))


def test_fields_are_read():
    recipe = read_recipe(PLAIN)
    assert (recipe.model, engine_of(recipe).name, recipe.container) == (
        "acme/tiny",
        "vllm",
        "acme/vllm:1",
    )
    assert (recipe.description, recipe.defaults, recipe.notes) == (
        "A tiny model",
        {"port": 8001},
        [],
    )


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "  \n").encode(),
        PLAIN.replace("\n", "\n\n").encode(),
        PLAIN.replace("  ", "\u00a0 ").encode(),
        PLAIN.replace("model:", "Model:").replace("runtime: vllm", "RUNTIME: vLLM.").encode(),
        PLAIN.replace("    --port", "    # --seed 1 \\\n    --port").encode(),
        PLAIN.replace("  ", "\t").encode(),
        PLAIN.replace("    ", "\t").encode(),
        PLAIN.replace(": ", ":\t").replace("\n", "\t\n").encode(),
        f"---\n{PLAIN}---\n".encode(),
        f"```yaml\n{PLAIN}```\n".encode(),
        json.dumps(yaml.safe_load(PLAIN), indent="\t").encode(),
    ],
)
def test_a_recipe_as_people_save_it_reads_like_a_clean_one(saved):
    assert review(decode(saved)) == review(PLAIN)
    assert review(PLAIN)["command"] == "vllm serve acme/tiny --port 8001 --host 0.0.0.0"


def test_values_stay_as_written():
    env = read_recipe(
        PLAIN + "env: {A: no, B: 010, C: 12.10, D: 1:30, E: 1, F: 2026-01-02, G: true, H: }"
    ).env
    assert env == {
        "A": "no",
        "B": "010",
        "C": "12.10",
        "D": "1:30",
        "E": "1",
        "F": "2026-01-02",
        "G": "true",
    }


def test_eugr_names_neither_engine_nor_node_count():
    recipe = read_recipe(
        "recipe_version: '1'\ncluster_only: yes\ncontainer: c\ncommand: vllm serve a/b -tp 2"
    )
    assert (recipe.model, engine_of(recipe).name, recipe.min_nodes, recipe.notes) == (
        "a/b",
        "vllm",
        2,
        [],
    )


def test_what_is_ignored_is_said():
    notes = " ".join(
        read_recipe(PLAIN + "max_node: 1\npost_commands: [ls]\nrecipe_version: 4\nmodel: a/b").notes
    )
    for said in ("Did you mean `max_nodes`", "panel's machine", "version 4", "lines 1 and 14"):
        assert said in notes


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("- a\n- b", "Line 1 of the recipe: expected fields"),
        ("services: {}", "in no format"),
        ("runtime: vllm", "has no `model`"),
        (
            "model: a/b\ndefaults:\n  a:\n\tport: 1",
            "Line 4 of the recipe: tabs and spaces are mixed",
        ),
        (
            "model: a/b\nlayouts:\n  bad:\n  - tensor: 6\n  - tensr: 3",
            "Line 5 of the recipe: `layouts.bad.tensr` is not",
        ),
        (
            "model: a/b\ntransports:\n- pair\n- token-ring",
            "`transports.token-ring` must be 'pair', 'switch'",
        ),
        (
            "model: a/b\nfiles:\n- path: ../x",
            "Line 3 of the recipe: `files.path` must be a path inside",
        ),
        ("model: a/b\nfiles: {path: x, repository: https://a/b}", "needs the `commit`"),
        (
            "model: a/b\nmounts:\n- /a:/b\n- c:/d",
            "Line 4 of the recipe: `mounts.source` must be a path on the node",
        ),
        ("model: a/b\nmods: [mods/..]", "must be a folder's name"),
        ("model: a/b\nenv: [1\ncommand: x", "begins on line 2"),
        (
            "model: a/b\n\nmin_nodes: two",
            "Line 3 of the recipe: `min_nodes` must be a whole number",
        ),
        (
            "model: a/b\nenv:\n  OK: 1\n  NOT OK: 1",
            "Line 4 of the recipe: `env.NOT OK` must be named",
        ),
        (
            "model: a/b\ncontainer: --privileged",
            "Line 2 of the recipe: `container` must be an image's name",
        ),
        ("model: [a]", "`model` must be text, not a list"),
        ("model: a/b\nmin_nodes: 2\nmax_nodes: 1", "Line 3 of the recipe: it needs at least 2"),
        ("model: a/b\n---\nmodel: c/d", "Line 3 of the recipe: a second document"),
        (
            "model: !!python/name:os.getcwd",
            "Line 1 of the recipe: could not determine a constructor",
        ),
        ("model: a/b\nport: !!int x", "does not fit its `!!` tag"),
        ("model: a/b\n\x07", "Line 2 of the recipe: it holds a control character"),
        ('model: a/b\ncommand: "x \\0"', "no command can take"),
        ("model: &a [*a]", "refers to itself"),
        pytest.param(BOMB, "aliases written out", id="aliases"),
        pytest.param("model: " + "[" * 5000, "deeper than the limit of 20", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "limit of 128 KB", id="large"),
    ],
)
def test_a_malformed_recipe_is_refused_with_its_line_and_cause(text, said):
    with pytest.raises(Problem) as raised:
        read_recipe(text)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("odd", "rendered"),
    [
        (
            'defaults: {c: \'{"a": {"b": 1}}\'}\ncommand: vllm serve {model} -c {c}',
            """-c '{"a": {"b": 1}}'""",
        ),
        (
            'defaults: {n: 3}\ncommand: |\n  vllm serve {model} -c \'{"a":{"n":{n}}}\'',
            """'{"a":{"n":3}}'""",
        ),
        ("command: |\n  vllm serve {model} -c '{{\"a\":1}}'", """-c '{"a":1}'"""),
        ("recipe_version: 4\ncommand: vllm serve other/name", "vllm serve other/name"),
        ("env: {A: 1, NCCL_IB_GID_INDEX: 3, HF_TOKEN: '${HF_TOKEN}'}", "vllm serve a/b"),
        ("defaults: {max_model_len: auto}", "--max-model-len auto"),
        ("command: |\n  set -e\n  cd /app\n  exec vllm serve {model}", "cd /app"),
        ("max_nodes: 1\ndefaults: {tensor_parallel: 4}", " 4"),
        (
            "volumes: [data:/d]\npatches: [a.py]\nvariants: {a: {}}\ncommand_mtp: x",
            "vllm serve a/b",
        ),
        ("command: [vllm, serve, '{model}', --seed, 1]", "vllm serve a/b --seed 1"),
        (
            "source: my blog\nspeeds: fast\nmetadata: none\nexecutor_config: {pid: host}",
            "vllm serve a/b",
        ),
    ],
)
def test_oddities_of_real_files_render(odd, rendered):
    assert rendered in review(f"model: a/b\n{odd}")["command"]


def test_volumes_become_mounts_or_say_why_not():
    recipe = read_recipe(
        "model: ~/m\nvolumes: ['$HOME/a:/a:ro', 'data:/d', '~/.cache/huggingface:/hf']\n"
        "executor_config: {volumes: {/b: /c}, pid: host, user: root}"
    )
    assert [(m.source, m.target, m.read_only) for m in recipe.mounts] == [
        ("~/a", "/a", True),
        ("/b", "/c", False),
    ]
    assert [need.what for need in recipe.needs] == ["the volume data:/d"]
    assert recipe.executor_config.user == "root" and "`executor_config.pid` is ignored" in " ".join(
        recipe.notes
    )


def test_a_value_that_does_not_render_has_its_line():
    assert review(PLAIN.replace("8001", "http"))["notes"][0].startswith(
        "Line 7 of the recipe: `port` is"
    )


@given(
    st.integers(0, len(PLAIN)),
    st.integers(0, 12),
    st.text("{}[]:-&*!|>'\"\\\n #$`()<=;a1", max_size=8),
)
def test_review_gives_a_command_or_a_reason_whatever_the_typo(at, cut, typed):
    found = review(PLAIN[:at] + typed + PLAIN[at + cut :])
    assert found["notes"] or (found["ok"] and found["command"])


@pytest.mark.skipif(
    not PUBLIC.is_dir(), reason="the public recipes are not part of this repository"
)
def test_every_public_recipe_reads_and_renders():
    paths = [*PUBLIC.rglob("*.yaml"), *PUBLIC.rglob("*.json")]
    assert paths
    for path in paths:
        found = review(decode(path.read_bytes()))
        assert found["ok"] and found["model"] in found["command"], path
        assert "{{" not in found["command"] and not any(
            "has no value" in note for note in found["notes"]
        ), path


@pytest.mark.parametrize(
    ("script", "notes"),
    [
        (b"true\r\n", 1),
        ("true\n".encode("utf-8-sig"), 1),
        ("true\n".encode("utf-16"), 1),
        (b"true\nprintf '\r\n'", 0),
    ],
)
def test_a_mod_that_was_saved_for_windows_is_named(script, notes):
    found = review(
        f"{PLAIN}\nmods: [mods/fix]",
        {"mods/fix/run.sh": File(script), "mods/fix/a.patch": File(b"+\r\n")},
    )
    assert [note.split()[0] for note in found["notes"] if "Windows" in note] == [
        "mods/fix/run.sh"
    ] * notes
