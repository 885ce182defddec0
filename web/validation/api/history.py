"""Baselines, comparisons, the watcher, schedules and notifications."""

from django.http import HttpRequest
from ninja import Query, Router, Status

from cluster import access
from cluster.models.monitoring import Destination, Schedule
from cluster.team.time_parsing import WEEKDAYS
from cluster.validation.history.compare import compare, sentences
from cluster.validation.history.speeds import key_of
from tasks.monitoring import schedules
from tasks.monitoring.watcher_setting import set_watched
from tasks.notifications import destinations
from tasks.validation.history import baselines, queries
from web.core.api import answers, lookup, shapes
from web.core.api.paging import LongPage, Page
from web.core.api.shapes import Body, Json

router = Router(tags=["revalidation"])


class ChosenRun(Body):
    job: int


class WatcherEdit(Body):
    enabled: bool


class NewSchedule(Body):
    every: str
    at: str = ""
    weekday: str = ""
    zone: str = "UTC"
    full: bool = False


class NewDestination(Body):
    name: str
    url: str


@router.get("/clusters/{cluster}/runs", response=answers.list_of("runs", answers.JobSummary))
def list_runs(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """The validations that can be compared, newest first."""
    return page.of(
        "runs",
        shapes.summarised(queries.runs(lookup.cluster(request, cluster))),
        shapes.job_summary,
    )


@router.get("/clusters/{cluster}/baseline", response=answers.Baseline)
def get_baseline(request: HttpRequest, cluster: str) -> Json:
    row = baselines.baseline_of(lookup.cluster(request, cluster))
    if not row:
        return {"baseline": None}
    found = row.as_snapshot()
    cables = [
        {"ends": cable.to_json(), "gbps": found.speeds.get(key_of(cable))}
        for cable in found.wiring.cables
    ]
    return {"baseline": baselines.describe(row) | {"nodes": found.nodes, "cables": cables}}


@router.put("/clusters/{cluster}/baseline", response=answers.Baseline)
def choose_baseline(request: HttpRequest, cluster: str, body: ChosenRun) -> Json:
    baselines.choose_baseline(
        request.user, lookup.numbered(lookup.cluster(request, cluster).jobs.all(), "job", body.job)
    )
    return get_baseline(request, cluster)


@router.get("/clusters/{cluster}/compare", response=answers.RunComparison)
def compare_runs(
    request: HttpRequest, cluster: str, before: str = "baseline", after: str = ""
) -> Json:
    """Each run is a job's number or `baseline`. `after` is the latest run unless given."""
    row = lookup.cluster(request, cluster)
    after = after or str(queries.runs(row).values_list("pk", flat=True).first() or "")
    old, new = (baselines.snapshot_of(row, run) for run in (before, after))
    differences = [change.to_json() for change in compare(old, new)]
    return {
        "before": before,
        "after": after,
        "changes": sentences(old, new),
        "differences": differences,
    }


@router.get("/clusters/{cluster}/speeds", response=answers.Speeds)
def list_speeds(request: HttpRequest, cluster: str) -> Json:
    """Each cable's figures from the last 500 bandwidth tests, oldest first."""
    found = queries.measurements(lookup.cluster(request, cluster)).items()
    return {
        "cables": [
            {"ends": c.to_json(), "measurements": [each._asdict() for each in rows]}
            for c, rows in found
        ]
    }


@router.get("/clusters/{cluster}/watcher", response=answers.Watcher)
def get_watcher(request: HttpRequest, cluster: str) -> Json:
    watcher_state = queries.watching_of(row := lookup.cluster(request, cluster))
    stale = [reason.text for reason in watcher_state.as_reasons()]
    return {"enabled": watcher_state.enabled, "stale": stale, "nodes": queries.live_nodes(row)}


@router.patch("/clusters/{cluster}/watcher", response=answers.Watcher)
def switch_watcher(request: HttpRequest, cluster: str, body: WatcherEdit) -> Json:
    set_watched(request.user, lookup.cluster(request, cluster), body.enabled)
    return get_watcher(request, cluster)


def _schedule(row: Schedule) -> Json:
    weekday = WEEKDAYS[row.weekday] if row.every == "week" else None
    when = {
        "every": row.every,
        "at": f"{row.at:%H:%M}",
        "weekday": weekday,
        "zone": row.zone,
        "due_at": row.due_at,
    }
    return {"id": row.pk, "full": row.full, **when}


@router.get(
    "/clusters/{cluster}/schedules", response=answers.list_of("schedules", answers.Schedule)
)
def list_schedules(request: HttpRequest, cluster: str, page: Query[LongPage]) -> Json:
    return page.of(
        "schedules", lookup.cluster(request, cluster).schedules.all(), _schedule, by="pk"
    )


@router.post("/clusters/{cluster}/schedules", response={201: answers.Schedule})
def add_schedule(request: HttpRequest, cluster: str, body: NewSchedule) -> Status[Json]:
    return Status(
        201,
        _schedule(
            schedules.add(request.user, lookup.cluster(request, cluster), **body.model_dump())
        ),
    )


@router.delete("/clusters/{cluster}/schedules/{schedule}", response={204: None})
def remove_schedule(request: HttpRequest, cluster: str, schedule: int) -> None:
    rows = lookup.cluster(request, cluster).schedules.all()
    schedules.remove(request.user, lookup.numbered(rows, "schedule", schedule))


def _destination(row: Destination) -> Json:
    state = {"delivered_at": row.delivered_at, "error": row.error, "waiting": row.waiting.count()}
    return {"id": row.pk, "name": row.name, "service": row.service, **state}


def _find_destination(request: HttpRequest, number: int) -> Destination:
    access.require(request.user, "admin")
    return lookup.numbered(Destination.objects.all(), "destination", number)


@router.get("/destinations", response=answers.list_of("destinations", answers.Destination))
def list_destinations(request: HttpRequest, page: Query[LongPage]) -> Json:
    access.require(request.user, "admin")
    return page.of(
        "destinations", Destination.objects.prefetch_related("waiting"), _destination, by="name"
    )


@router.post("/destinations", response={201: answers.Destination})
def add_destination(request: HttpRequest, body: NewDestination) -> Status[Json]:
    """The URL is never given back."""
    return Status(201, _destination(destinations.add(request.user, body.name, body.url)))


@router.post("/destinations/{destination}/test", response=answers.Destination)
def try_destination(request: HttpRequest, destination: int) -> Json:
    destinations.try_out(request.user, _find_destination(request, destination))
    return _destination(_find_destination(request, destination))


@router.delete("/destinations/{destination}", response={204: None})
def remove_destination(request: HttpRequest, destination: int) -> None:
    destinations.remove(request.user, _find_destination(request, destination))
