"""The Planner page, the forms for a cluster's plan, and the import and export of cluster files."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from cluster import access
from cluster.models.nodes import Cluster
from cluster.nodes.host_lists import MAX_NODES
from cluster.planner import guidance, parts
from cluster.planner.comparison import Comparison, compare_layouts
from cluster.planner.files import zipped
from cluster.planner.formats import MAX_BYTES
from cluster.planner.models import families
from cluster.results import Problem
from cluster.text import decode
from cluster.validation import cable_marks
from tasks.planner import cluster_files
from web.core import downloads
from web.core.forms import fields, whole_number
from web.core.views import Context, action, cluster_action, cluster_named, go, page, stay

FIRST_COUNT = 4  # the fewest at which the choice of layout matters


def _count(query: QueryDict) -> int | None:
    text = query.get("nodes", "").strip()
    count = whole_number(text, max_digits=5)
    if text and count is None:
        summary = f"“{text[:40]}” is not a number of units."
        raise Problem("plan.nodes", summary, f"Give one from 1 to {MAX_NODES}.")
    return count


def _shown(studied: Comparison) -> Context:
    options = [
        (option, option.design.wiring, cable_marks.planned(option.design.wiring))
        for option in studied.options
    ]
    wiring = studied.chosen.design.wiring
    return {
        "study": studied,
        "options": options,
        "chosen": studied.chosen,
        "wiring": wiring,
        "marks": cable_marks.planned(wiring),
        "prices_of": parts.PRICES_OF,
        "guidance": guidance,
    }


def _study_layout(request: HttpRequest) -> Comparison:
    access.require(request.user, "viewer")
    return compare_layouts(_count(request.GET), request.GET.get("layout", ""), recipes=False)


@page
def index(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "viewer")
    query = request.GET
    known = families()
    wanted = [name for name in query.getlist("model") if name.strip()]
    context: dict[str, Any] = {
        "counts": [str(count) for count in range(1, MAX_NODES + 1)],
        "count": query.get("nodes", "") if wanted else query.get("nodes") or str(FIRST_COUNT),
        "families": known,
        "wanted": wanted,
        "other": ", ".join(name for name in wanted if name not in known),
        "guidance": guidance,
    }
    try:
        count = _count(query)
        studied = compare_layouts(
            FIRST_COUNT if count is None and not wanted else count, query.get("layout", ""), wanted
        )
    except Problem as problem:
        return render(
            request, "planner/index.html", context | {"results": problem.results}, status=400
        )
    columns = [{fit.entry.name: fit for fit in option.recipe_fits} for option in studied.options]
    names = {name for wish in studied.wanted_models for name in wish.recipes} or columns[0]
    recipes = [[column[name] for column in columns] for name in sorted(names)]
    return render(request, "planner/index.html", context | _shown(studied) | {"recipes": recipes})


@page
def sheet(request: HttpRequest) -> HttpResponse:
    return render(request, "planner/sheet.html", _shown(_study_layout(request)))


@page
def files(request: HttpRequest) -> HttpResponse:
    return plan_files(_study_layout(request))


def plan_files(study: Comparison) -> HttpResponse:
    folder = f"plan-{study.count}-{study.chosen.name}"
    return downloads.whole(f"{folder}.zip", "application/zip", zipped(study.chosen.files, folder))


@action
def create(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "admin")
    name, layout = fields(request, "name", "layout")
    cluster = cluster_files.create_planned(request.user, name, _count(request.POST) or 0, layout)
    return go(request, "setup", cluster)


@action
def import_file(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "admin")
    name, text = fields(request, "name", "text")
    upload = request.FILES.get("file")
    if bool(upload) == bool(text.strip()):
        fix = "Give either a file or pasted text."
        raise Problem("import.file", "A cluster needs one file to import.", fix)
    file_name = ""
    if upload:
        text = decode(upload.read(4 * MAX_BYTES))
        file_name = upload.name or ""
    cluster, remarks = cluster_files.import_cluster(request.user, text, name, file_name)
    messages.success(request, f"{cluster} is imported.")
    for remark in remarks:
        show = messages.warning if remark.is_problem else messages.info
        show(request, remark.with_fix)
    return go(request, "setup", cluster)


@page
def export(request: HttpRequest, name: str) -> HttpResponse:
    text = cluster_files.export_cluster(request.user, cluster_named(request, name))
    return downloads.whole(f"{name}.yaml", "application/yaml; charset=utf-8", text)


@cluster_action
def match(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    chosen = dict(zip(request.POST.getlist("unit"), request.POST.getlist("node"), strict=False))
    cluster_files.assign(request.user, cluster, chosen)
    return stay(request, "setup", cluster)


@cluster_action
def drop(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    cluster_files.drop_plan(request.user, cluster)
    return stay(request, "setup", cluster)
