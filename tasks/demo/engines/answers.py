"""The HTTP answers of a simulated inference server: completions, streams and metrics."""

import json
import time
from urllib.parse import urlsplit

from tasks.agent.host import Lines
from tasks.demo.engines import proxies
from tasks.demo.engines.servers import Server, listening
from tasks.demo.network import wires
from tasks.demo.state.lab import UnitState
from tasks.serving.runtime import key_proxy

TOKENS_A_CHUNK = 4
CHUNK_SECONDS = 0.01
ANSWER = "This model is simulated, and has only this to say."
REFUSED = 0, "[Errno 111] Connection refused"
TOKENS_AN_ANSWER = 20
WORDS_AN_ANSWER = 250_000  # RDMA's counters are in units of four bytes


def answer(unit: UnitState, url: str, body: str | None, headers: dict[str, str]) -> tuple[int, str]:
    """Return the response to a request that this unit makes."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    path = wires.reach(unit, "127.0.0.1" if host == "::1" else host)
    if not path:
        return REFUSED
    servers = listening(path.target)
    port = parts.port or 80
    proxy = proxies.at(path.target, port)
    if not proxy:
        server = servers.get(port)
        if server and (path.target is unit or not server.host.startswith("127.")):
            return _respond(server, parts.path, body, headers)
        return REFUSED
    method = "GET" if body is None else "POST"
    request = key_proxy.Head(f"{method} {parts.path} HTTP/1.1", list(headers.items()))
    try:
        passed, _ = key_proxy.admit(request, proxy.key_sha256)  # the real proxy's rules decide
    except key_proxy.Answer as refusal:
        return refusal.status, refusal.body.decode()
    server = servers.get(proxy.engine_port)
    response = _respond(server, parts.path, body, dict(passed.headers)) if server else REFUSED
    if response == REFUSED:
        return _error(503, "The model is still loading, or has stopped.")
    return response


def _respond(
    server: Server, path: str, body: str | None, headers: dict[str, str]
) -> tuple[int, str]:
    """Answer as vLLM does: the key guards only /v1, and /health stays good after a rank dies."""
    group = server.group()
    if group and not all(rank.started for rank in group):
        return REFUSED
    if path == "/health":
        return 200, '{"status":"ok"}' if server.is_llama else ""
    needs_key = server.key and (server.is_llama or path.startswith("/v1"))
    if needs_key and headers.get("Authorization") != f"Bearer {server.key}":
        return _error(401, "Unauthorized")
    if path == "/metrics":
        return 200, _metrics(server)
    if path == "/v1/models":
        models = [{"id": server.model, "object": "model"}]
        return 200, json.dumps({"object": "list", "data": models})
    if body is None or path not in ("/v1/chat/completions", "/v1/completions", "/invocations"):
        return _error(404, "Not Found")
    if not group:
        return _error(500, "The engine has lost a rank.")
    server.container.log.append(f'INFO "POST {path} HTTP/1.1" 200 OK')
    if len(group) > 1:
        _count_traffic(group)
    message = {"role": "assistant", "content": ANSWER}
    content = {"message": message} if "chat" in path else {"text": ANSWER}
    choices = [{"index": 0, "finish_reason": "stop", **content}]
    usage = {"completion_tokens": len(ANSWER.split())}
    return 200, json.dumps({"model": server.model, "choices": choices, "usage": usage})


def _error(status: int, message: str) -> tuple[int, str]:
    return status, json.dumps({"error": {"code": status, "message": message}})


def _count_traffic(group: list[Server]) -> None:
    """Add one answer's traffic to the RDMA counters of the devices that the ranks use."""
    for rank in group:
        devices = rank.container.env.get("NCCL_IB_HCA", "")
        for interface in rank.unit.kernel.interfaces.values():
            if interface.function and interface.function.rdma in devices:
                interface.counters.update(
                    port_xmit_data=WORDS_AN_ANSWER, port_rcv_data=WORDS_AN_ANSWER
                )


def _metrics(server: Server) -> str:
    tokens = TOKENS_AN_ANSWER * sum('"POST /v1/' in line for line in server.container.log)
    if server.is_llama:
        return (
            f"llamacpp:tokens_predicted_total {tokens}\n"
            "llamacpp:requests_processing 0\n"
            "llamacpp:requests_deferred 0\n"
        )
    return (
        f"vllm:generation_tokens_total {tokens}\n"
        "vllm:num_requests_running 0\n"
        "vllm:num_requests_waiting 0\n"
        "vllm:kv_cache_usage_perc 0\n"
    )


def as_stream(status: int, text: str, body: str | None, pace: float) -> Lines:
    """Yield an answer as a stream, several tokens a chunk as with speculative decoding."""
    request = json.loads(body or "{}")
    if status != 200 or not request.get("stream"):
        yield status, text
        return
    words = json.loads(text)["choices"][0]["message"]["content"].split()
    count = request["max_tokens"] if request.get("ignore_eos") else len(words)
    tokens = [words[index % len(words)] + " " for index in range(count)]
    for chunk in (
        tokens[:1],
        *(tokens[i : i + TOKENS_A_CHUNK] for i in range(1, count, TOKENS_A_CHUNK)),
    ):
        time.sleep(CHUNK_SECONDS * pace)
        yield status, "data: " + json.dumps({"choices": [{"delta": {"content": "".join(chunk)}}]})
    usage = {
        "prompt_tokens": len(request["messages"][-1]["content"].split()),
        "completion_tokens": count,
    }
    yield status, "data: " + json.dumps({"choices": [], "usage": usage})
    yield status, "data: [DONE]"
