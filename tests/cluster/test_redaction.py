import json
import shlex
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.redaction import by_shape, spellings

KEY = "Zq7-planted.key_0123"


@pytest.mark.parametrize(
    "line",
    [
        "INFO non-default args: {'model': 'a/b', 'api_key': ['§'], 'port': 8000}",
        "INFO non-default args: {'api_key': ['§', '§'], 'hf_token': '§'}",
        "server_args=ServerArgs(port=30000, api_key='§', admin_api_key='§', served_model_name='m')",
        '{"api-key": "§", "port": 1}',
        r'{"message": "{\"api_key\": \"§\"}"}',
        "+ vllm serve a/b --api-key § --port 8000",
        "vllm serve --api-key=§ --hf-token '§'",
        "['vllm', '--api-key', '§', '--port', '8000']",
        "VLLM_API_KEY=§ HF_TOKEN=§ exec vllm",
        "api_key: §",
        "GET /v1/models?api_key=§&x=1",
        "headers: {'authorization': 'Bearer §'}",
        "cloning https://me:§@example.org/x",
    ],
)
def test_a_key_that_nobody_announced_is_masked_and_the_rest_stays(line):
    assert by_shape(line.replace("§", KEY)) == line.replace("§", "********")


@pytest.mark.parametrize(
    "line",
    [
        "Namespace(api_key=None, max_num_batched_tokens=8192, tokenizer='a/b', ssl_keyfile=None)",
        "{'api_key': None, 'eos_token': '</s>', 'num_key_value_heads': 8}",
        "usage: serve [--api-key] [--port PORT]",
        "--api-key --port 8000",
        "HF_TOKEN=${HF_TOKEN}",
        "host key SHA256:abc for me@spark1",
        "sudo refused the password: try again",
    ],
)
def test_what_only_sounds_secret_stays(line):
    assert by_shape(line) == line


def test_a_hugging_face_token_shows_by_itself():
    assert by_shape(f"using hf_{'a' * 34}.") == "using ********."


@given(st.text(min_size=1))
def test_every_usual_quoting_of_a_secret_holds_one_of_its_spellings(secret):
    for printed in (json.dumps([secret]), repr([secret]), quote(secret, safe=""), shlex.quote(secret)):
        assert any(spelling in printed for spelling in spellings(secret))
