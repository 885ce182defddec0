"""What the routes answer with, as the OpenAPI document describes it. An answer may gain keys, and loses none."""

from datetime import datetime
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from cluster.results import Status, Verdict

DeploymentState = Literal[
    "starting", "ready", "unreachable", "unknown", "stopping", "failed", "stopped"
]


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow")


@cache
def list_of(key: str, row: type[Answer], paged: bool = True) -> type[Answer]:
    fields: dict[str, Any] = {key: (list[row], ...)}  # type: ignore[valid-type]
    if paged:
        fields["next"] = (
            str | None,
            Field(description="The `cursor` of the next page; null on the last."),
        )
    return create_model(f"{key.title()}{'Page' if paged else 'List'}", __base__=Answer, **fields)


class Finding(Answer):
    check: str = Field(description="A stable name, for scripts.")
    status: Status
    nodes: list[str]
    summary: str
    fix: str


class Refusal(Answer):
    """Every answer with a status of 400 or above."""

    verdict: Literal["error"]
    results: list[Finding]


class JobSummary(Answer):
    id: int
    cluster: str
    kind: str
    title: str
    state: Literal["queued", "running", "passed", "failed", "errored", "cancelled", "interrupted"]
    verdict: Verdict | None
    cancel_requested: bool
    started_by: str | None = Field(description="Null if the panel started it.")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class Remedy(Answer):
    label: str
    kind: str
    params: dict[str, Any]


class Job(JobSummary):
    params: dict[str, Any]
    results: list[Finding] = Field(description="Root causes first.")
    output: dict[str, Any] = Field(
        description="The keys that the matching command adds to its JSON."
    )
    remedy: Remedy | None = Field(
        description="The job to start, if this one left some nodes unlike the others."
    )


class JobKind(Answer):
    kind: str
    label: str
    role: str = Field(description="The least role that may start it.")
    params: dict[str, Any] = Field(description="A JSON Schema.")


class Event(Answer):
    number: int
    kind: Literal["step", "line", "result", "end"]
    node: str
    text: str
    data: Any
    at: str


class Events(Answer):
    events: list[Event]
    cursor: int = Field(description="Send it as `after`.")
    ended: bool = Field(description="No event follows these.")


class EarlierEvents(Answer):
    events: list[Event]
    before: int = Field(
        description="Send it to look further back. It is 1 once the whole log has been searched."
    )


class Node(Answer):
    name: str
    number: int
    address: str
    port: int
    user: str
    profile: dict[str, Any] = Field(description="Brand, OS, kernel and the like, as last seen.")
    seen_at: datetime | None
    has_password: bool
    sudo_asks: bool = Field(description="Whether sudo wanted a password when it was last run.")
    version: str = Field(description="Send it as an edit's `based_on`.")
    fingerprint: str
    offered_fingerprint: str | None = Field(
        description="Of a changed host key that nobody has accepted yet."
    )


class Cable(Answer):
    id: int
    ends: list[str] = Field(examples=[["spark1:0", "spark2:1"]])


class CableState(Cable):
    state: str = Field(description="`pass`, `warn`, `fail`, `unknown`, `unchecked` or `planned`.")
    gbps: float | None = Field(description="The slower direction, as last measured.")
    results: list[Finding]
    readings: list[dict[str, Any]]


class Deployment(Answer):
    id: int
    cluster: str
    recipe: str
    model: str
    state: DeploymentState = Field(
        description="`ready` only while the watcher has lately seen it serve."
    )
    trouble: str = Field(description="Why it is not serving, or why it ended.")
    endpoint: str = Field(description="The OpenAI-compatible base URL.")
    ranks: list[dict[str, Any]] = Field(
        description="Each has `node`, `rank`, `env` and `argv`, secrets masked."
    )
    job: int | None
    owner: str | None
    created_at: datetime
    ended_at: datetime | None


class DeploymentDetail(Deployment):
    api_key: str | None = Field(description="Null for a viewer, or if it has none.")


class Outage(Answer):
    deployment: int
    recipe: str
    nodes: list[str]
    state: DeploymentState
    status: Status
    summary: str = Field(description="What has happened, and its cause.")
    fix: str
    outlook: str = Field(description="What Patchbay does next: a restart, or nothing.")
    failed_tries: list[dict[str, Any]] = Field(
        description="At launching it again. Each has `job` and `summary`."
    )


