"""The six steps from bare cables to a served model. The wizard stores nothing of its own."""

from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from cluster.models.jobs import Job
from cluster.models.recipes import Recipe
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Wiring
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from tasks.network import applied_plans, planned
from web.core.views import cluster_named, cluster_page, page, person
from web.monitoring.cluster_status import STEPS, ClusterStatus
from web.network.cabling import Cabling
from web.serving.views.deployments import launched_by

Context = dict[str, Any]


@page
def resume(request: HttpRequest, name: str) -> HttpResponse:
    return redirect(
        "step", name, ClusterStatus(cluster_named(request, name), person(request)).next_step.name
    )


@page
def step(request: HttpRequest, name: str, step: str) -> HttpResponse:
    if step not in STEPS:
        raise Http404
    cluster_status = ClusterStatus(cluster_named(request, name), person(request))
    index = STEPS.index(step)
    context: Context = {
        "step": cluster_status.steps[index],
        "following": cluster_status.steps[index + 1 : index + 2],
    }
    needed = next(
        (earlier for earlier in cluster_status.steps[: NEEDS[step]] if not earlier.done), None
    )
    if needed:
        return cluster_page(
            request, "nodes/wizard/early.html", cluster_status, needed=needed, **context
        )
    context |= CONTEXTS[step](cluster_status, request.GET)
    if step == "launch":
        context |= launched_by(request, cluster_status, context["job"])
    return cluster_page(request, f"nodes/wizard/{step}.html", cluster_status, **context)


def _nodes(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    job, find = cluster_status.latest("enrol"), cluster_status.latest("find")
    own, added = cluster_status.own("enrol"), cluster_status.own("enrol", state=Job.State.PASSED)
    unfinished = own if own and own.state != Job.State.PASSED else None
    members = set(cluster_status.cluster.nodes.values_list("address", "port"))
    found = find.output.get("found", []) if find else []
    return {
        "job": job,
        "typed": unfinished.params if unfinished else planned.still_to_add(cluster_status.cluster),
        "progress": planned.progress_of(cluster_status.cluster),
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


def _cables(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    cluster, nodes = cluster_status.cluster, cluster_status.wiring.nodes
    cabling = Cabling(cluster_status, query.get("layout") or None)
    last = cluster_status.latest("watch", "discover", "reboot")
    # The watch starts again after a reboot or a recording, and must not hide that it went wrong.
    change, broken_watch = (
        cluster_status.latest("discover", "reboot"),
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
        "rewiring": "layout" in query and cabling.wanted != cluster_status.wiring,
        "progress": cabling.progress,
        "recorded": cabling.seen == cluster_status.wiring,
        "linkable": cabling.drawn == cluster_status.wiring,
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


def _network(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    job, wiring = cluster_status.preview, cluster_status.wiring
    previewed = job.output.get("plan") if job else None
    plan = Plan.from_json(previewed) if previewed else None
    last_good = cluster_status.own("preview", state=Job.State.PASSED)
    # An automatic plan is simply previewed anew. One that the reader chose must not give way to it.
    chosen = last_good and (
        last_good.params.get("source") != "automatic" or last_good.params.get("within")
    )
    outdated = (
        last_good
        if not job and last_good and chosen and cluster_status.was_overtaken(last_good)
        else None
    )
    fates = job.output.get("addresses", []) if job and cluster_status.pending else []
    draft = plan or (Plan.from_json(last_good.output["plan"]) if last_good else cluster_status.plan)
    typed = job.params.get("plan") if job and not plan else None  # a refused edit stays in its form
    return {
        "job": job,
        "plan": plan,
        "outdated": outdated,
        "may_adopt": cluster_status.has_addresses or (job and job.output.get("adoptable")),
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


def _apply(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    """An open page names its preview, and keeps it even if the same account makes another."""
    number = query.get("preview", "")
    shown = cluster_status.own(
        "preview", **{"pk": number} if number.isdecimal() and len(number) < 10 else {}
    )
    preview = (
        shown
        if shown and shown.state == Job.State.PASSED and not cluster_status.is_outdated(shown)
        else None
    )
    job = cluster_status.latest("apply", "rollback")
    if job and preview and not job.is_active and job.pk < preview.pk:
        job = None  # it was about an earlier change
    return {
        "job": job,
        "preview": preview,
        "plan": preview and Plan.from_json(preview.output["plan"]),
        "outdated": shown if shown and cluster_status.was_overtaken(shown) else None,
        "undoable": applied_plans.undoable(cluster_status.cluster),
    }


def _validate(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    return {
        "job": cluster_status.latest("validate"),
        "should_measure": cluster_status.wiring.ends and not cluster_status.running,
    }


def _launch(cluster_status: ClusterStatus, query: QueryDict) -> Context:
    job, own = cluster_status.latest("launch"), cluster_status.own("launch")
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


CONTEXTS: dict[str, Callable[[ClusterStatus, QueryDict], Context]] = dict(
    zip(STEPS, (_nodes, _cables, _network, _apply, _validate, _launch), strict=True)
)
# How many of the first steps must be done for this one to make sense. A hand-made network may be validated as it is.
NEEDS = {"nodes": 0, "cables": 1, "network": 2, "apply": 2, "validate": 1, "launch": 1}
