"""The six steps from bare cables to a served model. The wizard stores nothing of its own: see `web.standing`."""

from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from cluster.fabric.plan import Plan
from cluster.fabric.wiring import HALVES, Wiring
from cluster.models import Job, Recipe
from cluster.results import Problem
from cluster.serving.recipe import read_recipe
from tasks import inventory, planned
from web.cabling import Cabling
from web.standing import STEPS, Standing
from web.views.common import cluster_named, cluster_page, page, person
from web.views.deployments import launched_by

Context = dict[str, Any]


@page
def resume(request: HttpRequest, name: str) -> HttpResponse:
    return redirect(
        "step", name, Standing(cluster_named(request, name), person(request)).next_step.name
    )


@page
def step(request: HttpRequest, name: str, step: str) -> HttpResponse:
    if step not in STEPS:
        raise Http404
    standing = Standing(cluster_named(request, name), person(request))
    index = STEPS.index(step)
    context: Context = {
        "step": standing.steps[index],
        "following": standing.steps[index + 1 : index + 2],
    }
    needed = next((earlier for earlier in standing.steps[: NEEDS[step]] if not earlier.done), None)
    if needed:
        return cluster_page(request, "wizard/early.html", standing, needed=needed, **context)
    context |= CONTEXTS[step](standing, request.GET)
    if step == "launch":
        context |= launched_by(request, standing, context["job"])
    return cluster_page(request, f"wizard/{step}.html", standing, **context)


def _nodes(standing: Standing, query: QueryDict) -> Context:
    job, find = standing.latest("enrol"), standing.latest("find")
    own, added = standing.own("enrol"), standing.own("enrol", state=Job.State.PASSED)
    unfinished = own if own and own.state != Job.State.PASSED else None
    members = set(standing.cluster.nodes.values_list("address", "port"))
    found = find.output.get("found", []) if find else []
    return {
        "job": job,
        "typed": unfinished.params if unfinished else planned.still_to_add(standing.cluster),
        "progress": planned.progress_of(standing.cluster),
        "untrusted": unfinished.output.get("untrusted") if unfinished else None,
        "refusals": (
            unfinished
            and [
                r for r in unfinished.as_results() if r.is_problem and r.check != "node.fingerprint"
            ]
        ),
        "form_id": f"enrol-{added.pk if added else 0}",
        "find": find,
        "found": [host for host in found if (host["address"], host["port"]) not in members],
    }


def _cables(standing: Standing, query: QueryDict) -> Context:
    cluster, nodes = standing.cluster, standing.wiring.nodes
    cabling = Cabling(standing, query.get("layout") or None)
    last = standing.latest("watch", "discover", "reboot")
    # The watch starts again after a reboot or a recording, and must not hide that it went wrong.
    change, broken_watch = (
        standing.latest("discover", "reboot"),
        last and last.kind == "watch" and not last.is_active,
    )
    seen = cabling.seen and [cable.to_json() for cable in cabling.seen.cables]
    if (
        change
        and change.kind == "discover"
        and change.state == Job.State.FAILED
        and change.output.get("cables") != seen
    ):
        change = None  # its findings are about cables that have changed since
    shown = (change, last if broken_watch else None)
    return {
        "cabling": cabling,
        "rewiring": "layout" in query and cabling.wanted != standing.wiring,
        "progress": cabling.progress,
        "recorded": cabling.seen == standing.wiring,
        "linkable": cabling.drawn == standing.wiring,
        "replugged": [
            name for name in nodes if cluster.seen and name in cluster.seen.get("replugged", {})
        ],
        "job": last,
        "shown_jobs": [job for job in shown if job and job.state != Job.State.PASSED],
        "watching": (
            last is not None
            and last.kind == "watch"
            and last.is_active
            and not last.cancel_requested
        ),
        "last_change": cluster.jobs.filter(exclusive=True).first(),
    }


def _network(standing: Standing, query: QueryDict) -> Context:
    job, wiring = standing.preview, standing.wiring
    previewed = job.output.get("plan") if job else None
    plan = Plan.from_json(previewed) if previewed else None
    last_good = standing.own("preview", state=Job.State.PASSED)
    # An automatic plan is simply previewed anew. One that the reader chose must not give way to it.
    chosen = last_good and (
        last_good.params.get("source") != "automatic" or last_good.params.get("within")
    )
    outdated = (
        last_good
        if not job and last_good and chosen and standing.was_overtaken(last_good)
        else None
    )
    fates = job.output.get("addresses", []) if job and standing.pending else []
    draft = plan or (Plan.from_json(last_good.output["plan"]) if last_good else standing.plan)
    typed = job.params.get("plan") if job and not plan else None  # a refused edit stays in its form
    return {
        "job": job,
        "plan": plan,
        "outdated": outdated,
        "may_adopt": standing.has_addresses or (job and job.output.get("adoptable")),
        "fates": (
            fates
            if any(row["before"] for row in fates) and job and job.output.get("changed")
            else []
        ),
        "draft": _draft(wiring, typed or (draft.to_json() if draft else {})),
        "source": job.params["source"] if job else "" if outdated else "automatic",
        "ring_of_three": wiring.layout == "ring" and len(wiring.nodes) == 3,
    }


def _draft(wiring: Wiring, plan: dict[str, Any]) -> Context:
    """For the form. `plan` may be anything that was sent as one."""
    rows = plan["addresses"] if isinstance(plan.get("addresses"), list) else []
    places = ("node", "port", "half")
    texts = {
        tuple(str(row.get(key)) for key in places): row.get("address")
        for row in rows
        if isinstance(row, dict)
    }
    halves = {
        end: {side: texts.get((end.node, str(end.port), side)) or "" for side in HALVES}
        for end in wiring.ends
    }
    return {
        "mtu": plan.get("mtu"),
        "rows": [{"end": end, "halves": own} for end, own in halves.items()],
    }


def _apply(standing: Standing, query: QueryDict) -> Context:
    """An open page names its preview, and keeps it even if the same account makes another."""
    number = query.get("preview", "")
    shown = standing.own(
        "preview", **{"pk": number} if number.isdecimal() and len(number) < 10 else {}
    )
    preview = (
        shown
        if shown and shown.state == Job.State.PASSED and not standing.is_outdated(shown)
        else None
    )
    job = standing.latest("apply", "rollback")
    if job and preview and not job.is_active and job.pk < preview.pk:
        job = None  # it was about an earlier change
    return {
        "job": job,
        "preview": preview,
        "plan": preview and Plan.from_json(preview.output["plan"]),
        "outdated": shown if shown and standing.was_overtaken(shown) else None,
        "undoable": inventory.undoable(standing.cluster),
    }


def _validate(standing: Standing, query: QueryDict) -> Context:
    return {
        "job": standing.latest("validate"),
        "should_measure": standing.wiring.ends and not standing.running,
    }


def _launch(standing: Standing, query: QueryDict) -> Context:
    job, own = standing.latest("launch"), standing.own("launch")
    if job and job.params.get("dry_run"):
        job = own  # a preview is shown to its maker only
    stored = list(Recipe.objects.defer("text"))
    wishes = (query.get("recipe"), own and own.params["recipe"])
    chosen = next(
        (r for wish in wishes for r in stored if r.name == wish), stored[0] if stored else None
    )
    context: Context = {"job": job, "recipes": stored, "chosen": chosen}
    if chosen:
        repeats = own and own.params["recipe"] == chosen.name and not own.params.get("relaunch")
        context["typed"] = own.params if own and repeats else {}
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
