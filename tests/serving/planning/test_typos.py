"""Slips of typing and pasting in a recipe's command."""

import json

import pytest

from cluster.serving.engines import ENGINES
from cluster.serving.service.review import review

LLAMA = "llama-server -hf a/b"


def reviewed(command):
    return review(json.dumps({"model": "a/b", "container": "c", "command": command}))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (f"{LLAMA} \u2013no-mmap", f"{LLAMA} --no-mmap"),
        (f"{LLAMA} \u2014no\u2011mmap \u2013ngl 99", f"{LLAMA} --no-mmap -ngl 99"),
        ("vllm serve a/b \u2013\u2013port 8001 \u2212tp 1", "vllm serve a/b --port 8001 -tp 1"),
        ("vllm serve a/b \u2013max-model-len=4096", "vllm serve a/b --max-model-len=4096"),
    ],
)
def test_a_flag_typed_with_a_dash_is_read_as_meant_and_told(typed, meant):
    seen = reviewed(typed)
    assert (seen["command"], seen["launchable"]) == (reviewed(meant)["command"], True)
    assert "typed with a dash" in seen["warnings"][0]
    assert seen["warnings"][0] in seen["notes"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (
            """vllm serve a/b --reasoning-parser x '"num_speculative_tokens": 4'""",
            "--speculative-config, before it, and { }",
        ),
        (
            """vllm serve a/b --unheard-of x '{"enable_thinking": true}'""",
            "--default-chat-template-kwargs",
        ),
        ("""vllm serve a/b '{"a": 1}'""", "has lost its flag"),
        ("vllm serve a/b --dtype auto fp8", "`fp8` in the command has lost its flag"),
        ("vllm serve a/b --enforce-eager 8192", "`8192` in the command has lost its flag"),
        (
            "python3 -m sglang.launch_server --model-path a/b --port=30000 0.8",
            "`0.8` in the command has lost its flag",
        ),
        (f"{LLAMA} --jinja 99", "`99` in the command has lost its flag"),
        ("vllm serve a/b --max-model-len --enforce-eager", "--max-model-len has no value"),
    ],
)
def test_what_the_engine_would_refuse_stops_a_launch(command, said):
    assert said in " ".join(reviewed(command)["obstacles"])


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("vllm serve a/b --unheard-of one two", "`two` in the command follows another value"),
        ("vllm serve a/b -sc \u2018{\u201ca\u201d: 1}\u2019", "curly quotes"),
    ],
)
def test_a_likely_slip_is_a_warning(command, said):
    seen = reviewed(command)
    assert seen["launchable"]
    assert said in seen["warnings"][0]


@pytest.mark.parametrize(
    "command",
    [
        "vllm serve --enforce-eager a/b --served-model-name x y --cudagraph-capture-sizes 1 2 4",
        """vllm serve a/b --lora-modules x=c/d '{"name": "y", "path": "e/f"}' --dtype auto $MORE""",
        "numactl -N 0 -m 0 vllm serve a/b --seed -1 --chat-template 'Think \u2013then answer'",
        f"{LLAMA} -fa --jinja --control-vector-layer-range 1 9",
    ],
)
def test_sound_commands_are_left_alone(command):
    seen = reviewed(command)
    assert (seen["obstacles"], seen["warnings"]) == ([], [])


def test_a_dashed_flag_on_a_line_of_its_own_is_not_lost():
    assert "would not reach" in reviewed(f"{LLAMA}\n\u2013no-mmap")["notes"][0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "docker run -d \\\n -p 1:1 some/image:1\\\n vllm serve a/b",
            "image (some/image:1) in `container`, the `vllm serve`",
        ),
        (
            "#!/bin/sh\n$ sudo docker run image --sc '{\"a\": 1}'",
            "is a `docker run` line, not a recipe",
        ),
        ("```sh\nllama-server -hf a/b\n```", "the `llama-server` part in `command`"),
    ],
)
def test_a_command_in_the_place_of_a_recipe_is_named(text, said):
    seen = review(text)
    assert not seen["ok"]
    assert said in seen["notes"][0]


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
def test_every_engines_command_is_told_from_a_recipe(engine):
    assert "is a command line" in review(engine.generate("a/b").text)["notes"][0]
