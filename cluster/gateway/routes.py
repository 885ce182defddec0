"""The routes that the gateway passes on. An engine's other routes could change or stop it."""

import re
from typing import NamedTuple

from cluster.gateway.errors import Refusal

MODELS = "/v1/models"
RESPONSES = "/v1/responses"
# Their streams report usage only when they are asked to, and their events have no names.
COMPLETIONS = ("/v1/chat/completions", "/v1/completions")
_BY_MODEL = (
    *COMPLETIONS,
    RESPONSES,
    "/v1/responses/input_tokens",
    "/v1/messages",
    "/v1/messages/count_tokens",
    "/v1/embeddings",
    "/v1/rerank",
    "/v1/reranking",
    "/v1/score",
    "/v1/audio/transcriptions",
    "/v1/audio/translations",
    "/v1/audio/speech",
)
_BY_ID = re.compile(r"/v1/responses/([\w-]{1,200})(/cancel)?", re.ASCII)


class Route(NamedTuple):
    path: str
    response_id: str = ""  # of the stored response that it reads or cancels


def is_gateway(path: str) -> bool:
    return path == "/v1" or path.startswith("/v1/")


def is_listing(path: str) -> bool:
    return path == MODELS or path.startswith(f"{MODELS}/")


def route_of(method: str, path: str) -> Route:
    """Return the route, or raise if the gateway has no such route or method."""
    if is_listing(path):
        route, wanted = Route(path), "GET"
    elif path in _BY_MODEL:
        route, wanted = Route(path), "POST"
    else:
        stored = _BY_ID.fullmatch(path)
        if not stored:
            raise _no_route(path)
        route, wanted = Route(path, stored[1]), "POST" if stored[2] else "GET"
    if method != wanted:
        raise Refusal(405, "wrong_method", f"{path[:200]} takes {wanted}, not {method[:20]}.")
    return route


def _no_route(path: str) -> Refusal:
    advice = f"It has {', '.join((MODELS, *_BY_MODEL))}."
    if path.startswith("/v1/v1/"):
        advice = "This client adds /v1 itself, so take /v1 off its base URL."
    return Refusal(404, "unknown_route", f"The gateway has no route {path[:200]}. {advice}")
