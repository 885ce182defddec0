"""Counts of tokens from each API's answers, however the network splits a stream."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.gateway.metering import Meter


def stream(*events, end="\n\n"):
    texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {text}{end}" for text in texts).encode()


def chunk(text, finish_reason=None):
    return {"id": "1", "choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]}


COUNTS = {"prompt_tokens": 9, "completion_tokens": 2}
WORDS = (chunk('é "usage": {"prompt_tokens": 1}'), chunk("data: x\n\n"))
LAST = chunk("", "stop")
USAGE = {"id": "1", "choices": [], "usage": COUNTS}
START = {
    "message": {"usage": {"input_tokens": 4, "cache_read_input_tokens": 5, "output_tokens": 1}}
}
STREAMS = {
    "chat": stream(*WORDS, LAST, USAGE, "[DONE]"),
    "with CRLF": stream(*WORDS, LAST, USAGE, "[DONE]", end="\r\n\r\n"),
    "without a last empty line": stream(*WORDS, LAST, USAGE)[:-2],
    "running totals": stream(WORDS[0] | {"usage": COUNTS | {"completion_tokens": 1}}, USAGE),
    "messages": stream(START, {"delta": {"text": "Hi"}}, {"usage": {"output_tokens": 2}}),
    "responses": stream(
        {"response": {"id": "resp_1", "usage": None}},
        {"response": {"id": "resp_1", "usage": {"input_tokens": 9, "output_tokens": 2}}},
    ),
}
cuts = st.lists(st.integers(0, 600), max_size=12)


def passed(meter, data, places=()):
    edges = [0, *sorted(places), len(data) + 600]
    pieces = filter(None, (data[start:end] for start, end in pairwise(edges)))
    return b"".join(map(meter.feed, pieces)) + meter.finish()


def counts(meter):
    return meter.prompt_tokens, meter.completion_tokens


@pytest.mark.parametrize("name", STREAMS)
@given(cuts)
def test_a_stream_is_counted_and_unchanged(name, places):
    meter = Meter()
    assert passed(meter, STREAMS[name], places) == STREAMS[name]
    assert counts(meter) == (9, 2)


@given(cuts, st.sampled_from([{}, {"timings": {"predicted_n": 2}}, {"system_fingerprint": "v"}]))
def test_usage_that_the_client_did_not_ask_for_is_taken_out(places, extras):
    meter = Meter(hides_usage=True)
    sent = passed(meter, stream(*WORDS, LAST, USAGE | extras, "[DONE]"), places)
    expected = stream(*WORDS, LAST | extras, "[DONE]")
    assert sent.replace(b" ", b"") == expected.replace(b" ", b"")
    assert counts(meter) == (9, 2)


def test_each_token_is_passed_on_as_soon_as_it_is_whole():
    meter = Meter(hides_usage=True)
    assert [meter.feed(stream(word)) for word in WORDS] == [stream(word) for word in WORDS]


def test_an_engine_that_gives_no_usage_loses_no_event():
    data = stream(*WORDS, LAST, LAST, "[DONE]")
    assert passed(Meter(hides_usage=True), data) == data


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([chunk("a")] * 4, (50, 4)),
        ([chunk("data: data: data:")], (50, 1)),
        ([START, {"delta": {}}, {"delta": {}}], (9, 3)),
        ([*WORDS, LAST, USAGE | {"usage": COUNTS | {"completion_tokens": 1}}], (9, 1)),
    ],
)
def test_a_stream_that_is_cut_before_its_usage_counts_its_events(events, expected):
    meter = Meter()
    meter.feed(stream(*events))
    meter.cut_short(prompt_estimate=50)
    assert counts(meter) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"usage": COUNTS | {"total_tokens": 11}}, (9, 2)),
        ({"usage": {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}}, (9, 2)),
        ({"usage": {"total_tokens": 11}}, (11, 0)),
        ({"usage": {"type": "duration", "seconds": 3}}, (0, 0)),
        ({"input_tokens": 9}, (0, 0)),
        ({"usage": {"prompt_tokens": -9, "completion_tokens": 10**18}}, (0, 0)),
        ({"usage": "none"}, (0, 0)),
        ([], (0, 0)),
    ],
)
def test_a_whole_answer(answer, expected):
    meter = Meter()
    meter.read(json.dumps(answer).encode())
    assert counts(meter) == expected
