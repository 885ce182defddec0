"""Writes the audit log."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction

from cluster import pubsub
from cluster.models.nodes import Cluster
from cluster.models.team import Entry, Token

MAX_TEXT = 20_000  # characters in one value
# Whoever is on the panel's machine, and the account behind the token there.
COMMAND_LINE = "command line"


def record(
    user: User | AnonymousUser | str | None,
    action: str,
    target: object = "",
    cluster: Cluster | None = None,
    *,
    before: Any = None,
    after: Any = None,
    token: Token | None = None,
) -> None:
    """Add an entry to the audit log. Once it is stored, open pages are told to refresh.

    `action` reads like `node.edit`. `before` and `after` are JSON, and must never hold a secret.
    The token is the one with which `user` is calling, unless another is given.
    """
    token = token or Token.in_use_by(user)
    if user and not isinstance(user, str):
        user = user.get_username()
    fields = {
        "who": user or "",
        "token": f"{token} (token {token.pk})" if token else "",
        "action": action,
        "target": storable(str(target))[:255],
        "cluster_name": cluster.name if cluster else "",
        "before": _plain(json.loads(json.dumps(before, cls=DjangoJSONEncoder))),
        "after": _plain(json.loads(json.dumps(after, cls=DjangoJSONEncoder))),
    }
    words = "\n".join(_leaves(list(fields.values()))).casefold()
    Entry.objects.create(cluster=cluster, words=words, **fields)
    transaction.on_commit(pubsub.publish)


def record_change(
    user: User | AnonymousUser | None,
    action: str,
    target: object,
    cluster: Cluster | None,
    old: Mapping[str, Any],
    new: Mapping[str, Any],
) -> None:
    """Record the fields that differ. If none does, record nothing."""
    before, after = difference(old, new)
    if before or after:
        record(user, action, target, cluster, before=before or None, after=after or None)


def difference(
    old: Mapping[str, Any], new: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    before = {key: value for key, value in old.items() if key not in new or new[key] != value}
    after = {key: value for key, value in new.items() if key not in old or old[key] != value}
    return before, after


def storable(text: str) -> str:
    """Replace what a database would refuse: NUL in PostgreSQL, and half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, str):
        return storable(value[:MAX_TEXT]) + ("…" if len(value) > MAX_TEXT else "")
    return value


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        for each in value:
            yield from _leaves(each)
    elif value is not None:
        yield str(value)
