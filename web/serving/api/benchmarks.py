"""Stored benchmarks. A `bench` job makes one."""

from django.http import HttpRequest
from ninja import Query, Router, Status

from cluster.models.serving import Benchmark
from tasks.serving import benchmarks
from web.core.api import answers, lookup
from web.core.api.paging import Page
from web.core.api.shapes import Json

router = Router(tags=["benchmarks"])


def _find(request: HttpRequest, number: int) -> Benchmark:
    return lookup.numbered(benchmarks.visible_to(request.user), "benchmark", number)


def _shape(row: Benchmark) -> Json:
    fields = {
        name: getattr(row, name)
        for name in ("id", "recipe", "simulated", "correct", "figures", "created_at")
    }
    return fields | {"cluster": row.cluster and row.cluster.name, "setup": row.as_setup()}


@router.get("/benchmarks", response=answers.list_of("benchmarks", answers.Benchmark))
def list_benchmarks(request: HttpRequest, page: Query[Page], before: int | None = None) -> Json:
    """Newest first. With `before`, only those with a lower id."""
    rows = benchmarks.visible_to(request.user)
    return page.of("benchmarks", rows.filter(pk__lt=before) if before else rows, _shape)


@router.get("/benchmarks/{benchmark}", response=answers.Benchmark)
def get_benchmark(request: HttpRequest, benchmark: int) -> Json:
    return _shape(_find(request, benchmark))


@router.delete("/benchmarks/{benchmark}", response={204: None})
def delete_benchmark(request: HttpRequest, benchmark: int) -> Status[None]:
    benchmarks.delete(request.user, _find(request, benchmark))
    return Status(204, None)


@router.get("/benchmarks/{benchmark}/compare/{other}")
def compare_benchmarks(request: HttpRequest, benchmark: int, other: int) -> Json:
    both = benchmarks.Comparison(_find(request, benchmark), _find(request, other))
    tables = {name: [row._asdict() for row in getattr(both, name)] for name in ("figures", "setup")}
    return tables | {"caveats": both.caveats, "document": both.text}
