"""Notices that two people edited the same thing, so that the later save does not silently undo the earlier."""

import hashlib
import json
from collections.abc import Mapping

from cluster.models.nodes import Cluster
from cluster.models.team import Entry
from cluster.results import Problem


class Conflict(Problem):
    """`current` is what is stored now. Saving again with its `version` replaces that on purpose."""

    http_status = 409

    def __init__(
        self,
        summary: str,
        current: Mapping[str, object],
        version: str,
        check: str = "edit.conflict",
        diff: str = "",
    ) -> None:
        super().__init__(
            check,
            summary,
            "Yours is not saved yet. Take over what you want of theirs, and save again.",
        )
        self.current, self.version, self.diff = dict(current), version, diff


def version(values: Mapping[str, object]) -> str:
    """Of what a form can change, and nothing secret. Changes to anything else make no conflict."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def require_unchanged(
    based_on: str | None,
    current: Mapping[str, object],
    action: str,
    target: object,
    cluster: Cluster | None = None,
) -> None:
    """Call it in the transaction that saves, with the row locked. `action` and `target` are the edit's, as audited."""
    if not based_on or based_on == version(current):
        return
    last = Entry.objects.filter(action=action, target=str(target)[:255], cluster=cluster).first()
    who = last.who if last and last.who else "Somebody"
    thing = f"the note on {target}" if action == "note.edit" else target
    raise Conflict(f"{who} changed {thing} after you opened it.", current, version(current))
