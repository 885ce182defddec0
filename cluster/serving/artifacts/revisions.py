"""Chooses which commit of each model repository a launch loads."""

from collections.abc import Collection

from cluster.nodes.facts.raw import Raw
from cluster.serving import weights
from cluster.serving.engines.base import Weights
from cluster.serving.service.service import Service

MAIN = "main"
SHORTEST_COMMIT = 7


def key_of(service: Service, wanted: Weights) -> str:
    """Return the repository's name, with its revision if the recipe loads another one first."""
    first = next((other for other in service.weights if other.name == wanted.name), wanted)
    if first.revision == wanted.revision:
        return wanted.name
    return f"{wanted.name}@{wanted.revision or MAIN}"


def revision_of(service: Service, wanted: Weights) -> str:
    """Return the revision to load: a relaunch's, the command's, the recipe's, or else `main`."""
    recipe = service.recipe
    pins = {extra.model: extra.revision for extra in recipe.extra_weights}
    main = recipe.model.partition(":")[0]
    pins[main] = recipe.model_revision or pins.get(main, "")
    return (
        service.pinned_commits.get(key_of(service, wanted))
        or wanted.revision
        or pins.get(wanted.name)
        or MAIN
    )


def would_ignore_pin(service: Service, wanted: Weights) -> bool:
    """Return whether the engine, left to itself, would load another revision than the pinned."""
    return revision_of(service, wanted) != (wanted.revision or MAIN)


def candidates(wanted: Weights, revision: str, raws: Collection[Raw]) -> list[str]:
    """Return the commits that the revision names in these caches, in order. Never guesses."""
    if weights.COMMIT.fullmatch(revision):
        return [revision]
    asked = wanted._replace(revision=revision)
    named = [
        weights.commit_on(raw, asked, refs) for refs in ("refs", weights.OWN_REFS) for raw in raws
    ]
    if len(revision) >= SHORTEST_COMMIT:
        named += [
            commit
            for raw in raws
            for commit in weights.commits_on(raw, wanted)
            if commit.startswith(revision)
        ]
    return list(dict.fromkeys(named))
