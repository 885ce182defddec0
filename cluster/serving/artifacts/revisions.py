"""Which commit of each repository a launch loads."""

from collections.abc import Collection

from cluster.nodes.facts.raw import Raw
from cluster.serving import weights
from cluster.serving.engines.base import Weights
from cluster.serving.service.service import Service

MAIN = "main"
SHORTEST_COMMIT = 7


def key_of(service: Service, wanted: Weights) -> str:
    """Returns the repository's name, with the revision added if the recipe loads another revision of it first."""
    first = next((one for one in service.weights if one.name == wanted.name), wanted)
    return (
        wanted.name
        if first.revision == wanted.revision
        else f"{wanted.name}@{wanted.revision or MAIN}"
    )


def revision_of(service: Service, wanted: Weights) -> str:
    """Returns the branch, tag or commit to load: a relaunch's, the command's, the recipe's, or else `main`."""
    recipe = service.recipe
    pins = {one.model: one.revision for one in recipe.extra_weights}
    main = recipe.model.partition(":")[0]
    pins[main] = recipe.model_revision or pins.get(main, "")
    return (
        service.pinned_commits.get(key_of(service, wanted))
        or wanted.revision
        or pins.get(wanted.name)
        or MAIN
    )


def needs_patchbay(service: Service, wanted: Weights) -> bool:
    """Returns whether the engine, left to itself, would load another revision than the one that is pinned."""
    return revision_of(service, wanted) != (wanted.revision or MAIN)


def candidates(wanted: Weights, revision: str, raws: Collection[Raw]) -> list[str]:
    """Returns the commits that the revision names in these caches, in their order. It never guesses."""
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
