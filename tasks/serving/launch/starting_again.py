"""Starts the containers or services of an adopted model again, and waits until it answers."""

import time
from dataclasses import replace

from cluster import pubsub
from cluster.models.serving import Deployment
from cluster.results import Problem, Result
from cluster.serving.adoption import findings
from cluster.serving.adoption.found import Found, models_of
from cluster.serving.adoption.members import Seen
from cluster.text import listed
from tasks import intervals
from tasks.jobs.run import Cancelled, Overdue, Run
from tasks.remote.node import Remote
from tasks.serving import copies, deployments, relaunching
from tasks.serving.adoption import adopting, sightings
from tasks.serving.adoption.control import AdoptedRank
from tasks.serving.runtime.log_follower import LAST_LINES

CHECK = "deployment.relaunch"
WAIT = "Wait for an answer"
SCRIPT_SECONDS = 600  # for a start script to get as far as the engine
POLL_SECONDS = intervals.LOOK / 2
COPIED = ("recipe", "model", "endpoint", "local_url", "sealed_secrets", "ranks")
State = Deployment.State


def require_startable(run: Run, earlier: Deployment, replaces: bool) -> None:
    """Raise unless an adopted model can be started now. Changes nothing on the nodes."""
    own = sightings.found_of(earlier)
    if earlier.why_no_relaunch():
        summary = f"Patchbay cannot start {earlier}. {earlier.why_no_relaunch()}"
        raise Problem(CHECK, summary, relaunching.advice(earlier))
    gone = [node for node in own.nodes if node not in run.nodes]
    if gone:
        summary = f"{earlier} ran on {listed(gone)}, which {run.cluster} no longer has."
        raise Problem(CHECK, summary, "Launch the recipe drafted from it.", gone)
    run.each("", lambda node: deployments.adopted_rank(earlier, node).require_present(), own.nodes)
    live = deployments.reconcile(run, own.nodes)
    earlier.refresh_from_db()
    if replaces:
        return
    same = [one for one in live if one.adopted and own.is_same_as(sightings.found_of(one))]
    if same:
        summary = f"{earlier} is already running on {listed(own.nodes)}, at {same[0].endpoint}."
        raise Problem("deployment.running", summary, "Stop it first, or replace it.", own.nodes)
    others = relaunching.successors(earlier)
    if others:
        summary = f"{listed(others)} has taken its nodes, and both may not fit in memory."
        raise Problem("deployment.running", summary, "Stop that first, or replace it.", own.nodes)


def preview(earlier: Deployment) -> Result:
    members = sightings.found_of(earlier).members
    places = listed(f"{member.place} on {member.node}" for member in members)
    return Result(CHECK, "pass", tuple(earlier.nodes), f"This starts {places} again.")


def start(run: Run, earlier: Deployment, pin: bool) -> Deployment:
    """Return the new deployment, which is ready. A start that fails leaves nothing running."""
    own = sightings.found_of(earlier)
    run.recorder.hide(*earlier.secrets)
    deployment = run.cluster.deployments.create(
        **{name: getattr(earlier, name) for name in COPIED},
        adoption=(earlier.adoption or {}) | {"ended": False},
        job=run.job,
        owner=run.job.started_by or earlier.owner,
        pinned=pin or earlier.pinned,
    )
    pubsub.publish()
    try:
        run.each("Start", lambda node: deployments.adopted_rank(earlier, node).start(), own.nodes)
        run.mark(WAIT, own.nodes, "running")
        found, seen = _wait_until_it_serves(run, own)
        way = adopting.access_to(run, found, seen, earlier.api_key)
        if way is None:
            refusal = findings.needs_key(found, False, "fail")
            raise Problem(refusal.check, refusal.summary, "Start it yourself, and adopt it again.")
        names = adopting.prove(run, found, way)
    except BaseException as reason:
        run.mark(WAIT, own.nodes, "failed")
        cancelled = isinstance(reason, Cancelled) and not isinstance(reason, Overdue)
        state = State.STOPPED if cancelled else State.FAILED
        run.report(*copies.take_down(run, "Clean up", deployment, state)[1])
        raise
    run.mark(WAIT, own.nodes, "done")
    Deployment.objects.filter(pk=deployment.pk).update(**adopting.fields_of(found, way))
    adopting.watch(deployment, found, names)
    pubsub.publish()
    summary = f"{deployment} answers at {deployment.endpoint}."
    run.report(Result("deployment.ready", "pass", tuple(found.nodes), summary))
    return deployment


def _wait_until_it_serves(run: Run, own: Found) -> tuple[Found, list[Seen]]:
    """Raise if its engine does not appear, or ends. The job's time limit ends a slow load."""
    deadline = time.monotonic() + SCRIPT_SECONDS
    first: Found | None = None
    while True:
        seen, failed = sightings.look(run, "", own.nodes)
        models = models_of(one.member for one in seen)
        found = next((one for one in models if one.is_same_as(own) and one.head.port), None)
        first = first or found
        if found and first and found.head.identity == first.head.identity:
            if found.state == "serving" and not failed:
                return replace(found, name=own.name), seen
        elif not failed and (first or time.monotonic() > deadline or _has_ended(run, own)):
            raise _ended(run, own)
        run.sleep(POLL_SECONDS)


def _has_ended(run: Run, own: Found) -> bool:
    return not AdoptedRank(run.remotes[own.head.node], own.head).is_active()


def _ended(run: Run, own: Found) -> Problem:
    def last_lines(remote: Remote) -> list[str]:
        return AdoptedRank(remote, own.head).tail(LAST_LINES)

    lines = run.attempt("", last_lines, own.nodes[:1])[0].get(own.head.node, [])
    summary = f"{own} ended on {own.head.node} before it answered."
    if lines:
        summary += " Its last lines:\n" + "\n".join(
            line[:400] for line in run.recorder.clean(lines)
        )
    return Problem("deployment.rank", summary, "Fix what its log names.", own.nodes[:1])
