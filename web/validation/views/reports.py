"""The downloads of a validation's report and bundle."""

from typing import cast

from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from cluster.text import listed
from web.core.views import cluster_named, page
from web.validation import downloads


@page
def report(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    format = request.GET.get("format", "html")
    if format not in downloads.FILES:
        fix = f"Choose from {listed(downloads.FILES)}."
        raise Problem("report.format", "There is no such format.", fix)
    identify = request.GET.get("identify") == "true"
    return downloads.report_file(cluster, pk, cast(downloads.Format, format), identify)


@page
def bundle(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    identify = request.GET.get("identify") == "true"
    return downloads.bundle_file(cluster_named(request, name), pk, identify)
