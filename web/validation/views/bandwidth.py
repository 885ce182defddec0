"""The Bandwidth page: the matrix of measured speeds, and the ports' counters."""

from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from cluster.models.jobs import Job
from cluster.nodes.facts.network.congestion import COUNTERS
from cluster.validation.reports import matrix
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network.setup.network_status import predates_change
from tasks.validation.kinds.validate import Validate
from web.core.forms import whole_number
from web.core.views import Context, cluster_page


def _counted(rows: list[matrix.Row]) -> list[matrix.Row]:
    return [row | {"cells": matrix.counter_cells(row)} for row in rows]


def _figures(job: Job) -> dict[str, Any]:
    output = Validate.output_of(job)
    flows, loads, ports = output.bandwidth, output.load, output.ports
    return {
        "map": matrix.heat_map(flows, ports),
        "flows": _counted(flows),
        "loads": [load | {"flows": _counted(load["flows"])} for load in loads],
        "ports": _counted(ports),
        "problems": matrix.problems(job.as_results()),
    }


@cluster_page("validation/bandwidth/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    """Show the last measurement or, with `?job=`, an earlier one."""
    number = whole_number(request.GET.get("job", ""))
    shown = status.measurement
    if number is not None:
        shown = get_object_or_404(status.cluster.jobs, kind=Validate.kind, pk=number)
    return {
        "shown": shown,
        "outdated": shown and predates_change(shown, status.cluster),
        "shades": matrix.SHADES,
        "job": status.validating or status.failed_measurement,
        "counters": COUNTERS,
        "switched": any(cable.switch for cable in status.wiring.cables),
        "agreement": [result for result in status.results if result.check == "lossless.agree"],
        **(_figures(shown) if shown else {}),
    }
