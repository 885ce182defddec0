"""The planner, a cluster's plan, and cluster files."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import URLPattern, path

from cluster import access
from cluster.nodes.host_lists import MAX_NODES
from cluster.planner import guidance, parts
from cluster.planner.formats import MAX_BYTES
from cluster.planner.models import families
from cluster.planner.study import Study, study
from cluster.results import Problem, results_of
from cluster.text import decode
from tasks.planner import cluster_files
from web.core import downloads
from web.core.views import action, cluster_named, go, page, person, refuse, stay
from web.network.picture import marks
from web.planner import downloads as plan_downloads

FIRST_COUNT = 4  # the fewest at which the choice of layout matters


def _count(query: QueryDict) -> int | None:
    text = query.get("nodes", "").strip()
    if text and not (text.isdecimal() and len(text) < 6):
        raise Problem(
            "plan.nodes",
            f"“{text[:40]}” is not a number of units.",
            f"Give one from 1 to {MAX_NODES}.",
        )
    return int(text) if text else None


def _shown(studied: Study) -> dict[str, Any]:
    options = [
        (one, one.design.wiring, marks.planned(one.design.wiring)) for one in studied.options
    ]
    chosen, wiring, planned = next(row for row in options if row[0] is studied.chosen)
    shown = {
        "study": studied,
        "options": options,
        "chosen": chosen,
        "wiring": wiring,
        "marks": planned,
    }
    return shown | {"prices_of": parts.PRICES_OF, "guidance": guidance}


@page
def index(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "viewer")
    query, known = request.GET, families()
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
        studied = study(
            FIRST_COUNT if count is None and not wanted else count, query.get("layout", ""), wanted
        )
    except Problem as problem:
        return render(
            request, "planner/index.html", context | {"results": results_of(problem)}, status=400
        )
    columns = [{one.entry.name: one for one in option.fittings} for option in studied.options]
    names = {name for wish in studied.wishes for name in wish.recipes} or columns[0]
    recipes = [[column[name] for column in columns] for name in sorted(names)]
    return render(request, "planner/index.html", context | _shown(studied) | {"recipes": recipes})


@page
def sheet(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "viewer")
    try:
        studied = study(_count(request.GET), request.GET.get("layout", ""), recipes=False)
    except Problem as problem:
        return refuse(request, problem, 400)
    return render(request, "planner/sheet.html", _shown(studied))


@page
def files(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "viewer")
    try:
        return plan_downloads.plan_files(
            study(_count(request.GET), request.GET.get("layout", ""), recipes=False)
        )
    except Problem as problem:
        return refuse(request, problem, 400)


@action
def create(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "admin")
    form = request.POST
    name, layout = form.get("name", ""), form.get("layout", "")
    return go(
        request,
        "setup",
        cluster_files.create_planned(person(request), name, _count(form) or 0, layout).name,
    )


@action
def import_file(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "admin")
    text, upload = request.POST.get("text", ""), request.FILES.get("file")
    if bool(upload) == bool(text.strip()):
        raise Problem(
            "import.file",
            "A cluster needs one file to import.",
            "Give either a file or pasted text.",
        )
    if upload:
        text = decode(upload.read(4 * MAX_BYTES))
    name, file_name = request.POST.get("name", ""), (upload.name or "") if upload else ""
    cluster, remarks = cluster_files.import_cluster(person(request), text, name, file_name)
    messages.success(request, f"{cluster} is imported.")
    for remark in remarks:
        (messages.warning if remark.is_problem else messages.info)(
            request, f"{remark.summary} {remark.fix}"
        )
    return go(request, "setup", cluster.name)


@page
def export(request: HttpRequest, name: str) -> HttpResponse:
    text = cluster_files.export_cluster(person(request), cluster_named(request, name))
    return downloads.whole(f"{name}.yaml", "application/yaml; charset=utf-8", text)


@action
def match(request: HttpRequest, name: str) -> HttpResponse:
    chosen = dict(zip(request.POST.getlist("unit"), request.POST.getlist("node"), strict=False))
    cluster_files.assign(person(request), cluster_named(request, name), chosen)
    return stay(request, "setup", name)


@action
def drop(request: HttpRequest, name: str) -> HttpResponse:
    cluster_files.drop_plan(person(request), cluster_named(request, name))
    return stay(request, "setup", name)


of_cluster: list[URLPattern] = [
    path("file", export, name="cluster-export"),
    path("planned/match", match, name="planned-match"),
    path("planned/drop", drop, name="planned-drop"),
]
of_panel: list[URLPattern] = [
    path("planner", index, name="planner"),
    path("planner/sheet", sheet, name="planner-sheet"),
    path("planner/files", files, name="planner-files"),
    path("planner/create", create, name="planner-create"),
    path("import-cluster", import_file, name="cluster-import"),
]
