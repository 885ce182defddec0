"""The six steps from bare cables to a served model. The wizard stores nothing of its own: see `web.standing`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from cluster.fabric import rewiring
from cluster.fabric.advice import advise
from cluster.fabric.growth import present_layout
from cluster.fabric.layouts import layouts_for
from cluster.fabric.plan import Plan
from cluster.fabric.wiring import HALVES, Wiring
from cluster.models import Job, Recipe
from cluster.results import Problem, Result
from cluster.serving.recipe import read_recipe
from tasks import growth, inventory, planned
from web.picture import marks
from web.standing import STEPS, Standing
from web.views.common import cluster_named, cluster_page, page
from web.views.deployments import launched_by

Context = dict[str, Any]


@page
def resume(request: HttpRequest, name: str) -> HttpResponse:
    return redirect("step", name, Standing(cluster_named(request, name)).next_step.name)


@page
def step(request: HttpRequest, name: str, step: str) -> HttpResponse:
    if step not in STEPS:
        raise Http404
    standing = Standing(cluster_named(request, name))
    index = STEPS.index(step)
    context: Context = {"step": standing.steps[index], "following": standing.steps[index + 1 : index + 2]}
    if needed := next((earlier for earlier in standing.steps[: NEEDS[step]] if not earlier.done), None):
        return cluster_page(request, "wizard/early.html", standing, needed=needed, **context)
    context |= CONTEXTS[step](standing, request.GET)
    if step == "launch":
        context |= launched_by(request, standing, context["job"])
    return cluster_page(request, f"wizard/{step}.html", standing, **context)


def _nodes(standing: Standing, query: QueryDict) -> Context:
    job, find = standing.latest("enrol"), standing.latest("find")
    unfinished = job if job and job.state != Job.State.PASSED else None
    members = set(standing.cluster.nodes.values_list("address", "port"))
    found = find.output.get("found", []) if find else []
    return {
        "job": job,
        "typed": unfinished.params if unfinished else planned.still_to_add(standing.cluster),
        "progress": planned.progress_of(standing.cluster),
        "untrusted": unfinished.output.get("untrusted") if unfinished else None,
        "refusals": unfinished
        and [r for r in unfinished.as_results() if r.is_problem and r.check != "node.fingerprint"],
        "form_id": f"enrol-{len(standing.wiring.nodes)}",
        "find": find,
        "found": [host for host in found if (host["address"], host["port"]) not in members],
    }


def _cables(standing: Standing, query: QueryDict) -> Context:
    cluster, nodes = standing.cluster, standing.wiring.nodes
    seen = growth.plugged_in(cluster, standing.wiring)
    current = seen or standing.wiring
    layouts = layouts_for(len(nodes))
    wishes = (query.get("layout"), present_layout(current), *layouts)
    layout = next((known for wish in wishes for known in layouts if known == wish), None)
    standard = rewiring.nearest(current, layout) if layout else None
    advice = advise(seen) if seen else []
    progress = planned.progress_of(cluster)
    plan = progress.wiring if progress else None
    if progress and plan and query.get("layout", plan.layout) == plan.layout:
        standard, layout = plan, plan.layout
        if seen:  # the plan's moves replace those towards the standard wiring
            advice = [result for result in advice if result.check != "cables.cage"]
            advice += progress.differences(seen) if seen.cables else []
    moves = rewiring.moves(seen, standard) if seen and standard else []
    if seen and seen.cables:
        advice = [_in_step_with(moves, result) for result in advice]
    last = standing.latest("watch", "discover", "reboot")
    # The watch starts again after a reboot or a recording, and must not hide that it went wrong.
    change, broken_watch = standing.latest("discover", "reboot"), last and last.kind == "watch" and not last.is_active
    shown = (change, last if broken_watch else None)
    return {
        "layouts": layouts,
        "layout": layout,
        "standard": standard,
        "standard_marks": standard and marks.planned(standard),
        "moves": moves,
        "rewiring": "layout" in query and layout != standing.wiring.layout,
        "progress": progress,
        "as_planned": plan and standard is plan,
        "seen": seen,
        "seen_marks": seen and marks.plugged(seen, advice),
        "advice": [result for result in advice if result.status != "pass"],
        "usable": seen and not any(result.status == "fail" for result in advice),
        "unusual": any(result.check in ("cables.cage", "cables.planned") and result.is_problem for result in advice),
        "recorded": seen == standing.wiring,
        "replugged": [name for name in nodes if cluster.seen and name in cluster.seen.get("replugged", {})],
        "job": last,
        "shown_jobs": [job for job in shown if job and job.state != Job.State.PASSED],
        "watching": last is not None and last.kind == "watch" and last.is_active and not last.cancel_requested,
        "last_change": cluster.jobs.filter(exclusive=True).first(),
    }


def _in_step_with(moves: list[rewiring.Move], result: Result) -> Result:
    """The quickest way to join an island need not be the way to the wiring that is shown."""
    if result.check != "cables.missing" or all(move.text.rstrip(".") in result.fix for move in moves):
        return result
    return replace(result, fix=moves[0].text if len(moves) == 1 else "Make the moves that are listed below.")


def _network(standing: Standing, query: QueryDict) -> Context:
    job, wiring = standing.preview, standing.wiring
    previewed = job.output.get("plan") if job else None
    plan = Plan.from_json(previewed) if previewed else None
    last_good = standing.cluster.jobs.filter(kind="preview", state=Job.State.PASSED).first()
    fates = job.output.get("addresses", []) if job and standing.pending else []
    draft = plan or (Plan.from_json(last_good.output["plan"]) if last_good else standing.cluster.plan())
    typed = job.params.get("plan") if job and not plan else None  # a refused edit stays in its form
    return {
        "job": job,
        "plan": plan,
        "fates": fates if any(row["before"] for row in fates) and job and job.output.get("changed") else [],
        "draft": _draft(wiring, typed or (draft.to_json() if draft else {})),
        "source": job.params["source"] if job else "automatic",
        "ring_of_three": wiring.layout == "ring" and len(wiring.nodes) == 3,
    }


def _draft(wiring: Wiring, plan: dict[str, Any]) -> Context:
    """For the form. `plan` may be anything that was sent as one."""
    rows = plan["addresses"] if isinstance(plan.get("addresses"), list) else []
    places = ("node", "port", "half")
    texts = {tuple(str(row.get(key)) for key in places): row.get("address") for row in rows if isinstance(row, dict)}
    halves = {end: {side: texts.get((end.node, str(end.port), side)) or "" for side in HALVES} for end in wiring.ends}
    return {"mtu": plan.get("mtu"), "rows": [{"end": end, "halves": own} for end, own in halves.items()]}


def _apply(standing: Standing, query: QueryDict) -> Context:
    job = standing.latest("apply", "rollback")
    if job and standing.pending and not job.is_active and job.pk < standing.pending.pk:
        job = None  # it was about an earlier change
    return {"job": job, "undoable": inventory.undoable(standing.cluster)}


def _validate(standing: Standing, query: QueryDict) -> Context:
    return {"job": standing.latest("validate"), "should_measure": standing.wiring.ends and not standing.running}


def _launch(standing: Standing, query: QueryDict) -> Context:
    job = standing.latest("launch")
    stored = list(Recipe.objects.defer("text"))
    wishes = (query.get("recipe"), job and job.params["recipe"])
    chosen = next((r for wish in wishes for r in stored if r.name == wish), stored[0] if stored else None)
    context: Context = {"job": job, "recipes": stored, "chosen": chosen}
    if chosen:
        repeats = job and job.params["recipe"] == chosen.name and not job.params.get("relaunch")
        context["typed"] = job.params if job and repeats else {}
        try:
            context["recipe"] = read_recipe(chosen.text)
        except Problem as problem:
            context["faults"] = [problem.result]
    return context


CONTEXTS: dict[str, Callable[[Standing, QueryDict], Context]] = dict(
    zip(STEPS, (_nodes, _cables, _network, _apply, _validate, _launch), strict=True)
)
# How many of the first steps must be done for this one to make sense. A hand-made network may be validated as it is.
NEEDS = {"nodes": 0, "cables": 1, "network": 2, "apply": 2, "validate": 1, "launch": 1}
