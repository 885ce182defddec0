"""Sends a real request to a model from its own node, to see whether it serves."""

from typing import Literal, NamedTuple

from cluster.serving.health import probes
from tasks.remote.node import Remote

FIRST_ANSWER_SECONDS = 600  # the first request may compile kernels


class Answer(NamedTuple):
    state: Literal["ready", "waiting", "broken"]
    detail: str


def headers_for(api_key: str) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    return headers


def http(
    remote: Remote, url: str, api_key: str, body: str | None = None, seconds: float = 10
) -> tuple[int, str]:
    """Send a request from the node, and return the status (0 for no reply) and the text."""
    headers = headers_for(api_key)
    status, text = remote.call("http", url=url, body=body, headers=headers, timeout=seconds)
    return status, text


def served_name(remote: Remote, url: str, api_key: str) -> str:
    return probes.served_name(http(remote, f"{url}/v1/models", api_key)[1])


def ask(
    remote: Remote,
    url: str,
    api_key: str,
    generates: bool = True,
    seconds: float = FIRST_ANSWER_SECONDS,
) -> Answer:
    status, text = http(remote, f"{url}/v1/models", api_key)
    if status in (401, 403):
        return Answer(
            "broken", f"/v1/models gave {status}: it wants an API key that the recipe does not give"
        )
    if status in (0, 429, 502, 503):
        return Answer("waiting", "it is not serving yet")
    model = probes.served_name(text)
    complaints = []
    # Only the server knows what kind of model it has, so the other kind is tried when one is not
    # offered.
    for probe in probes.GENERATING + probes.POOLING if generates else probes.POOLING:
        status, text = http(remote, url + probe.path, api_key, probe.body(model), seconds)
        if probe.succeeded(status, text):
            return Answer("ready", probe.name)
        if status in (0, 429, 503):  # a full queue is no fault
            return Answer("waiting", f"{probe.name} got no answer")
        complaints.append(f"{probe.path} gave {status}: {' '.join(text.split())[:300]}")
        if generates and not probes.is_not_offered(status):
            return Answer("broken", complaints[-1])
    return Answer("broken", complaints[0])
