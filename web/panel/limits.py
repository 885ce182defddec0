"""Lists the panel's limits, from the code that enforces them.

docs/security.md has the same table, and a test compares the two.
"""

from dataclasses import dataclass

from django.conf import settings

from cluster import document
from cluster.gateway import limits as gateway
from cluster.nodes import host_lists
from cluster.nodes.facts.network import yaml_size
from cluster.planner import formats
from cluster.recipes import files
from cluster.validation import explain
from tasks.agent import host
from tasks.jobs import dispatch
from tasks.jobs.log import recorder
from tasks.recipes import secrets
from web.core.api import guard
from web.panel.gate import rate, request_filter


@dataclass(frozen=True)
class Limit:
    what: str
    limit: str
    beyond: str


def _size(size: int) -> str:
    return f"{size // 2**20} MB" if size >= 2**20 else f"{size // 1024} KB"


def _rate(callers: int) -> str:
    each = settings.RATE_LIMIT * callers
    return f"{each:,} a second, in bursts of {each * rate.BURST_SECONDS:,}" if each else "none"


def table() -> list[Limit]:
    unread = "413, before it is read"
    refused = "refused, naming the limit"
    later = "429, with Retry-After"
    full = "503, with Retry-After"
    return [
        Limit("Requests with one token or session", _rate(1), later),
        Limit("Requests from one address", _rate(rate.CALLERS_AN_ADDRESS), later),
        Limit("An upload", _size(request_filter.MAX_UPLOAD_BYTES), unread),
        Limit(
            "Any other request, except at the gateway", _size(request_filter.MAX_BODY_BYTES), unread
        ),
        Limit(
            "JSON for the API",
            f"{_size(guard.MAX_BODY_BYTES)}, {guard.MAX_DEPTH} levels deep",
            refused,
        ),
        Limit(
            "A paste to explain",
            f"{explain.MAX_CHARACTERS:,} characters, {explain.MAX_LINES:,} lines",
            refused,
        ),
        Limit(
            "A recipe", f"{_size(document.MAX_BYTES)}, {document.MAX_DEPTH} levels deep", refused
        ),
        Limit(
            "A recipe with its YAML aliases written out",
            f"{document.MAX_VALUES:,} values, {_size(document.MAX_EXPANDED)}",
            "refused before any is expanded",
        ),
        Limit(
            "A recipe's files",
            f"{files.MAX_FILES} files, {_size(files.MAX_FILE_BYTES)} each,"
            f" {_size(files.MAX_TOTAL_BYTES)} in all",
            refused,
        ),
        Limit(
            "A cluster file",
            f"{_size(formats.MAX_BYTES)}, {document.MAX_DEPTH} levels deep",
            refused,
        ),
        Limit(
            "A node's netplan file",
            f"{_size(yaml_size.MAX_SIZE)} with its aliases written out, {yaml_size.MAX_DEPTH}"
            " levels deep",
            "it counts as unreadable",
        ),
        Limit("A stored secret", f"{secrets.MAX_LENGTH:,} characters", refused),
        Limit("Nodes in a cluster", str(host_lists.MAX_NODES), refused),
        Limit("Active jobs in a cluster", str(dispatch.MAX_ACTIVE_JOBS), "refused as busy"),
        Limit(
            "A job's log",
            f"{recorder.MAX_LINES:,} lines, {recorder.MAX_CHARACTERS:,} characters",
            "the log says so and ends; the job goes on",
        ),
        Limit("A line of a node's output", _size(host.MAX_LINE), "it is split"),
        Limit("A request at the gateway", _size(gateway.MAX_BODY_BYTES), unread),
        Limit("A pause within its body", f"{gateway.STALLED_SECONDS} s", "408"),
        Limit("The gateway's waiting requests in all", _size(gateway.MAX_WAITING_BYTES), full),
        Limit("The gateway's requests at once", f"{gateway.MAX_REQUESTS:,}", full),
        Limit(
            "A model's whole answer, or one event of a stream",
            _size(gateway.MAX_ANSWER_BYTES),
            "502, or an error that ends the stream",
        ),
    ]
