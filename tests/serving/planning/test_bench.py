import json

import pytest

from cluster.serving.bench import prompts
from cluster.serving.bench.figures import (
    Figure,
    caveats,
    compare_figures,
    compare_setups,
    flags_of,
    label_of,
)
from cluster.serving.bench.replies import BadReply, read_reply


def chunk(at, **event):
    return at, f"data: {json.dumps(event)}\n"


def said(at, **delta):
    return chunk(at, choices=[{"delta": delta}])


USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 41,
    "prompt_tokens_details": {"cached_tokens": 30},
}


def test_tokens_come_from_usage_and_time_from_the_chunks_that_hold_any():
    lines = [
        said(0.1, role="assistant", content=""),
        said(1, reasoning="hm"),
        said(2, content="3"),
        said(3, content="91"),
    ]
    reply = read_reply(200, [*lines, chunk(9, choices=[], usage=USAGE), (9, "data: [DONE]")])
    assert (reply.first_at, reply.decode_rate, reply.prompt_tokens) == (1, 20, 70)
    assert (reply.text, reply.thought) == ("391", True)
    assert (
        read_reply(200, [said(1, content="all at once"), chunk(2, usage=USAGE)]).decode_rate is None
    )


@pytest.mark.parametrize(
    ("status", "lines", "cause"),
    [
        (200, [said(1, content="a"), said(2, content="b")], "without `usage`"),
        (
            200,
            [said(1, content="a"), chunk(2, error={"message": "EngineCore died"})],
            "mid-answer: EngineCore died",
        ),
        (200, [(1, "data: {oops")], "not in OpenAI's format"),
        (400, [(1, "too long")], "answered 400: too long"),
        (0, [(1, "refused")], "did not answer"),
    ],
)
def test_a_bad_stream_gives_no_figure(status, lines, cause):
    with pytest.raises(BadReply, match=cause):
        read_reply(status, lines)


def test_prompts_share_no_prefix():
    assert prompts.filler(50, "a")[:3] != prompts.filler(50, "b")[:3]


@pytest.mark.parametrize(
    ("samples", "remark"),
    [
        ((19, 20, 21), "+100%"),
        ((10.5, 11, 12), "+10%, within the spread"),
        ((5,), "-50%, measured only once"),
    ],
)
def test_a_change_is_weighed_against_the_spread(samples, remark):
    [row] = compare_figures(
        [Figure("Decode", "tok/s", (9, 10, 11))], [Figure("Decode", "tok/s", samples)]
    )
    assert (row.first, row.remark) == ("10.0 tok/s (9.0 to 11.0)", remark)


def test_all_that_differs_beside_the_layout_is_flagged():
    ring = {"Topology": "ring of 4", "Kernel": "6", "Digest": ""} | flags_of(
        ["vllm", "--port", "1", "-tp", "4", "--eager"]
    )
    switch = {"Topology": "switch of 4", "Kernel": "7", "Digest": ""} | flags_of(
        ["vllm", "--port=2", "-tp=4"]
    )
    assert caveats(compare_setups(ring, switch)) == ["Kernel", "Digest", "--eager"]


def test_thinking_that_is_not_streamed_gives_no_decode_rate():
    usage = chunk(9, usage=USAGE | {"completion_tokens_details": {"reasoning_tokens": 39}})
    hidden = read_reply(200, [said(8, content="3"), said(8.1, content="91"), usage])
    assert (hidden.decode_rate, hidden.thought) == (None, True)
    shown = read_reply(200, [said(1, content="hm</think>"), said(9, content="391"), usage])
    assert (shown.decode_rate, shown.thought) == (5, True)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("Decode, code", "Speed of writing code"),
        ("Prefill, 1024 tokens", "Speed of reading a 1024-token prompt"),
        ("First token, 64 tokens", "Wait for the answer to a 64-token prompt"),
        ("Aggregate, 1 stream", "Total speed with 1 request"),
        ("Aggregate, 16 streams", "Total speed with 16 requests at once"),
        ("17 times 23", "17 times 23"),
    ],
)
def test_a_stored_figure_has_a_plain_label(name, label):
    assert label_of(name) == label
