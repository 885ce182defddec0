"""Lists the model repositories and paths that a recipe's engine will load."""

import re
from collections.abc import Iterator

from cluster.recipes.recipe import Recipe
from cluster.serving import weights
from cluster.serving.engines.base import Engine, Weights
from cluster.serving.shell import Command

# The ways in which a recipe names the login user's cache: as its container sees it, or as its
# author's node does.
IN_CONTAINER = rf"(?:{weights.MOUNTED_AT}|/root/\.cache/huggingface|\$HF_HOME|\$\{{HF_HOME\}})"
ON_NODE = r"(?:~|\$HOME|\$\{HOME\}|/home/[\w.-]+)/\.cache/huggingface"
_IN_CACHE = re.compile(
    rf"(?<![\w./-])(?:{IN_CONTAINER}|{ON_NODE})/hub/(?P<folder>models--[\w.-]+)"
    r"(?:/snapshots/(?:(?P<commit>[0-9a-f]{40})|\*)(?:/(?P<file>[\w./+-]*))?)?"
)


def loaded_by(
    recipe: Recipe, engine: Engine, command: Command, env: dict[str, str]
) -> list[Weights]:
    """Return all that the engine will load, the main model first."""
    entries: list[Weights] = []
    for entry in engine.weights(command, recipe.model):
        path = _IN_CACHE.match(entry.name)
        _add(entries, _named_by(path, entry) if path else entry)
    named = {entry.name for entry in entries}
    entries += [
        Weights(entry.model, entry.revision)
        for entry in recipe.extra_weights
        if entry.model not in named
    ]
    for entry in _in_paths([command.text, *env.values(), *(step.run for step in recipe.pre_exec)]):
        _add(entries, entry)
    return list(dict.fromkeys(entries))


def _in_paths(texts: list[str]) -> Iterator[Weights]:
    for path in _IN_CACHE.finditer("\n".join(texts)):
        entry = _named_by(path, Weights(""))
        if weights.is_repository(entry.name):
            yield entry


def _named_by(path: re.Match[str], loaded: Weights) -> Weights:
    """Return the repository of a path in the cache, narrowed to what the path needs."""
    entry = loaded._replace(name=weights.name_of(path["folder"]), revision=path["commit"] or "")
    file = path["file"] or ""
    if file.endswith(".gguf") and "mmproj" not in file.lower():  # it may be the first of several
        return entry._replace(file=file)
    return entry._replace(file=file, form="file") if re.search(r"\.[A-Za-z]\w*$", file) else entry


def _add(entries: list[Weights], entry: Weights) -> None:
    """Add an entry, unless an earlier one already covers its files."""
    same = [
        known
        for known in entries
        if known.name == entry.name and entry.revision in ("", known.revision)
    ]
    whole = any(known.form != "tokenizer" and not known.file for known in same)
    is_covered = whole and not entry.file
    is_vaguer = same and same[0].file and entry == Weights(entry.name, entry.revision)
    if not (is_covered or is_vaguer):
        entries.append(entry._replace(revision=same[0].revision) if same else entry)
