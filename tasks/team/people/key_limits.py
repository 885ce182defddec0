"""Sets a token's limits at the gateway, and keeps its owner from escaping them with a new one.

The gateway counts by token id. So a limited token is not deleted when it is revoked: it expires,
and its owner's next one takes over its row, with the limits and the day's count.
"""

from django.contrib.auth.models import User
from django.db import transaction

from cluster import access, audit
from cluster.models.team import Token
from cluster.results import Problem

MAX_REQUESTS = 10_000
MAX_DAILY_TOKENS = 10**12


@transaction.atomic
def set_limits(
    user: access.Person, token: Token, max_requests: int | None, daily_tokens: int | None
) -> None:
    """Set both limits. None lifts one."""
    access.require(user, "admin")
    _check(max_requests, MAX_REQUESTS, "requests at once")
    _check(daily_tokens, MAX_DAILY_TOKENS, "tokens a day")
    if not token.reaches_gateway:
        summary = f"“{token}” is a viewer's token, which reaches no model."
        raise Problem("token.limit", summary, "Choose a personal key.")
    before = limits_of(token)
    token.max_requests, token.daily_tokens = max_requests, daily_tokens
    token.save(update_fields=["max_requests", "daily_tokens"])
    audit.record_change(user, "token.limit", token, None, before, limits_of(token))


def limits_of(token: Token) -> dict[str, int | None]:
    return {"max_requests": token.max_requests, "daily_tokens": token.daily_tokens}


def predecessor_of(new: Token) -> Token | None:
    """Return the limited token whose place a new one must take, if its owner has any.

    Raise if all of those still work, since each further key would add to what they may use.
    """
    limited = [token for token in new.user.tokens.all() if token.binds_owner]
    if not limited or not _would_escape(new):
        return None
    for token in limited:
        if token.expired:
            return token
    summary = f"A panel admin has limited your key “{limited[0]}”, so you cannot make another."
    fix = (
        "Revoke it on the Account page, and your next key takes over its limit."
        " Or ask a panel admin to lift the limit."
    )
    raise Problem("token.limited", summary, fix)


def _would_escape(new: Token) -> bool:
    """Say whether it would get past a limit. Operators can read a model's own key in any case."""
    return new.inference or (new.reaches_gateway and _is_only_a_user_somewhere(new.user))


def _is_only_a_user_somewhere(person: User) -> bool:
    return person.memberships.filter(role="user").exists()


def _check(limit: int | None, most: int, what: str) -> None:
    if limit is not None and not 1 <= limit <= most:
        summary = f"A limit on {what} is a whole number from 1 to {most:,}."
        raise Problem("token.limit", summary, "Choose one in that range, or set no limit.")
