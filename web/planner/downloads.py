"""Sends a layout's files as a zip archive."""

from django.http import HttpResponse

from cluster.planner.comparison import Comparison
from cluster.planner.files import zipped
from web.core import downloads


def plan_files(study: Comparison) -> HttpResponse:
    folder = f"plan-{study.count}-{study.chosen.name}"
    return downloads.whole(f"{folder}.zip", "application/zip", zipped(study.chosen.files, folder))
