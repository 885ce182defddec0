"""Imports recipes, mods and authors' files from git repositories."""

import posixpath
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from django.conf import settings

from cluster import access
from cluster.document import MAX_BYTES
from cluster.models.recipes import Recipe
from cluster.recipes import files
from cluster.recipes.files import File
from cluster.recipes.gather import gather, looks_like_recipe, mod_places, take
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem, Result
from cluster.serving.service.review import review
from cluster.text import decode, listed
from tasks.recipes import library, queries, repository

MAX_RECIPES = 300
MAX_SEARCHED_BYTES = 32 * 2**20
MAX_SOURCES = 5


@dataclass
class Found:
    """One recipe that an import found."""

    path: str
    name: str
    ok: bool = False
    model: str = ""
    files: int = 0
    exists: bool = False
    obstacles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Imported:
    repository: str
    commit: str
    found: list[Found] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)


def import_repository(
    user: access.Person,
    url: str,
    ref: str = "",
    paths: list[str] | None = None,
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    approve: bool = False,
) -> Imported:
    """Import the recipes among `paths`, which are files or folders.

    Nobody has read them yet, so even an admin's import awaits approval unless asked otherwise.
    """
    access.require(user, "admin" if approve else "operator")
    url, browsed_ref, browsed_path = repository.address(url)
    with _fetched(user, url, ref.strip() or browsed_ref) as commit:
        done = Imported(url, commit.id)
        texts = _recipes_in(commit, [path.strip().strip("/") for path in paths or [browsed_path]])
        names = _names(list(texts), commit)
        for path, text in texts.items():
            found = Found(path, names[path], exists=bool(queries.named(names[path])))
            done.found.append(found)
            try:
                bundle = gather(text, path, commit)
                seen = review(bundle.text, bundle.files)
                found.ok = seen["ok"]
                found.model = seen["model"]
                found.files = len(bundle.files)
                found.obstacles, found.notes = seen["obstacles"], [*bundle.notes, *seen["notes"]]
                if dry_run:
                    continue
                if found.exists and not overwrite:
                    summary = f"There is already a recipe named {found.name}."
                    raise Problem("recipe.name", summary, "Ask to replace it.")
                origin = {"repository": url, "commit": commit.id, "path": path}
                remark = f"Imported from {commit.id[:10]}"
                recipe = library.save_recipe(
                    user,
                    found.name,
                    bundle.text,
                    bundle.files,
                    origin=origin,
                    remark=remark,
                    approves=approve,
                    unread=True,
                )
                done.stored.append(recipe.name)
            except Problem as problem:
                found.notes = [result.with_fix for result in problem.results]
                if not dry_run:
                    done.results += [
                        replace(each, summary=f"{path}: {each.summary}") for each in problem.results
                    ]
    return done


def _fetched(
    user: access.Person, url: str, ref: str, unread: bool = False
) -> AbstractContextManager[repository.Commit]:
    """Fetch a commit, if the user may connect to that host.

    The panel reaches machines that its users cannot, so only its admins choose freely. `unread`
    says that the address comes from a recipe that no admin has approved.
    """
    is_admin = access.may(user, "admin")
    if (unread or not is_admin) and not repository.is_on(url, settings.GIT_HOSTS):
        whose = "For a recipe that is not approved" if is_admin else "Except for its admins"
        hosts = listed(settings.GIT_HOSTS.replace(",", " ").split()) or "no host"
        summary = f"{whose}, the panel fetches only from {hosts}, and not from {url[:200]}."
        first = (
            "Read and approve the recipe" if is_admin else "Ask an admin of the panel to fetch it"
        )
        raise access.Forbidden(
            "import.host", summary, f"{first}, or have the host added to PATCHBAY_GIT_HOSTS."
        )
    return repository.fetched(url, ref, redirects=is_admin)


