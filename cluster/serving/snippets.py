"""Writes example code that calls a served model. It reads the API key from a variable."""

import json
import shlex


def snippets(endpoint: str, model: str, has_key: bool) -> dict[str, str]:
    question = [{"role": "user", "content": "Hello"}]
    body = json.dumps({"model": model, "messages": question})
    curl = shlex.join(
        ["curl", f"{endpoint}/chat/completions", "-H", "Content-Type: application/json", "-d", body]
    )
    key = 'os.environ["API_KEY"]' if has_key else '"none"'
    variable = "$API_KEY" if has_key else "none"
    python = [
        "from openai import OpenAI",
        f"client = OpenAI(base_url={json.dumps(endpoint)}, api_key={key})",
        f"reply = client.chat.completions.create(model={json.dumps(model)},"
        f" messages={json.dumps(question)})",
        "print(reply.choices[0].message.content)",
    ]
    if has_key:
        curl += ' -H "Authorization: Bearer $API_KEY"'
        python.insert(0, "import os")
    shell = f"export OPENAI_BASE_URL={shlex.quote(endpoint)} OPENAI_API_KEY={variable}"
    return {"curl": curl, "Python": "\n".join(python), "Other tools": shell}
