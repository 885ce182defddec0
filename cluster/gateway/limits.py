"""The gateway's limits of size and number, and the errors for going over them."""

from datetime import datetime, timedelta

from cluster.gateway.errors import Refusal, unavailable

MAX_BODY_BYTES = 100 * 2**20
MAX_WAITING_BYTES = 500 * 2**20  # of all the requests whose answers have yet to begin
MAX_ANSWER_BYTES = 500 * 2**20  # of one that is not streamed, or of one event
MAX_REQUESTS = 1024  # at once
STALLED_SECONDS = 60  # without a further piece of a request's body


def too_large() -> Refusal:
    message = (
        f"A request may hold at most {MAX_BODY_BYTES // 2**20} MB. Send fewer or smaller files."
    )
    return Refusal(413, "request_too_large", message)


def stalled() -> Refusal:
    message = f"The request's body stopped arriving for {STALLED_SECONDS} s. Send it again."
    return Refusal(408, "request_stalled", message)


def answer_too_large(model: str) -> Refusal:
    message = f"The answer of {model} is over {MAX_ANSWER_BYTES // 2**20} MB."
    return Refusal(502, "answer_too_large", message)


def too_much_waiting() -> Refusal:
    message = f"Requests of {MAX_WAITING_BYTES // 2**20} MB are waiting for answers already."
    return unavailable("gateway_full", message)


def too_many() -> Refusal:
    return unavailable(
        "gateway_full", f"The gateway has {MAX_REQUESTS:,} requests running already."
    )


def over_requests(key: str, limit: int) -> Refusal:
    message = (
        f"The key “{key}” is at its limit of requests at once, which is {limit:,}."
        " Wait for one to end, or ask an admin to raise the limit."
    )
    return Refusal(429, "key_request_limit", message, retry_after=1)


def over_tokens(key: str, limit: int, spent: int, now: datetime) -> Refusal:
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
    message = (
        f"The key “{key}” has used {spent:,} tokens today, and its limit is {limit:,} a day."
        " Wait until midnight UTC, or ask an admin to raise the limit."
    )
    return Refusal(429, "key_token_limit", message, int((midnight - now).total_seconds()) + 1)
