"""Saves, approves, restores and deletes recipes, and forgets ended deployments."""

import re
from collections.abc import Mapping
from contextlib import suppress

from django.contrib.auth.models import User
from django.db import transaction

from cluster import access, audit, pubsub
from cluster.models.jobs import ACTIVE, Job
from cluster.models.recipes import Recipe, RecipeVersion
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.panel_faults import PanelFault
from cluster.recipes import files
from cluster.recipes.export import export
from cluster.recipes.files import File, Files
from cluster.recipes.gather import editable
from cluster.recipes.recipe import read_recipe
from cluster.recipes.typed_secrets import without_secrets
from cluster.results import Problem
from cluster.serving.engines import engine_of
from cluster.serving.service.review import service_of
from cluster.text import listed, tidy
from tasks.jobs import claims
from tasks.recipes import blobs, recipe_audit, secrets

MAX_VERSIONS = 100
_NAME = re.compile(r"\w[\w .+()@=,-]{0,127}")


def save_recipe(
    user: access.Person,
    name: str,
    text: str,
    kept: Files | None = None,
    *,
    based_on: int | None = None,
    origin: Mapping[str, str] | None = None,
    remark: str = "",
    approves: bool = True,
    unread: bool = False,
) -> Recipe:
    """Create or replace a recipe. Without `kept`, its files stay.

    The result's `moved` names the secrets that were taken out of its text.

    Only an admin may change an approved recipe. An admin's save approves, unless `approves` is off
    or it would cover files that somebody else left there. What is `unread` takes over no approval
    from what it replaces.
    """
    access.require(user, "operator")
    assert isinstance(user, User)
    name = tidy(name).strip()
    text = editable(tidy(text))
    if not _NAME.fullmatch(name):
        fix = (
            "Use up to 128 letters, digits, spaces, dots and hyphens,"
            " beginning with a letter or digit."
        )
        raise Problem("recipe.name", f"“{name[:130]}” cannot be a recipe's name.", fix)
    service_of(text)
    files.check(kept or {})
    with transaction.atomic():
        recipe = Recipe.objects.select_for_update().filter(name__iexact=name).first()
        recipe = recipe or Recipe(name=name, version=0)
        # Operators propose drafts; an edit would stop this one on every cluster.
        if recipe.approved:
            access.require(user, "admin")
        if based_on not in (None, recipe.version):
            raise recipe_audit.conflict(recipe, based_on)
        old = recipe_audit.values(recipe)
        text, moved = _without_secrets(user, recipe.name, text)
        manifest = _still_pinned(recipe, text) if kept is None else blobs.store(kept)
        changed = (text, manifest) != (recipe.text, recipe.manifest)
        if access.may(user, "admin"):
            stands = recipe.approved and not (unread and changed)
            recipe.approved = stands or (approves and (kept is not None or not manifest))
        if changed:
            recipe.text, recipe.manifest, recipe.saved_by = text, manifest, user
            recipe.origin = recipe.origin if origin is None else dict(origin)
            save_as_new_version(recipe, remark)
        elif recipe.approved:
            _mark_approved(recipe)
        recipe_audit.note_save(user, recipe, old, remark)
    recipe.moved = moved
    pubsub.publish()
    return recipe


def _without_secrets(user: User, name: str, text: str) -> tuple[str, tuple[str, ...]]:
    moved = []

    def keep(key: str, value: str) -> str:
        moved.append(secrets.adopt(user, f"{name[:50]}_{key[-40:]}", value))
        return moved[-1]

    try:
        text = without_secrets(text, keep)
        if moved:
            service_of(text)
    except PanelFault:
        raise
    except Problem as problem:
        summary = f"With ${{NAME}} in place of its secrets, the recipe no longer works. {problem}"
        raise Problem("recipe.secret", summary, "Keep tokens and keys in `env` only.") from None
    return text, tuple(moved)


def _still_pinned(recipe: Recipe, text: str) -> dict[str, object]:
    """Return the manifest, without authors' files for which the text now names another commit."""
    known = []
    with suppress(Problem):
        known = [(old.path, old.repository, old.commit) for old in read_recipe(recipe.text).files]
    stale = tuple(
        f"{new.path}/"
        for new in read_recipe(text).files
        if new.repository and (new.path, new.repository, new.commit) not in known
    )
    return {
        path: entry for path, entry in recipe.manifest.items() if not f"{path}/".startswith(stale)
    }


