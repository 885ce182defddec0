"""Notices when two people edit the same thing, so that one save does not undo the other."""

import hashlib
import json
from collections.abc import Mapping

from cluster.models.nodes import Cluster
from cluster.models.team import Entry
from cluster.results import Problem


class Conflict(Problem):
    """Refuses a save that was based on an older version.

    `current` is what is stored now. Saving again with its `version` replaces that on purpose.
    """

    http_status = 409

    def __init__(
        self,
        summary: str,
        current: Mapping[str, object],
        version: str,
        check: str = "edit.conflict",
        diff: str = "",
    ) -> None:
        fix = "Your change is not saved yet. Copy what you want to keep, then save again."
        super().__init__(check, summary, fix)
        self.current = dict(current)
        self.version, self.diff = version, diff


def version(values: Mapping[str, object]) -> str:
    """Return a hash of a form's values. Pass no secret, and nothing that the form cannot change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def require_unchanged(
    based_on: str | None,
    current: Mapping[str, object],
    action: str,
    target: object,
    cluster: Cluster | None = None,
) -> None:
    """Raise `Conflict` if the values have changed since version `based_on`.

    Call it in the transaction that saves, with the row locked. `action` and `target` are those of
    the edit's entry in the audit log.
    """
    if not based_on or based_on == version(current):
        return
    last = Entry.objects.filter(action=action, target=str(target)[:255], cluster=cluster).first()
    who = last.who if last and last.who else "Somebody"
    thing = f"the note on {target}" if action == "note.edit" else target
    raise Conflict(f"{who} changed {thing} after you opened it.", current, version(current))
