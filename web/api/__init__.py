"""The HTTP API, version 1."""

from web.api import (
    benchmarks,
    catalogue,
    clusters,
    demo,
    errors,
    explain,
    growth,
    history,
    imports,
    jobs,
    matrix,
    planner,
    repair,
    security,
    serving,
    sharing,
    storage,
    switches,
    team,
    updates,
)
from web.api.guard import SECURITY, StrictParser
from web.api.openapi import DescribedAPI

api = DescribedAPI(
    title="Patchbay",
    version="1",
    urls_namespace="api",
    parser=StrictParser(),
    openapi_extra=SECURITY,
)
errors.handle_in(api)
for area in (
    clusters,
    jobs,
    growth,
    serving,
    history,
    repair,
    updates,
    explain,
    demo,
    imports,
    storage,
    benchmarks,
    catalogue,
    switches,
    matrix,
    planner,
    team,
    sharing,
    security,
):
    api.add_router("", area.router)
