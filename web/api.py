"""The HTTP API, version 1."""

from web.core.api import errors
from web.core.api.guard import SECURITY, StrictParser
from web.core.api.openapi import DescribedAPI
from web.jobs import api as jobs
from web.maintenance.api import repair, updates
from web.network.api import growth, switches
from web.nodes import api as clusters
from web.panel.api import demo, security
from web.planner import api as planner
from web.recipes.api import catalogue, recipes
from web.serving.api import benchmarks, deployments, storage
from web.team.api import people, sharing
from web.validation.api import explain, history, matrix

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
    deployments,
    history,
    repair,
    updates,
    explain,
    demo,
    recipes,
    storage,
    benchmarks,
    catalogue,
    switches,
    matrix,
    planner,
    people,
    sharing,
    security,
):
    api.add_router("", area.router)
