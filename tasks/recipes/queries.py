"""Reads stored recipes for pages and the API: their reviews, changes and missing files."""

from contextlib import suppress

from django.db.models import Q, QuerySet

from cluster import access
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe, RecipeVersion
from cluster.recipes import files
from cluster.recipes.files import File
from cluster.results import Problem
from cluster.serving.service.approval import as_root, shown_files
from cluster.serving.service.review import Change, changes, review, service_of
from tasks.jobs.output import Json
from tasks.recipes import secrets


def stored_names() -> dict[str, str]:
    """Return each recipe's name, by that name in lower case."""
    return {name.lower(): name for name in Recipe.objects.values_list("name", flat=True)}


def named(name: str) -> Recipe | None:
    return Recipe.objects.filter(name__iexact=name.strip()).first()


def search(words: str = "") -> QuerySet[Recipe]:
    """Return the stored recipes that have each of the words in their name or text."""
    matches = (Q(name__icontains=word) | Q(text__icontains=word) for word in words.split())
    return Recipe.objects.filter(*matches).select_related("saved_by")


def summaries() -> QuerySet[Recipe]:
    """Return all recipes, without their text."""
    return search().defer("text")


def version_summaries(recipe: Recipe) -> QuerySet[RecipeVersion]:
    """Return the recipe's versions, without their text and files."""
    return versions_of(recipe).defer("text", "manifest")


def versions_of(recipe: Recipe) -> QuerySet[RecipeVersion]:
    return recipe.versions.select_related("saved_by")


def version_numbered(recipe: Recipe, number: int | None) -> RecipeVersion | None:
    return recipe.versions.filter(number=number or 0).first()


def launch_targets(user: access.Person) -> QuerySet[Cluster]:
    """Return the clusters with nodes on which the user may launch."""
    return access.clusters_of(user, "operator").exclude(nodes=None)


def require_free_name(name: str) -> None:
    if named(name):
        summary = f"There is already a recipe named {name}."
        raise Problem("recipe.name", summary, "Choose another name, or edit that one.")


def review_of(recipe: Recipe, text: str, secret_names: list[str] | None = None) -> Json:
    """Review a text for this recipe. It looks at which files there are, and not into them."""
    empty_files = dict.fromkeys(recipe.manifest, File(b""))
    return review(text, empty_files, secrets.names() if secret_names is None else secret_names)


def changes_in(version: RecipeVersion) -> list[Change]:
    """Return how a version differs from the one before."""
    before = version.recipe.versions.filter(number__lt=version.number).first() or RecipeVersion()
    return changes(before.text, before.files(), version.text, version.files())


def approval_details(recipe: Recipe) -> Json:
    """Return the recipe's review, what it would run and lacks, and its unapproved changes."""
    kept = recipe.files()
    setters = secrets.setters()
    reviewed = review(recipe.text, kept, setters)
    notes = reviewed["notes"][len(reviewed["obstacles"]) :]
    details: Json = {"review": reviewed, "notes": notes, "files": shown_files(None, kept)}
    with suppress(Problem):  # its review says why
        service = service_of(recipe.text, setters)
        read = service.recipe
        fetched = (entry for entry in read.files if entry.repository)
        details |= {
            "read": read,
            "as_root": as_root(service, recipe.text, setters),
            "files": shown_files(read, kept),
            "lacks_mods": any(mod.script not in kept for mod in read.mods),
            "lacks_files": any(not files.under(kept, entry.path) for entry in fetched),
        }
    last = None if recipe.approved else recipe.versions.filter(approved=True).first()
    if last:
        details["last_approved"] = last
        details["changes"] = changes(last.text, last.files(), recipe.text, kept)
    return details
