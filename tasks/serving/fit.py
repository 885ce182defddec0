"""Which recipes a cluster can run, from the database alone."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.db.models.fields.json import KeyTextTransform

from cluster.models.jobs import last_validation
from cluster.models.nodes import Cluster
from cluster.models.recipes import ModelGeometry, Recipe
from cluster.models.serving import LIVE
from cluster.nodes.facts.system import meminfo
from cluster.recipes import catalogue, files
from cluster.recipes.fields import Geometry
from cluster.recipes.recipe import Recipe as Read
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem, Result, results_of
from cluster.serving.fit.assess import STATES, Fit, assess
from cluster.serving.fit.cluster_specs import ClusterSpecs, Host
from cluster.serving.fit.config import GIB, read_config
from tasks.nodes import known_bad
from tasks.recipes import secrets

CACHED = 1024  # open pages ask again at every change of anything


@dataclass(frozen=True)
class Row:
    name: str
    stored: bool  # else it is only in the catalogue
    recipe: Read | None
    fit: Fit

    def to_json(self) -> dict[str, Any]:
        model = self.recipe and self.recipe.model
        return {"name": self.name, "stored": self.stored, "model": model, **self.fit.to_json()}


def remember(recipe: Read, config: str | bytes | None, size_bytes: int | None) -> None:
    """Keeps what was read of its model. What was not read this time, or cannot be, stays as it was."""
    found = Geometry(size_gib=size_bytes / GIB if size_bytes else None)
    with suppress(Problem):
        found = read_config(config, size_bytes) if config else found
    known = found.model_dump(exclude_defaults=True)
    if known:
        row, _ = ModelGeometry.objects.get_or_create(
            model=recipe.model, revision=recipe.model_revision
        )
        kept = {
            name: value
            for name, value in row.geometry.items()
            if name == "size_gib" or not found.heads
        }
        ModelGeometry.objects.filter(pk=row.pk).update(geometry=kept | known)


def rows(cluster: Cluster) -> list[Row]:
    """The stored recipes and then the rest of the catalogue, in each those that run first."""
    estate, secret_names = estate_of(cluster), frozenset(secrets.names())
    geometries = {
        (row.model, row.revision): Geometry(**row.geometry) for row in ModelGeometry.objects.all()
    }

    def fit_of(text: str) -> Fit:
        recipe = _read(text)
        return _assess(
            text, estate, geometries.get((recipe.model, recipe.model_revision)), secret_names
        )

    found = []
    for stored in Recipe.objects.all():
        try:
            recipe = _read(stored.text)
            found.append(
                Row(stored.name, True, recipe, fit_of(stored.text).plus(_unready(stored, recipe)))
            )
        except Problem as problem:
            found.append(Row(stored.name, True, None, Fit(tuple(results_of(problem)))))
    taken = {row.name.lower() for row in found}
    offered = (entry for entry in catalogue.entries().values() if entry.name not in taken)
    found += [Row(entry.name, False, entry.recipe, fit_of(entry.text)) for entry in offered]
    return sorted(found, key=lambda row: (not row.stored, [*STATES.values()].index(row.fit.state)))


def estate_of(cluster: Cluster) -> ClusterSpecs:
    validation = last_validation(cluster)
    texts = [KeyTextTransform(path, "raw__files") for path in ("/proc/cmdline", meminfo.PATH)]
    seen = (
        {row[0]: row[1:] for row in validation.observations.values_list("node", *texts)}
        if validation
        else {}
    )
    live = list(cluster.deployments.filter(state__in=LIVE))
    hosts = []
    for node in cluster.nodes.all():
        cmdline, memory = seen.get(node.name, ("", ""))
        total_kb = meminfo.parse_meminfo(memory or "").total_kb
        serving = tuple(deployment.recipe for deployment in live if node.name in deployment.nodes)
        kernel = node.profile.get("kernel") or ""
        hosts.append(
            Host(node.name, kernel, cmdline or "", total_kb and total_kb / meminfo.GIB, serving)
        )
    faulty = validation is not None and validation.verdict == "fail"
    return ClusterSpecs(cluster.wiring(), tuple(hosts), known_bad.load(), faulty)


_read = lru_cache(CACHED)(read_recipe)


@lru_cache(CACHED)
def _assess(
    text: str, estate: ClusterSpecs, geometry: Geometry | None, secret_names: frozenset[str]
) -> Fit:
    return assess(_read(text), estate, geometry, secret_names)


def _unready(stored: Recipe, recipe: Read) -> list[Result]:
    lacking = files.missing(recipe, dict.fromkeys(stored.manifest, files.File(b"")))
    found = [
        Result("recipe.files", "fail", (), f"The recipe lacks {need.what}.", need.fix)
        for need in lacking
    ]
    if not stored.approved:
        found.append(
            Result(
                "recipe.approval", "fail", (), "It is not approved yet.", "Ask an admin to read it."
            )
        )
    return found
