"""Reading a request, finding its model, choosing a copy, and wording an engine's error."""

import json

import httpx
import pytest

from cluster.gateway import errors
from cluster.gateway.balancing import MAX_EXTRA_REQUESTS, SUSPECT_SECONDS, Balancer
from cluster.gateway.bodies import read_body
from cluster.gateway.errors import Refusal
from cluster.gateway.offers import AliasTarget, Copy, Models

SYSTEM = {"role": "system", "content": "Be brief."}
QUESTION = {"role": "user", "content": "Why?"}
ANSWER = {"role": "assistant", "content": None, "tool_calls": []}
MARKED = {"role": "user", "content": [{"type": "text", "text": "Why?", "cache_control": {}}]}


def body(**fields):
    return read_body(json.dumps(fields).encode(), "application/x-www-form-urlencoded")


def test_a_body_that_needs_no_change_is_passed_on_byte_for_byte():
    data = b'{ "model" : "a",\r\n "messages": [] }'
    assert read_body(b"\xef\xbb\xbf" + data, "").for_engine("a", ask_for_usage=False) == data


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, False),
        ({"stream": False}, False),
        ({"stream": True}, True),
        ({"stream": True, "stream_options": None}, True),
        ({"stream": True, "stream_options": {"include_usage": False}}, True),
        ({"stream": True, "stream_options": {"include_usage": True}}, False),
        ({"stream": True, "stream_options": {"padding": "x" * 5000}}, True),
    ],
)
def test_usage_is_asked_for_in_a_stream_that_lacks_it(fields, expected):
    assert body(**fields).streams_without_usage is expected


def test_a_form_gets_the_served_name_and_keeps_its_file():
    sound = b'\r\nContent-Disposition: form-data; name="model"\r\n\r\ndecoy\r\n\xff'

    def form(model):
        fields = [("file", ("a.wav", sound)), ("model", (None, model))]
        headers = {"Content-Type": 'multipart/form-data; boundary="a+b"'}
        request = httpx.Request("POST", "http://a", files=fields, headers=headers)
        return request.read(), headers["Content-Type"]

    read = read_body(*form("default"))
    assert read.model == "default"
    assert read.for_engine("acme/whisper", ask_for_usage=False) == form("acme/whisper")[0]


def test_each_turn_of_a_conversation_is_recognised():
    first = body(messages=[SYSTEM, QUESTION]).conversation()
    assert first is not None
    assert body(messages=[SYSTEM, MARKED, ANSWER, QUESTION]).conversation() == first
    assert body(system="Be brief.", messages=[MARKED]).conversation() == first
    assert body(messages=[SYSTEM, QUESTION | {"content": "How?"}]).conversation() != first


@pytest.mark.parametrize("fields", [{}, {"messages": 5}, {"input": [[1, 2]]}, {"messages": []}])
def test_a_body_without_text_belongs_to_no_conversation(fields):
    assert body(**fields).conversation() is None


def copy(number, name, state="ready", cluster=1, served=()):
    return Copy(number, cluster, name, state, f"It is {state}.", tuple({"id": s} for s in served))


MODELS = Models(
    (
        copy(1, "big", served=["acme/Big", "adapter"]),
        copy(2, "big", "dead"),
        copy(3, "new", "loading", served=["acme/Big"]),
        copy(4, "old", "dead"),
        copy(5, "secret", cluster=2),
    ),
    {
        "default": AliasTarget("big"),
        "night": AliasTarget("stopped"),
        "theirs": AliasTarget("secret"),
    },
)


@pytest.mark.parametrize("name", ["big", " BIG ", "acme/big", "adapter", "Default"])
def test_a_name_stands_for_the_copies_that_answer(name):
    assert [found.deployment for found in MODELS.named(name, {1})] == [1]


@pytest.mark.parametrize("state", ["ready", "loading", "dead"])
def test_a_later_model_with_an_aliass_name_gets_none_of_its_callers(state):
    later = copy(2, "default", cluster=2), copy(3, "other", cluster=2, served=["default"])
    models = Models((copy(1, "big", state), *later), {"default": AliasTarget("big")})
    assert [found.deployment for found in models.named("default", {1, 2})] == [1]
    assert [found.deployment for found in models.named("default", {2})] == [2]

    stopped = Models(later, models.aliases)
    with pytest.raises(Refusal, match="behind the alias “default” is not running"):
        stopped.named("default", {1, 2})


