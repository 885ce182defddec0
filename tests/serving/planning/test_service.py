import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.service.review import review
from cluster.serving.service.service import resolve
from tasks.serving.kinds.launch import Launch

TOKEN = "hf_" + "x" * 30


def text_of(command="", **fields):
    return json.dumps(
        {"model": "a/b", "runtime": "vllm", "container": "c", "command": command} | fields
    )


def service(command="", overrides=None, **fields):
    return resolve(read_recipe(text_of(command, **fields)), overrides)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("""'{"a":{"n":{n}}}'""", '{"a":{"n":3}}'),
        ("""'{{"a":{{"n":{n}}}}}'""", '{"a":{"n":3}}'),
        ("'{nested}'", '{"n": 3}'),
        ("{nested}", '{"n": 3}'),
        ("'{mapping}'", '{"on":true}'),
        ('"a \\"{n}\\""', 'a "3"'),
    ],
)
def test_placeholders_and_json_live_together(template, value):
    defaults = {"n": 3, "nested": '{"n": {n}}', "mapping": {"on": True}}
    assert (
        service(f"vllm serve {{model}} --x {template}", defaults=defaults).command.get("--x")
        == value
    )


@pytest.mark.parametrize(
    "defaults", [{"a": "{b}", "b": "{a}"}, {"a": "{b}" * 999, "b": "{c}" * 999, "c": "xx"}]
)
def test_endless_or_huge_placeholders_are_refused(defaults):
    with pytest.raises(Problem, match=r"refers to itself|longer than"):
        service("vllm serve {a}", defaults=defaults)


@given(
    st.text("ab '\"\\$`;&|(){}<>#*~=\n", max_size=12),
    st.sampled_from(["{x}", "'{x}'", '"{x}"']),
    st.booleans(),
)
def test_an_override_is_one_literal_value_even_through_a_real_shell(value, placeholder, in_script):
    function = 'vllm() { printf "%s\\0" "$@"; }\n'
    command = service(
        function * in_script + f"vllm serve m --x {placeholder} --last", {"x": value}
    ).command
    assert command.values[3:6] == ["--x", value, "--last"]
    if in_script:
        printed = subprocess.run(command.argv, capture_output=True, check=True).stdout.decode()
        assert printed.split("\0")[2:5] == ["--x", value, "--last"]


@pytest.mark.parametrize(
    ("command", "overrides", "said"),
    [
        ("echo {x}; vllm serve m", {"x": "a b"}, "goes into shell code"),
        ("bash -c './go --x {x}'", {"x": "a;b"}, "goes into shell code"),
        ("vllm serve m --x {x}", {"x": "--other"}, "read as a flag"),
        ("vllm serve m", {"max_len": "1"}, "makes no use of `max_len`"),
        ("vllm serve {model}", {"model": "c/d"}, "what was approved"),
        ("vllm serve m", {"port": "http"}, "number from 1 to 65535"),
        ("vllm serve m", {"tensor_parallel": "0"}, "number from 1 to 64"),
        ("vllm serve m\n --port 1", {}, "would not reach vLLM"),
        ("vllm serve 'm", {}, "quote that is not closed"),
    ],
)
def test_what_cannot_work_is_refused(command, overrides, said):
    with pytest.raises(Problem) as raised:
        service(command, overrides)
    assert said in str(raised.value)


def test_an_override_replaces_a_flag_written_out_in_the_command():
    overrides = {"Max-Model-Len": "9", "tensor_parallel": "2", "served_model_name": "c"}
    found = service("vllm serve m --max_model_len=1 -tp 4 --served-model-name a b", overrides)
    assert found.nodes == 2
    assert (
        found.command.text
        == "vllm serve m --host 0.0.0.0 --port 8000 --tensor-parallel-size 2 --max-model-len 9"
        " --served-model-name c"
    )


def test_an_engine_inside_bash_c_is_found():
    found = service("bash -c 'exec vllm serve {model} -tp 2 --x {x}'", {"x": "a; b"})
    assert (found.nodes, found.command.argv[0], found.command.get("--x")) == (2, "vllm", "a; b")


def test_the_command_decides_port_and_nodes():
    found = service(
        "vllm serve m --port=9000 -tp 2 -pp 3 -dp 2", defaults={"port": 1, "tensor_parallel": 1}
    )
    assert (found.port, found.nodes) == (9000, 12)


def test_commands_are_generated_from_defaults():
    defaults = {"max_model_len": 2048, "enable_prefix_caching": False, "jinja": True}
    vllm = service(defaults=defaults, min_nodes=2, model_revision="v1")
    assert (
        vllm.command.text
        == "vllm serve a/b --host 0.0.0.0 --port 8000 --revision v1 --max-model-len 2048"
        " --no-enable-prefix-caching --tensor-parallel-size 2"
    )
    assert any("`jinja` is ignored" in note for note in vllm.notes)
    llama = service(defaults=defaults, runtime="llama.cpp", model="a/b:Q8_0")
    assert (
        llama.command.text
        == "llama-server -hf a/b:Q8_0 --host 0.0.0.0 --port 8000 --ctx-size 2048 --jinja"
    )


