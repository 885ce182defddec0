"""The official clients, through the gateway and SSH, against the demo's own model."""

import pytest

from tests.gateway import clients
from tests.support.harness import HTTP, Panel, wait_for

MODEL = "demo-pair-chat"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("gateway") / "home", demo=True) as panel:
        wait_for(lambda: panel.api("GET", "deployments?state=ready").json()["deployments"])
        assert panel.cli("alias", "default", MODEL)[0] == 0
        yield panel
        assert "Traceback" not in panel.output


@pytest.fixture
def key(demo, request):
    return demo.cli("token", "create", request.node.name[:60], "--inference")[1]["secret"]


def test_openai_streams_and_calls_tools(demo, key):
    client = clients.openai_client(demo.url, key)
    clients.openai_streams(client, "default")
    clients.openai_streams_responses(client, MODEL)
    clients.openai_calls_a_tool(client, MODEL)


def test_anthropic_streams_and_calls_tools(demo, key):
    client = clients.anthropic_client(demo.url, key)
    clients.anthropic_streams(client, "default")
    clients.anthropic_calls_a_tool(client, MODEL)


def test_both_get_errors_that_they_can_read(demo, key):
    clients.both_get_their_errors(demo.url, key, MODEL)


def test_both_list_every_name_and_each_answers(demo, key):
    client = clients.openai_client(demo.url, key)
    names = [model.id for model in client.models.list()]
    assert names[:2] == ["default", MODEL] and len(names) == 3
    assert [model.id for model in clients.anthropic_client(demo.url, key).models.list()] == names
    for name in names:
        assert client.models.retrieve(name).root == MODEL
        assert client.chat.completions.create(model=name, messages=clients.QUESTION).choices


def test_embeddings_reranking_and_audio_are_passed_on(demo, key):
    client = clients.openai_client(demo.url, key)
    assert len(client.embeddings.create(model="default", input=["a", "b"]).data) == 2
    sound = ("a.wav", bytes(range(256)) * 4000)
    assert client.audio.transcriptions.create(model="default", file=sound).text
    body = {"model": "default", "query": "Paris", "documents": ["Rome", "Paris"]}
    answer = HTTP.post(f"{demo.url}/v1/rerank", json=body, headers={"x-api-key": key})
    assert answer.json()["results"][0]["index"] == 1