def test_an_alias_leads_to_the_successor_for_keys_that_reach_no_other_copy():
    copies = copy(1, "new"), copy(2, "old", cluster=2)
    models = Models(copies, {"default": AliasTarget("old", {1: "new"})})
    assert [models.named("default", seen)[0].name for seen in ({1}, {1, 2})] == ["new", "old"]
    assert [offer.id for offer in models.offers({1})] == ["default", "new"]


def test_the_estimate_of_a_prompt_leaves_out_images_and_sound():
    data = "A" * 10**6
    parts = [{"url": f"data:image/png;base64,{data}"}, {"data": data}, {"text": "abc " * 1000}]
    assert 1000 <= body(messages=parts).estimate_tokens() < 1020


def test_the_engine_gets_the_name_that_it_serves():
    served_as = MODELS.copies[0].served_as
    assert [served_as(name) for name in ("default", "ADAPTER")] == ["acme/Big", "adapter"]


@pytest.mark.parametrize(
    ("name", "status", "code"),
    [
        ("new", 503, "model_loading"),
        ("old", 503, "model_dead"),
        ("night", 503, "model_stopped"),
        ("secret", 404, "model_not_found"),
        ("theirs", 404, "model_not_found"),
        ("", 400, "invalid_request"),
    ],
)
def test_a_name_that_cannot_be_served_says_why(name, status, code):
    with pytest.raises(Refusal) as raised:
        raise MODELS.named(name, {1})[0].refusal
    refusal = raised.value
    assert (refusal.status, refusal.code, refusal.retry_after > 0) == (status, code, status == 503)


def test_only_models_that_answer_or_soon_will_are_offered():
    names = [offer.id for offer in MODELS.offers({1})]
    assert names == ["default", "big", "new", "acme/Big", "adapter"]


TWINS = [copy(1, "big"), copy(2, "big")]


def test_a_conversation_leaves_its_copy_only_when_that_is_much_busier():
    balancer = Balancer()
    home = balancer.choose(TWINS, 7, now=0)
    balancer.running[home.deployment] = MAX_EXTRA_REQUESTS - 1
    assert balancer.choose(TWINS, 7, now=0) is home
    assert balancer.choose(TWINS, 8, now=0) is not home
    balancer.running[home.deployment] += 1
    assert balancer.choose(TWINS, 7, now=0) is not home


def test_a_copy_that_failed_is_avoided_for_a_while_unless_it_is_the_last():
    balancer = Balancer()
    balancer.note_failure(TWINS[0], now=0)
    assert [balancer.choose(TWINS, None, now=1) for _ in range(3)] == [TWINS[1]] * 3
    assert balancer.choose(TWINS[:1], None, now=1) is TWINS[0]
    assert balancer.choose(TWINS, None, now=SUSPECT_SECONDS) is TWINS[0]


@pytest.mark.parametrize(
    ("status", "answer", "dialect", "expected"),
    [
        (400, '{"error": {"message": "Too long"}}', "openai", None),
        (400, '{"error": {"message": "Too long"}}', "anthropic", (400, "Too long")),
        (400, '{"type": "error", "error": {"message": "Too long"}}', "anthropic", None),
        (400, '{"object": "error", "message": "Too long"}', "openai", (400, "Too long")),
        (404, '{"detail": "Not Found"}', "openai", (404, "does not serve /v1/x")),
        (404, '{"error": {"message": "File Not Found"}}', "openai", (404, "does not serve /v1/x")),
        (503, '{"error": {"message": "Loading model"}}', "openai", (503, "now: Loading model")),
        (500, "Internal\nError", "openai", (500, "Internal Error")),
        (307, "", "openai", (502, "big answered 307")),
    ],
)
def test_an_engines_error_is_reworded_only_if_it_must_be(status, answer, dialect, expected):
    refusal = errors.from_engine(status, answer.encode(), dialect, "big", "/v1/x")
    if expected is None:
        assert refusal is None
    else:
        assert refusal.status == expected[0] and expected[1] in refusal.message
