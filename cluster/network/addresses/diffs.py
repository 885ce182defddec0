"""Describes a node's network change as diffs, with secrets masked."""

import difflib
from typing import Any

from cluster.network.addresses.change import Change
from cluster.nodes.facts.network.netconfig import without_secrets


def describe(change: Change) -> dict[str, Any]:
    files = [_file(path, change.before[path], text) for path, text in change.files.items()]
    renderers = sorted({link["renderer"] for link in change.links.values()})
    return {"renderer": " and ".join(renderers), "files": files, "live": change.live}


def _file(path: str, before: str | None, after: str | None) -> dict[str, str]:
    old, new = (
        [] if text is None else without_secrets(path, text).splitlines() for text in (before, after)
    )
    old_name, new_name = ("/dev/null" if text is None else path for text in (before, after))
    lines = difflib.unified_diff(old, new, old_name, new_name, lineterm="")
    action = "edit"
    if before is None:
        action = "create"
    elif after is None:
        action = "retire"
    return {"path": path, "action": action, "diff": "\n".join(lines)}
