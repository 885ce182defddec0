import ast
import json
import shlex

import pytest

from cluster.serving.health.failure_detector import FailureDetector
from cluster.serving.health.metrics import gauges_of, read_metrics
from cluster.serving.health.progress import progress_of
from cluster.serving.snippets import snippets

VLLM = """# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 0.0
vllm:num_requests_waiting{engine="0",model_name="a b"} 4.0
vllm:num_requests_waiting{engine="1",model_name="a b"} 3.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.5
vllm:generation_tokens_total{engine="0"} 1.2e+03
"""


def test_samples_are_read_in_every_form_that_prometheus_allows():
    text = """vllm:num_requests_running{engine="0"} 2.0 1767225600000\r
  vllm:num_requests_waiting{model_name="a} 9"}\t3E0\t1767225600000
vllm:num_requests_waiting{engine="garbled 5
vllm:kv_cache_usage_perc NaN
vllm:generation_tokens_total 5 1767225600000
vllm:generation_tokens_total 7 1767225615000
"""
    assert read_metrics(text) == {"running": 2, "waiting": 3, "generated_tokens": 7}


def test_gauges_add_up_engines_and_leave_the_unknown_unknown():
    reading = read_metrics(VLLM)
    assert gauges_of(reading, {"generated_tokens": 1000}, 5) == {
        "tokens_per_second": 40,
        "running": None,
        "waiting": 7,
        "kv_cache_percent": 50,
    }
    for earlier in ({}, {"generated_tokens": 5000}):  # a first look, and a counter that began again
        assert gauges_of(reading, earlier, 5)["tokens_per_second"] is None
    assert read_metrics("llamacpp:requests_deferred 2\nsglang_num_running_reqs 1\n") == {
        "running": 1,
        "waiting": 2,
    }


@pytest.mark.parametrize(
    ("line", "progress"),
    [
        (
            "(pid=7) Loading checkpoint shards:  25% Completed | 3/12 [00:40<02:00,  9s/it]",
            "Weights 25%, 02:00 left",
        ),
        (
            (
                "Loading safetensors using Fastsafetensor loader:   0% Completed | 0/9 [00:00<?,"
                " ?it/s]"
            ),
            "Weights 0%",
        ),
        (
            "Capturing CUDA graphs (decode, FULL): 100%|####| 5/5 [00:03<00:00,  1.5it/s]",
            "CUDA graphs 100%",
        ),
        ("INFO Model loading took 70.1 GiB memory", "Compiling"),
        ("GPU KV cache usage: 50%", ""),
    ],
)
def test_progress(line, progress):
    assert progress_of(line) == progress


def test_a_models_name_stays_text_in_snippets():
    name = "a'b\"$(id)\n"
    made = snippets("http://h:1/v1", name, has_key=True)
    words = shlex.split(made["curl"])
    assert json.loads(words[words.index("-d") + 1])["model"] == name
    assert name in [
        node.value for node in ast.walk(ast.parse(made["Python"])) if isinstance(node, ast.Constant)
    ]


def minutes_to_death(metrics_at, is_error=False):
    """Of a model that fails a probe every minute for an hour."""
    pulse = FailureDetector(patience=6, now=0)
    for minute in range(1, 61):
        pulse.worked = False
        pulse.read(read_metrics(metrics_at(minute)), minute)
        if not pulse.worked:
            pulse.failed("no answer", is_error, minute - 1, minute)
        if pulse.death:
            return minute
    return None


def test_a_busy_model_is_not_taken_for_a_hung_one():
    assert (
        minutes_to_death(
            lambda n: f"llamacpp:tokens_predicted_total 9\nllamacpp:n_decode_total {n}"
        )
        is None
    )
    assert (
        minutes_to_death(
            lambda n: f"vllm:prompt_tokens_total 9\nvllm:kv_cache_usage_perc {n / 100}"
        )
        is None
    )
    assert minutes_to_death(lambda n: VLLM) == 6
    assert minutes_to_death(lambda n: VLLM if n == 1 else "") == 6
    assert minutes_to_death(lambda n: "") == 30
    assert minutes_to_death(lambda n: VLLM, is_error=True) == 2


def test_only_time_alive_counts_as_service_and_a_recovery_is_no_death():
    pulse = FailureDetector(patience=6, now=0)
    pulse.answered(5)
    for minute in (600, 601):
        pulse.failed("500", True, minute, minute)
    assert pulse.death and pulse.served == 5
    pulse.answered(602)
    assert not pulse.death


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            '{"error": {"message": "EngineCore met an \\"issue\\".", "code": 500}}',
            ': EngineCore met an "issue".',
        ),
        ('{"detail":"Not ready"}', ": Not ready."),
        ('{"object": "error", "co', "."),
        ("Bad gateway", ": Bad gateway."),
    ],
)
def test_a_death_gives_the_engines_message_and_not_its_json(body, said):
    pulse = FailureDetector(patience=6, now=0)
    for minute in (1, 2):
        pulse.failed(f"/v1/completions gave 500: {body}", True, minute, minute)
    assert pulse.death == f"It no longer answers a request: /v1/completions gave 500{said}"
