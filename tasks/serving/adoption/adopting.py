"""Makes a deployment of a model that something else started, and releases it again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from cluster import access, audit
from cluster.models.jobs import under_way
from cluster.models.serving import LIVE, Deployment
from cluster.recipes.secrets import MIN_LENGTH
from cluster.results import Problem
from cluster.serving.adoption import draft, findings
from cluster.serving.adoption.found import Found
from cluster.serving.adoption.members import Seen
from cluster.serving.endpoints import public_address
from cluster.serving.health.failure_detector import in_words
from tasks.jobs import claims
from tasks.jobs.run import Run
from tasks.nodes.observe import read_links
from tasks.serving import restarts
from tasks.serving.adoption import sightings, survey
from tasks.serving.runtime.access_checks import POSTED
from tasks.serving.runtime.inference_probe import Endpoint

ANSWER_SECONDS = 120  # it may be busy
ABSENT = (0, 404, 405)


@dataclass(frozen=True)
class Access:
    """How a model is called, and who else can call it."""

    api_key: str = field(repr=False)
    hidden: tuple[str, ...] = field(repr=False)
    endpoint: str
    exposure: str


def access_to(run: Run, found: Found, seen: Iterable[Seen], *keys: str) -> Access | None:
    """Return how to call a model that serves, or None if it takes no key that is known.

    Its own keys are tried first, so that any other is sent only where it must be.
    """
    head, remote = found.head, run.remotes[found.head.node]
    own = [one for one in seen if one.member in found.members]
    candidates = [*(key for one in own for key in one.api_keys), *filter(None, keys)]
    hidden = [secret for one in own for secret in one.hidden]
    hidden += [key for key in candidates if len(key) >= MIN_LENGTH]
    run.recorder.hide(*hidden)

    def answers(key: str, path: str = POSTED[0]) -> bool:
        status = survey.ask_empty(remote, head.local_url, key, path)
        return status not in (*survey.REFUSED, *(() if key else ABSENT))

    key = next(filter(answers, candidates), "") if head.needs_key else ""
    if head.needs_key and not key:
        return None
    address = public_address(read_links(remote), run.nodes[head.node].address, head.address == "::")
    endpoint = head.endpoint(address)
    exposure = ""
    if head.is_on_network:
        routes = [path for path in POSTED if key and answers("", path)]
        exposure = findings.exposure(endpoint, bool(key), routes)
    return Access(key, tuple(dict.fromkeys(hidden)), endpoint, exposure)


def prove(run: Run, found: Found, way: Access) -> dict[str, object]:
    """Send the model a real request, and return the names that it serves. Raise if it fails."""
    head = found.head
    endpoint = Endpoint(run.remotes[head.node], head.local_url, way.api_key)
    answer = endpoint.ask(ANSWER_SECONDS)
    if answer.state != "ready":
        summary = f"{findings.described(found)} fails a test request: {in_words(answer.detail)}."
        fix = f"Read the log of {head.place} on {head.node}. If it is only busy, try again."
        raise Problem(f"{findings.CHECK}.answer", summary, fix, found.nodes)
    return endpoint.names()


def fields_of(found: Found, way: Access) -> dict[str, Any]:
    """Return what a deployment stores of a model that Patchbay did not launch."""
    ranks = [
        member.model_dump(include={"node", "container", "engine", "image", "argv", "env"})
        | {"rank": rank}
        for rank, member in enumerate(found.members)
    ]
    adoption = {
        "members": [one.model_dump(mode="json", exclude_defaults=True) for one in found.members],
        "started_by": found.head.launcher,
        "place": found.head.place,
        "no_start": found.why_no_start,
        "exposure": way.exposure,
        "ended": False,
    }
    return {
        "recipe": found.name,
        "model": found.model,
        "endpoint": way.endpoint,
        "local_url": found.head.local_url,
        "sealed_secrets": Deployment.seal(way.api_key, way.hidden),
        "ranks": ranks,
        "adoption": adoption,
    }


@transaction.atomic
def record(run: Run, found: Found, way: Access, names: dict[str, object]) -> Deployment | None:
    """Store a model that has answered, and have it watched. None if another job was quicker."""
    if any(found.is_same_as(sightings.found_of(one)) for one in sightings.live(run.cluster)):
        return None
    last = next(iter(sightings.earlier_runs(run.cluster, found)), None)
    is_return = last and restarts.health_of(last).exclude(down="").exists()
    deployment = run.cluster.deployments.create(
        **fields_of(found, way),
        job=run.job,
        owner=run.job.started_by or (last.owner if last else None),
        pinned=bool(last and is_return and last.pinned),
    )
    watch(deployment, found, names)
    after = {"model": deployment.model, "nodes": found.nodes, "started_by": found.head.launcher}
    audit.record(run.job.started_by, "deployment.adopt", deployment, run.cluster, after=after)
    return deployment


@transaction.atomic
def watch(deployment: Deployment, found: Found, names: dict[str, object]) -> None:
    """Mark it ready. Its container or service no longer belongs to any earlier deployment."""
    model = found.model or str(names["served_as"]) or found.name
    Deployment.objects.filter(pk=deployment.pk).update(state=Deployment.State.READY, model=model)
    deployment.refresh_from_db()
    restarts.start_watching(deployment)
    boots = {member.node: member.boot for member in found.members}
    restarts.health_of(deployment).update(boots=boots, **names)
    for earlier in sightings.earlier_runs(deployment.cluster, found):
        restarts.stop_watching(earlier)
        let_go(earlier)


def let_go(deployment: Deployment) -> None:
    """Note that a stop must leave its container or service alone: what runs there is new."""
    deployment.adoption = (deployment.adoption or {}) | {"ended": True}
    Deployment.objects.filter(pk=deployment.pk).update(adoption=deployment.adoption)


@transaction.atomic
def release(user: access.Person, deployment: Deployment, override: str = "") -> None:
    """Forget an adopted model, and leave it running."""
    cluster = deployment.cluster
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    _require_adopted(deployment, "Stop it, if it is to go.")
    if not cluster.deployments.filter(pk=deployment.pk, state__in=LIVE).exists():
        fix = "Remove it from the list on its page."
        raise Problem("adopt.release", f"{deployment} is no longer running.", fix)
    job = under_way([cluster]).filter(exclusive=True).first()
    if job:
        summary = f"“{job.title}” (job {job.pk}) is under way, and may need {deployment}."
        raise Problem("adopt.release", summary, "Release it once that has ended.")
    title = f"Release {deployment}"
    claims.enforce(claims.of_model(deployment, user), user, cluster, title, override)
    before = {"model": deployment.model, "nodes": deployment.nodes}
    audit.record(user, "deployment.release", deployment, cluster, before=before)
    deployment.delete()


def recipe_of(deployment: Deployment) -> str:
    """Return a recipe drafted from an adopted model's command."""
    _require_adopted(deployment, "Its page has the recipe that it was launched from.")
    return draft.draft(sightings.found_of(deployment))


def _require_adopted(deployment: Deployment, fix: str) -> None:
    if not deployment.adopted:
        raise Problem("adopt.release", f"{deployment} was launched by Patchbay, not adopted.", fix)
