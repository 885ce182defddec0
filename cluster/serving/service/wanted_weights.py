"""The repositories and paths that a recipe's engine will load."""

import re
from collections.abc import Iterator

from cluster.recipes.recipe import Recipe
from cluster.serving import weights
from cluster.serving.engines.base import Engine, Weights
from cluster.serving.shell import Command

# The ways in which a recipe names the login user's cache: as its container sees it, or as its author's node does.
IN_CONTAINER = rf"(?:{weights.MOUNTED_AT}|/root/\.cache/huggingface|\$HF_HOME|\$\{{HF_HOME\}})"
ON_NODE = r"(?:~|\$HOME|\$\{HOME\}|/home/[\w.-]+)/\.cache/huggingface"
_IN_CACHE = re.compile(
    rf"(?<![\w./-])(?:{IN_CONTAINER}|{ON_NODE})/hub/(?P<folder>models--[\w.-]+)"
    r"(?:/snapshots/(?:(?P<commit>[0-9a-f]{40})|\*)(?:/(?P<file>[\w./+-]*))?)?"
)


def loaded_by(
    recipe: Recipe, engine: Engine, command: Command, env: dict[str, str]
) -> list[Weights]:
    """Returns them with the main model first."""
    found: list[Weights] = []
    for one in engine.weights(command, recipe.model):
        path = _IN_CACHE.match(one.name)
        _add(found, _named_by(path, one) if path else one)
    named = {one.name for one in found}
    found += [
        Weights(one.model, one.revision) for one in recipe.extra_weights if one.model not in named
    ]
    for one in _in_paths([command.text, *env.values(), *(step.run for step in recipe.pre_exec)]):
        _add(found, one)
    return list(dict.fromkeys(found))


def _in_paths(texts: list[str]) -> Iterator[Weights]:
    for path in _IN_CACHE.finditer("\n".join(texts)):
        if weights.is_repository((one := _named_by(path, Weights(""))).name):
            yield one


def _named_by(path: re.Match[str], loaded: Weights) -> Weights:
    """Returns the repository that a path in the cache belongs to, and as much of it as the path needs."""
    one = loaded._replace(name=weights.name_of(path["folder"]), revision=path["commit"] or "")
    file = path["file"] or ""
    if file.endswith(".gguf") and "mmproj" not in file.lower():  # it may be the first of several
        return one._replace(file=file)
    return one._replace(file=file, form="file") if re.search(r"\.[A-Za-z]\w*$", file) else one


def _add(found: list[Weights], one: Weights) -> None:
    """Adds it, unless an earlier entry brings the same files."""
    same = [
        known for known in found if known.name == one.name and one.revision in ("", known.revision)
    ]
    whole = any(known.form != "tokenizer" and not known.file for known in same)
    if not (whole and not one.file) and not (
        same and one == Weights(one.name, one.revision) and same[0].file
    ):
        found.append(one._replace(revision=same[0].revision) if same else one)