class Validation(Answer):
    job: int
    verdict: str
    at: datetime | None
    out_of_date: bool


class Cluster(Answer):
    name: str
    description: str
    simulated: bool
    created_at: datetime
    changed_at: datetime
    version: str = Field(description="Send it as an edit's `based_on`.")
    nodes: list[Node]
    cables: list[Cable]
    validation: Validation | None
    deployments: list[Deployment] = Field(description="Those that have not ended.")
    outages: list[Outage] = Field(description="The models that should be serving and are not.")
    active_jobs: list[JobSummary]


class SetUp(Answer):
    steps: list[dict[str, Any]] = Field(description="Each has `name` and `done`.")
    next_step: str
    seen: dict[str, Any] | None = Field(description="The cables that discovery last found.")
    advice: list[Finding]
    pending_preview: int | None = Field(
        description="The caller's `preview` job that is ready to be applied."
    )


class AppliedPlan(Answer):
    id: int
    plan: dict[str, Any]
    changed_nodes: list[str]
    applied_at: datetime
    rolled_back_at: datetime | None


class Recipe(Answer):
    name: str
    approved: bool
    saved_at: datetime
    saved_by: str | None


class RecipeDetail(Recipe):
    version: int
    files: dict[str, Any] = Field(description="By path: `sha256`, `size` and `executable`.")
    origin: dict[str, Any] | None
    launchable: bool
    obstacles: list[str]
    notes: list[str]


class RecipeReview(Answer):
    ok: bool = Field(description="It reads and renders.")
    launchable: bool
    engine: str
    model: str
    command: str
    notes: list[str]


class RecipeVersion(Answer):
    version: int
    approved: bool
    remark: str
    saved_at: datetime
    saved_by: str | None


class StoredSecret(Answer):
    name: str
    saved_at: datetime
    recipes: list[str]


class Benchmark(Answer):
    id: int
    cluster: str | None
    recipe: str
    simulated: bool
    correct: bool
    figures: list[dict[str, Any]]
    setup: dict[str, str]
    created_at: datetime


class Acceptance(Answer):
    id: int
    key: str
    summary: str
    reason: str
    state: Literal["active", "revoked", "lapsed"]
    accepted_by: str
    accepted_at: datetime
    revoked_by: str | None
    ended_at: datetime | None


class Schedule(Answer):
    id: int
    full: bool
    every: str
    at: str
    weekday: str | None
    zone: str
    due_at: datetime


class Destination(Answer):
    id: int
    name: str
    service: str
    delivered_at: datetime | None
    error: str
    waiting: int = Field(description="Messages that have yet to arrive.")


class AddressPlan(Answer):
    plan: dict[str, Any] | None
    version: str = Field(description="Send it as `based_on` with an edited plan.")
    applied_at: datetime | None
    rollback: dict[str, Any] | None = Field(
        description="What a `rollback` job would undo: `applied_at` and `nodes`."
    )


class Baseline(Answer):
    baseline: dict[str, Any] | None = Field(
        description="Its job, and the `nodes` and `cables` as they were."
    )


class RunComparison(Answer):
    before: str
    after: str
    changes: list[str] = Field(description="In sentences.")
    differences: list[dict[str, Any]]


class CableSpeeds(Answer):
    ends: list[str]
    measurements: list[dict[str, Any]] = Field(description="Each has `job`, `at` and `gbps`.")


class Speeds(Answer):
    cables: list[CableSpeeds]


class Watcher(Answer):
    enabled: bool
    stale: list[str] = Field(description="Why the last verdict no longer holds.")
    nodes: list[dict[str, Any]] = Field(
        description="Each has `node`, `reachable` and, if it is, its figures."
    )


class Updates(Answer):
    offers: list[dict[str, Any]] | None
    last_look: JobSummary | None
    last_update: JobSummary | None


class Storage(Answer):
    cached: list[dict[str, Any]] = Field(
        description="Each has `node`, `model`, `bytes`, `used_by` and `brought_by`."
    )
    free: dict[str, Any]
    read_at: datetime | None


class Explanation(Answer):
    verdict: Verdict
    results: list[Finding]


class CatalogueEntry(Answer):
    name: str
    stored: bool = Field(description="Whether a recipe has its name.")
    description: str
    model: str
    min_nodes: int
    transports: list[str]
    speeds: list[dict[str, Any]] = Field(description="As others published them.")
