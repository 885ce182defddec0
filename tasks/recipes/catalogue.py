"""Copies a recipe from the built-in catalogue into the panel's own recipes."""

from dataclasses import replace
from difflib import get_close_matches

from cluster import access
from cluster.models.recipes import Recipe
from cluster.recipes import catalogue
from cluster.results import Problem, Result
from cluster.text import listed, tidy
from tasks.recipes import imports, library, queries


class NoEntry(Problem):
    http_status = 404


def entry_named(name: str) -> catalogue.Entry:
    name = tidy(name).strip().lower().removesuffix(".yaml")[:130]
    entries = catalogue.entries()
    if name not in entries:
        near = [known for known in entries if name in known]
        near = near or get_close_matches(name, entries, cutoff=0.5)
        fix = f"The nearest: {listed(near)}." if near else "See the Catalogue page."
        raise NoEntry("catalogue.missing", f"The catalogue has no entry named “{name}”.", fix)
    return entries[name]


def add(user: access.Person, name: str) -> tuple[Recipe, list[Result]]:
    """Store an entry, and return it with warnings of what still keeps it from a launch.

    Adding it again fetches the files that it lacks.
    """
    access.require(user, "operator")
    entry = entry_named(name)
    recipe = queries.named(entry.name)
    if recipe and recipe.text != entry.text:
        summary = f"There is already a recipe named {recipe}, and it differs from the catalogue's."
        raise Problem("recipe.name", summary, "Use that one, or delete it first.")
    recipe = recipe or library.save_recipe(
        user, entry.name, entry.text, remark="From the catalogue"
    )
    warnings = []
    try:
        recipe = imports.fetch_files(user, recipe)
    except Problem as problem:
        lacks = f"{recipe} is stored without its author's files."
        warnings = [
            replace(r, status="warn", summary=f"{lacks} {r.summary}") for r in problem.results
        ]
    if not recipe.approved:
        summary = f"{recipe} is not approved yet."
        warnings.append(Result("recipe.approval", "warn", (), summary, "Ask an admin."))
    return recipe, warnings