def save_as_new_version(recipe: Recipe, remark: str) -> None:
    recipe.version += 1
    recipe.save()
    same = ("text", "manifest", "origin", "approved", "saved_by", "saved_at")
    recipe.versions.create(
        number=recipe.version, remark=remark[:200], **{key: getattr(recipe, key) for key in same}
    )
    if recipe.versions.filter(number__lte=recipe.version - MAX_VERSIONS).delete()[0]:
        blobs.sweep()


def _mark_approved(recipe: Recipe) -> bool:
    unchanged = Recipe.objects.filter(pk=recipe.pk, text=recipe.text, version=recipe.version)
    if not unchanged.update(approved=True):
        return False
    recipe.versions.filter(number=recipe.version).update(approved=True)
    return True


def change_files(
    user: access.Person,
    recipe: Recipe,
    changed: Mapping[str, File | None],
    remark: str = "",
    unread: bool = False,
    based_on: int | None = None,
) -> Recipe:
    """Save the recipe with these files changed. None removes a file."""
    kept = {path: file for path, file in {**recipe.files(), **changed}.items() if file}
    remark = remark or f"Changed {listed(changed)}"
    based_on = based_on or recipe.version
    return save_recipe(
        user,
        recipe.name,
        recipe.text,
        kept,
        based_on=based_on,
        remark=remark,
        approves=False,
        unread=unread,
    )


def export_recipe(recipe: Recipe, style: str) -> str:
    """Return the recipe's text in that style, with its engine named even if it was inferred."""
    parsed = read_recipe(recipe.text)
    runtime = parsed.runtime or engine_of(parsed).name
    return export(parsed.model_copy(update={"runtime": runtime}), style)


def restore_recipe(user: access.Person, version: RecipeVersion) -> Recipe:
    """Save an earlier version as a new one, so that nothing is lost."""
    name = version.recipe.name
    remark = f"Restored {version}"
    return save_recipe(
        user,
        name,
        version.text,
        version.files(),
        origin=version.origin,
        remark=remark,
        approves=version.approved,
        unread=True,
    )


def approve_recipe(user: access.Person, recipe: Recipe, version: int | None = None) -> None:
    """Approve the recipe, unless it has changed since `version` was read."""
    access.require(user, "admin")
    with transaction.atomic():
        if version not in (None, recipe.version) or not _mark_approved(recipe):
            summary = f"{recipe} has changed meanwhile."
            raise Problem("recipe.approval", summary, "Read it again before you approve it.")
        after = {"approved": True, "version": recipe.version}
        audit.record(
            user, "recipe.approve", recipe, before={"approved": recipe.approved}, after=after
        )
    recipe.approved = True


def delete_recipe(user: access.Person, recipe: Recipe) -> None:
    """Delete a recipe.

    A model launched from it keeps running, and can be stopped and relaunched. No request loads it.
    """
    access.require(user, "admin" if recipe.approved else "operator")
    with transaction.atomic():
        audit.record(user, "recipe.delete", recipe, before=recipe_audit.values(recipe))
        launched = Deployment.objects.filter(recipe__iexact=recipe.name)
        launched.update(standby=False, load_on_request=False, idle_minutes=None)
        recipe.delete()
        blobs.sweep()


def forget_deployment(user: access.Person, deployment: Deployment) -> None:
    access.require(user, "operator", deployment.cluster)
    if deployment.state in LIVE:
        raise Problem("deployment.running", f"{deployment} is still running.", "Stop it first.")
    if deployment.cluster.nodes.filter(name__in=[kept.node for kept in deployment.kept]):
        summary = f"A container of {deployment} is kept, with the files that it wrote."
        raise Problem("deployment.kept", summary, "Copy those that you need, and discard it first.")
    away = deployment.cluster.nodes.filter(name__in=deployment.uncleared or ())
    if away:
        summary = f"{deployment} may still run on {listed(away)}, and Patchbay has yet to stop it."
        fix = "Wait until that node answers, or remove it from the cluster."
        raise Problem("deployment.running", summary, fix)
    with transaction.atomic():
        replace = Job.objects.filter(pk=deployment.replaced_by_id or 0, state__in=ACTIVE).first()
        if replace:
            summary = f"{deployment} comes back if “{replace.title}” (job {replace.pk}) fails."
            raise Problem("deployment.running", summary, "Remove it once that has ended.")
        before = {"model": deployment.model, "nodes": deployment.nodes, "state": deployment.state}
        health = DeploymentHealth.objects.filter(deployment=deployment)
        others = claims.of_model(deployment, user if isinstance(user, User) else None)
        if others and (deployment.standby or health.exclude(restart_at=None).exists()):
            raise claims.Claimed(others)  # it would never be restarted
        audit.record(user, "deployment.forget", deployment, deployment.cluster, before=before)
        deployment.delete()
