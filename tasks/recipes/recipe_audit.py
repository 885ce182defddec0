"""Describes an edit of a recipe, for the audit log and for somebody who was editing it too."""

from difflib import unified_diff
from typing import Any

from cluster import access, audit
from cluster.models.recipes import Recipe
from tasks import edits


def values(recipe: Recipe) -> dict[str, Any]:
    files = {
        f"file {path}": edits.version({"entry": entry})[:8]
        for path, entry in recipe.manifest.items()
    }
    return {"version": recipe.version, "approved": recipe.approved, "text": recipe.text} | files


def note_save(user: access.Person, recipe: Recipe, old: dict[str, Any], remark: str) -> None:
    """Audit a save. Only the changed lines are recorded: the recipe's history has the rest."""
    before, after = audit.difference(old, values(recipe))
    if not (before or after):
        return
    after |= {"remark": remark} if remark else {}
    if not old["version"]:
        audit.record(user, "recipe.add", recipe, after=after | {"approved": recipe.approved})
        return
    if "text" in after:
        lines = _diff(old["text"], recipe.text, around=0)[2:]
        for side, sign in ((before, "-"), (after, "+")):
            side["text"] = "\n".join(line[1:] for line in lines if line[0] == sign)
    audit.record(user, "recipe.edit", recipe, before=before, after=after)


def conflict(recipe: Recipe, based_on: int | None) -> edits.Conflict:
    opened = recipe.versions.filter(number=based_on or 0).first() if recipe.pk else None
    diff = "\n".join(_diff(opened.text, recipe.text, around=2)) if opened else ""
    by = f", by {recipe.saved_by}" if recipe.saved_by else ""
    summary = f"{recipe} was {'edited' if recipe.pk else 'deleted'} after you opened it{by}."
    current = {"files": ", ".join(recipe.manifest), "text": recipe.text}
    return edits.Conflict(summary, current, str(recipe.version), "recipe.changed", diff)


def _diff(old: str, new: str, around: int) -> list[str]:
    return list(
        unified_diff(old.splitlines(), new.splitlines(), "opened", "stored", n=around, lineterm="")
    )
