"""What the official clients must be able to do through the gateway, on the demo and on the rig."""

import json
import sys

import anthropic
import openai
import pytest

QUESTION = [{"role": "user", "content": "What is the weather in Paris?"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Gives the weather in a city."}
LONGEST = 100  # tokens


def openai_client(url, key):
    client = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=client)


def anthropic_client(url, key):
    client = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, http_client=client)


def openai_streams(client, model):
    ask = {"model": model, "messages": QUESTION, "max_tokens": 12, "temperature": 0}
    whole = client.chat.completions.create(**ask)
    chunks = list(client.chat.completions.create(**ask, stream=True))
    assert len(chunks) > 2 and all(chunk.choices and not chunk.usage for chunk in chunks)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == whole.choices[0].message.content != ""
    options = {"include_usage": True}
    *_, last = client.chat.completions.create(**ask, stream=True, stream_options=options)
    assert last.usage.total_tokens == whole.usage.total_tokens
    return 3 * whole.usage.prompt_tokens, 3 * whole.usage.completion_tokens


def openai_streams_responses(client, model):
    ask = {"model": model, "input": "Say hello.", "max_output_tokens": 30, "temperature": 0}
    events = list(client.responses.create(**ask, stream=True))
    final = events[-1].response
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert text == final.output_text != ""
    return final.usage.input_tokens, final.usage.output_tokens


def openai_calls_a_tool(client, model):
    tools = [{"type": "function", "function": WEATHER | {"parameters": CITY}}]
    ask = {"model": model, "tools": tools, "max_tokens": LONGEST, "temperature": 0}
    with client.chat.completions.stream(**ask, messages=QUESTION, tool_choice="required") as stream:
        call = stream.get_final_completion().choices[0].message.tool_calls[0]
    assert call.function.name == "weather" and "city" in json.loads(call.function.arguments)
    function = {"name": "weather", "arguments": call.function.arguments}
    called = {"id": call.id, "type": "function", "function": function}
    later = [
        *QUESTION,
        {"role": "assistant", "content": "", "tool_calls": [called]},
        {"role": "tool", "tool_call_id": call.id, "content": "Sunny"},
    ]
    answer = client.chat.completions.create(**ask, messages=later, tool_choice="none")
    assert answer.choices[0].message.content


def anthropic_streams(client, model):
    with client.messages.stream(model=model, messages=QUESTION, max_tokens=12) as stream:
        pieces = list(stream.text_stream)
        final = stream.get_final_message()
    assert len(pieces) > 1 and "".join(pieces) == final.content[0].text
    prompt = final.usage.input_tokens + (final.usage.cache_read_input_tokens or 0)
    assert client.messages.count_tokens(model=model, messages=QUESTION).input_tokens == prompt
    return prompt, final.usage.output_tokens


def anthropic_calls_a_tool(client, model):
    ask = {"model": model, "messages": QUESTION, "max_tokens": LONGEST}
    tools = [WEATHER | {"input_schema": CITY}]
    greedy = {"temperature": 0}
    with client.messages.stream(
        **ask, tools=tools, tool_choice={"type": "any"}, extra_body=greedy
    ) as stream:
        blocks = stream.get_final_message().content
    call = next(block for block in blocks if block.type == "tool_use")
    assert call.name == "weather" and "city" in call.input


def both_get_their_errors(url, key, model):
    ask = {"messages": QUESTION, "max_tokens": 5}
    too_long = {"messages": [{"role": "user", "content": "word " * 140_000}], "max_tokens": 5}
    chat = openai_client(url, key).chat.completions
    with pytest.raises(openai.NotFoundError) as raised:
        chat.create(model="gpt-5", **ask)
    assert raised.value.code == "model_not_found" and model in raised.value.body["message"]
    with pytest.raises(openai.BadRequestError) as raised:
        chat.create(model=model, **too_long)
    assert "context" in raised.value.body["message"]
    with pytest.raises(openai.AuthenticationError) as raised:
        openai_client(url, "wrong").models.list()
    assert raised.value.code == "invalid_api_key"

    messages = anthropic_client(url, key).messages
    with pytest.raises(anthropic.NotFoundError) as raised:
        messages.create(model="claude", **ask)
    assert raised.value.body["type"] == "error" and model in raised.value.body["error"]["message"]
    with pytest.raises(anthropic.BadRequestError) as raised:
        messages.create(model=model, **too_long)
    assert raised.value.body["type"] == "error"
    assert "context" in raised.value.body["error"]["message"]
    with pytest.raises(anthropic.AuthenticationError) as raised:
        anthropic_client(url, "wrong").models.list()
    assert raised.value.body["error"]["type"] == "authentication_error"


def hang_up_on_a_long_answer(client, model):
    endless = {"max_tokens": 900, "extra_body": {"ignore_eos": True}}
    with client.chat.completions.create(
        model=model, messages=QUESTION, stream=True, **endless
    ) as stream:
        next(stream), next(stream)


def main(url, model, task):
    """Does a task from another network namespace, with the key from stdin. Prints its result."""
    key = sys.stdin.read()
    for_openai, for_anthropic = openai_client(url, key), anthropic_client(url, key)
    if task == "stream":
        counts = [
            openai_streams(for_openai, model),
            openai_streams_responses(for_openai, model),
            anthropic_streams(for_anthropic, model),
        ]
        print(json.dumps([sum(column) for column in zip(*counts, strict=True)]))
    elif task == "tools":
        openai_calls_a_tool(for_openai, model)
        anthropic_calls_a_tool(for_anthropic, model)
        both_get_their_errors(url, key, model)
    elif task == "hang up":
        hang_up_on_a_long_answer(for_openai, model)
    else:
        with pytest.raises(openai.InternalServerError) as raised:
            for_openai.chat.completions.create(model=model, messages=QUESTION)
        print(raised.value.status_code, raised.value.body["message"])


if __name__ == "__main__":
    main(*sys.argv[1:])