def _recipes_in(commit: repository.Commit, wanted: list[str]) -> dict[str, str]:
    within = tuple(f"{path}/" if path not in ("", ".") else "" for path in wanted)
    absent = [path for path in wanted if path not in ("", ".") and not commit.sizes(path)]
    if absent:
        summary = f"The repository has no {listed(absent)[:300]}."
        raise Problem("import.path", summary, "Check the path and its case.")
    sizes = {
        path: size
        for path, size in commit.listing.items()
        if f"{path}/".startswith(within) and path.lower().endswith((".yaml", ".yml", ".json"))
        if size <= 2 * MAX_BYTES
    }
    narrow = "Name the folder or file that you want."
    if sum(sizes.values()) > MAX_SEARCHED_BYTES:
        summary = f"It has more than {MAX_SEARCHED_BYTES >> 20} MB of YAML and JSON."
        raise Problem("import.size", summary, narrow)
    texts = {path: decode(file.content) for path, file in commit.read(list(sizes)).items()}
    texts = {
        path: text for path, text in texts.items() if path in wanted or looks_like_recipe(text)
    }
    if not texts:
        raise Problem(
            "import.empty", "No recipe was found there.", "Check the branch and the folder."
        )
    if len(texts) > MAX_RECIPES:
        raise Problem("import.size", f"It has more than {MAX_RECIPES} recipes.", narrow)
    return texts


def _names(paths: list[str], commit: repository.Commit) -> dict[str, str]:
    """Name each recipe by its file's stem, after as much of its path as tells it from others."""
    files_named = Counter(posixpath.basename(path).lower() for path in commit.listing)
    files_ending = Counter(tuple(path.split("/")[-2:]) for path in commit.listing)
    names = {}
    for path in paths:
        parts = posixpath.splitext(path)[0].split("/")
        if files_named[posixpath.basename(path).lower()] == 1:
            parts = parts[-1:]
        elif files_ending[tuple(path.split("/")[-2:])] == 1:
            parts = parts[-2:]
        names[path] = "-".join(parts)[-128:].lstrip("-._")
    return names


def fetch_files(user: access.Person, recipe: Recipe) -> Recipe:
    """Fetch what the recipe's `files` name in their authors' repositories, if not yet stored."""
    access.require(user, "operator")
    kept = recipe.files()
    sources: dict[tuple[str, str], list[str]] = {}
    for wanted in read_recipe(recipe.text).files:
        if wanted.repository and not files.under(kept, wanted.path):
            url = repository.address(wanted.repository)[0]
            sources.setdefault((url, wanted.commit), []).append(wanted.path)
    if len(sources) > MAX_SOURCES:
        raise Problem(
            "import.size", f"Its files come from more than {MAX_SOURCES} commits.", "Name fewer."
        )
    new: dict[str, File] = {}
    for (url, pinned), paths in sources.items():
        with _fetched(user, url, pinned, unread=not recipe.approved) as commit:
            absent = [path for path in paths if not commit.sizes(path)]
            if absent:
                summary = f"{url} has no {listed(absent)} at {pinned[:10]}, or only a link."
                raise Problem("import.path", summary, "Correct `files` in the recipe.")
            new |= take(commit, {path: path for path in paths})[0]
    return library.change_files(user, recipe, new, "Fetched the author's files") if new else recipe


def fetch_mods(user: access.Person, recipe: Recipe, url: str, ref: str = "") -> Recipe:
    """Fetch the recipe's missing mods from another repository, as many recipes expect eugr's."""
    access.require(user, "operator")
    url, browsed_ref, folder = repository.address(url)
    read = read_recipe(recipe.text)
    lacking = [mod for mod in read.mods if mod.script not in recipe.manifest]
    if not lacking:
        return recipe
    with _fetched(user, url, ref.strip() or browsed_ref) as commit:
        places = mod_places(read.model_copy(update={"mods": lacking}), commit, [folder, ""])
        new, _ = take(commit, places)
    if not new:
        summary = f"{url} has no mod named {listed(mod.name for mod in lacking)}."
        fix = "Look in the recipe's own repository, or in eugr/spark-vllm-docker."
        raise Problem("import.path", summary, fix)
    return library.change_files(
        user, recipe, new, f"Mods from {url[:150]} at {commit.id[:10]}", unread=True
    )