def test_the_panels_environment_is_never_read(monkeypatch):
    monkeypatch.setenv("PRIVATE", "of-the-panel")
    found = service(
        "vllm serve m --x $PRIVATE",
        env={"A": "${PRIVATE}", "HF_TOKEN": "$PRIVATE", "B": "${PRIVATE:-b}"},
    )
    assert found.env == {"B": "b"}
    assert found.command.argv == [
        "bash",
        "-c",
        "vllm serve m --x $PRIVATE --host 0.0.0.0 --port 8000",
    ]
    assert sum("left out" in note for note in found.notes) == 2


def test_the_authors_network_is_dropped_wherever_it_is_set():
    found = service(
        "export NCCL_IB_HCA=mlx5_0 A=1\nNCCL_IB_GID_INDEX=3 exec vllm serve m",
        env={"VLLM_HOST_IP": "x"},
    )
    assert (found.env, found.command.argv[0]) == ({"A": "1"}, "vllm")
    assert "VLLM_HOST_IP, NCCL_IB_HCA and NCCL_IB_GID_INDEX" in found.notes[0]


def test_secret_flags_become_variables():
    found = service("vllm serve m --api-key first-key second-key --hf-token $T", env={"T": TOKEN})
    assert found.command.text == "vllm serve m --host 0.0.0.0 --port 8000"
    assert (found.api_key, found.env["HF_TOKEN"]) == ("first-key", TOKEN)
    assert service("vllm serve m", {"api_key": "typed-key"}).api_key == "typed-key"


def test_a_secret_that_cannot_leave_the_command_is_masked_and_stops_a_launch():
    found = review(text_of(f"hf auth login --token {TOKEN} && vllm serve m"))
    assert found["ok"] and not found["launchable"] and TOKEN not in json.dumps(found)


def test_settings_that_only_sound_secret_stop_nothing():
    command = (
        "vllm serve m --max-num-batched-tokens 131072 --ssl-keyfile /certs/server --mask-token"
        " <mask>"
    )
    assert service(command, env={"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}).obstacles() == []


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"runtime": "sglang", "defaults": {"data_parallel": 2}}, "only by tensor and pipeline"),
        ({"runtime": "dgpp", "mods": ["mods/fix"]}, "without a container"),
        (
            {"runtime": "trtllm", "command": "mpirun trtllm-serve m --tp_size 2"},
            "starts MPI itself",
        ),
        ({"command": "ray start --head; vllm serve m"}, "starts Ray itself"),
        ({"runtime": "atlas"}, "atlas"),
        ({"needs": ["a built image"]}, "a built image"),
        (
            {"runtime": "llama-cpp", "command": "llama-server --rpc a:1"},
            "neither starts nor guards",
        ),
        ({"max_nodes": 1, "defaults": {"tensor_parallel": 4}}, "at most 1"),
        ({"command": "vllm serve m --seed {seed}"}, "{seed} has no value"),
        ({"command": "sh -c ./go", "defaults": {"tensor_parallel": 2}}, "shows no call of vLLM"),
        ({"command": "cd /app; ./go", "defaults": {"tensor_parallel": 2}}, "shows no call of vLLM"),
    ],
)
def test_a_recipe_that_reads_may_still_not_launch(fields, said):
    (obstacle,) = service(**fields).obstacles()
    assert said in obstacle.summary and obstacle.fix


def test_an_override_brings_no_unapproved_code():
    def drafters(command, **config):
        defaults = {"speculative_config": '{"model": "a/draft", "revision": "v1"}'}
        found = service(
            command, {"speculative_config": json.dumps(config)}, defaults=defaults
        ).weights[1:]
        return [(one.name, one.revision) for one in found]

    plain = "vllm serve {model} --speculative-config '{speculative_config}'"
    trusting = f"{plain} --trust-remote-code"
    assert drafters(plain, model="x/y") == [("x/y", "")]
    assert drafters(trusting, model="a/draft", revision="v1", num_speculative_tokens=2) == [
        ("a/draft", "v1")
    ]
    for config in ({"model": "x/y"}, {"model": "a/draft", "revision": "refs/pr/1"}):
        with pytest.raises(Problem, match="was not approved"):
            drafters(trusting, **config)


def test_a_token_under_any_name_stays_out_of_a_jobs_parameters():
    plain, hidden = Launch(recipe="r", overrides={"auth": TOKEN, "port": "1"}).prepare(cluster=None)
    assert (plain.overrides, hidden) == ({"port": "1"}, {"auth": TOKEN})
