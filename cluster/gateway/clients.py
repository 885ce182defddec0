"""Writes the settings with which common programs call the gateway.

They read the key from a variable, and the panel's own certificate from the home folder.
"""

import json
import re
import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

KEY = "PATCHBAY_API_KEY"
CERTIFICATE = "patchbay.crt"
USUAL_MODEL = "default"
# An engine may serve any name, and OpenCode would read a file for `{file:...}` in one.
PLAIN_NAME = re.compile(r"[A-Za-z0-9/][A-Za-z0-9_.:/@+-]*")
MAX_ANSWER_TOKENS = 32_000  # what Claude Code and OpenCode ask for by themselves

_CERTIFICATE_PATH = f'"$HOME/{CERTIFICATE}"'
_QUESTION = '[{"role": "user", "content": "Hello"}]'


class Target(NamedTuple):
    origin: str  # without /v1
    model: str
    context: int | None  # tokens
    has_own_certificate: bool

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    @property
    def answer_tokens(self) -> int:
        """Return a limit for answers that leaves most of the context to the prompt."""
        return min(MAX_ANSWER_TOKENS, (self.context or 0) // 4)

    def trusting(self, variable: str) -> list[str]:
        """Return the line that gives a program the certificate, if it needs one."""
        return [f"export {variable}={_CERTIFICATE_PATH}"] if self.has_own_certificate else []


class Step(NamedTuple):
    instruction: str  # with code in backticks
    text: str = ""  # to copy
    file: str = ""  # where to save the text. Without one, it is for a shell


class Client(NamedTuple):
    name: str
    steps: list[Step]


def plain_names(names: Iterable[str]) -> list[str]:
    return [name for name in names if PLAIN_NAME.fullmatch(name)]


def chosen(asked: str, names: list[str]) -> str:
    """Return the model for the settings: the one asked for, the usual alias, or the first."""
    return next((name for name in (asked, USUAL_MODEL, *names) if name in names), USUAL_MODEL)


def save_certificate(pem: str) -> str:
    return f"cat > ~/{CERTIFICATE} <<'END'\n{pem.strip()}\nEND"


def settings_for(target: Target) -> list[Client]:
    return [
        Client("curl", _curl(target)),
        Client("OpenAI client for Python", _python(target, _OPENAI, target.url)),
        Client("OpenAI client for Node", _node(target, _OPENAI, target.url)),
        Client("Anthropic client for Python", _python(target, _ANTHROPIC, target.origin)),
        Client("Anthropic client for Node", _node(target, _ANTHROPIC, target.origin)),
        Client("Claude Code", _claude_code(target)),
        Client("Codex", _codex(target)),
        Client("OpenCode", _opencode(target)),
        Client("Open WebUI", _open_webui(target)),
    ]


def _run(*lines: str, instruction: str = "Run:") -> Step:
    return Step(instruction, "\n".join(lines))


def _save(file: str, *lines: str) -> Step:
    return Step(f"Save this as `{file}`:", "\n".join(lines), file)


def _curl(target: Target) -> list[Step]:
    body = f'{{"model": "{target.model}", "messages": {_QUESTION}}}'
    parts = [
        f"curl {shlex.quote(f'{target.url}/chat/completions')}",
        *([f"--cacert {_CERTIFICATE_PATH}"] if target.has_own_certificate else []),
        f'-H "Authorization: Bearer ${KEY}"',
        '-H "Content-Type: application/json"',
        f"-d {shlex.quote(body)}",
    ]
    return [_run(" \\\n  ".join(parts))]


class _Library(NamedTuple):
    name: str  # of its class, and in lower case of its Python package
    node_package: str
    call: str
    fields: dict[str, int]
    answer: str


_OPENAI = _Library("OpenAI", "openai", "chat.completions.create", {}, "choices[0].message.content")
_ANTHROPIC = _Library(
    "Anthropic", "@anthropic-ai/sdk", "messages.create", {"max_tokens": 1024}, "content"
)


def _python(target: Target, library: _Library, url: str) -> list[Step]:
    package = library.name.lower()
    imports, trust, client = ["import os"], [], []
    if target.has_own_certificate:
        imports.append("import ssl")
        trust = [
            f'trust = ssl.create_default_context(cafile=os.path.expanduser("~/{CERTIFICATE}"))'
        ]
        client = [f"    http_client={package}.DefaultHttpxClient(verify=trust),"]
    program = _save(
        "hello.py",
        *imports,
        f"import {package}",
        "",
        *trust,
        f"client = {package}.{library.name}(",
        f"    base_url={json.dumps(url)},",
        f'    api_key=os.environ["{KEY}"],',
        *client,
        ")",
        f"reply = client.{library.call}(",
        f'    model="{target.model}",',
        *(f"    {name}={value}," for name, value in library.fields.items()),
        f"    messages={_QUESTION},",
        ")",
        f"print(reply.{library.answer})",
    )
    return [program, _run("python3 hello.py", instruction=f"After `pip install {package}`, run:")]


def _node(target: Target, library: _Library, url: str) -> list[Step]:
    program = _save(
        "hello.mjs",
        f'import {library.name} from "{library.node_package}";',
        "",
        f"const client = new {library.name}({{",
        f"  baseURL: {json.dumps(url)},",
        f"  apiKey: process.env.{KEY},",
        "});",
        f"const reply = await client.{library.call}({{",
        f'  model: "{target.model}",',
        *(f"  {name}: {value}," for name, value in library.fields.items()),
        f"  messages: {_QUESTION},",
        "});",
        f"console.log(reply.{library.answer});",
    )
    run = _run(
        *target.trusting("NODE_EXTRA_CA_CERTS"),
        "node hello.mjs",
        instruction=f"After `npm install {library.node_package}`, run:",
    )
    return [program, run]


def _claude_code(target: Target) -> list[Step]:
    tiers = (f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("FABLE", "OPUS", "SONNET", "HAIKU"))
    limits = [
        f"export CLAUDE_CODE_MAX_CONTEXT_TOKENS={target.context}",
        f"export CLAUDE_CODE_MAX_OUTPUT_TOKENS={target.answer_tokens}",
    ]
    run = _run(
        "unset ANTHROPIC_API_KEY",
        f"export ANTHROPIC_BASE_URL={shlex.quote(target.origin)}",
        f'export ANTHROPIC_AUTH_TOKEN="${KEY}"',
        *(f"export {name}={target.model}" for name in ("ANTHROPIC_MODEL", *tiers)),
        *(limits if target.context else []),
        "export CLAUDE_CODE_ATTRIBUTION_HEADER=0",  # it would spoil the engine's prefix cache
        "export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
        *target.trusting("NODE_EXTRA_CA_CERTS"),
        "claude",
    )
    return [run]


def _codex(target: Target) -> list[Step]:
    profile = _save(
        "~/.codex/patchbay.config.toml",
        f'model = "{target.model}"',
        'model_provider = "patchbay"',
        *([f"model_context_window = {target.context}"] if target.context else []),
        'web_search = "disabled"',  # only OpenAI's servers have that tool
        "",
        "[model_providers.patchbay]",
        'name = "Patchbay"',
        f"base_url = {json.dumps(target.url)}",
        f'env_key = "{KEY}"',
        'wire_api = "responses"',
    )
    return [profile, _run(*target.trusting("CODEX_CA_CERTIFICATE"), "codex --profile patchbay")]


def _opencode(target: Target) -> list[Step]:
    model: dict[str, Any] = {"name": target.model}
    if target.context:
        model["limit"] = {"context": target.context, "output": target.answer_tokens}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "Patchbay",
        "options": {"baseURL": target.url, "apiKey": f"{{env:{KEY}}}"},
        "models": {target.model: model},
    }
    settings = {"model": f"patchbay/{target.model}", "provider": {"patchbay": provider}}
    run = _run(
        'export OPENCODE_CONFIG="$HOME/.config/opencode/patchbay.json"',
        *target.trusting("NODE_EXTRA_CA_CERTS"),
        "opencode",
    )
    return [_save("~/.config/opencode/patchbay.json", json.dumps(settings, indent=2)), run]


def _open_webui(target: Target) -> list[Step]:
    run = _run(
        f"export OPENAI_API_BASE_URL={shlex.quote(target.url)}",
        f'export OPENAI_API_KEY="${KEY}"',
        *target.trusting("AIOHTTP_CLIENT_SESSION_SSL"),
        "open-webui serve",
        instruction="For its first start, run:",
    )
    notes = [
        "If it has run before, it keeps the connections that it has stored. Add"
        f" `{target.url}` and your key under Admin Settings → Connections.",
        "In Docker, pass each variable with `-e`, and use an address that the container can reach.",
    ]
    if target.has_own_certificate:
        notes[1] += " Mount the certificate, and give its path inside the container."
        notes.append(
            "It then trusts only that file. If it also calls public services, add your system's"
            " certificates to a copy of the file."
        )
    return [run, *map(Step, notes)]
