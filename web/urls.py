"""Every address. Each needs a login unless its view says otherwise."""

from django.contrib.auth.views import LogoutView
from django.urls import include, path

from web.api import api
from web.core.middleware import API_PREFIX
from web.jobs import views
from web.maintenance.views import repair, updates
from web.monitoring import views as metrics
from web.network.views import addresses, cables, growth, switches
from web.nodes.views import clusters, nodes, wizard
from web.panel.views import demo, health, security
from web.planner import views as planner
from web.recipes.views import catalogue, imports, recipes
from web.serving.views import benchmarks, deployments, running, storage
from web.team import urls
from web.team.views import login, sharing
from web.team.views import people as members
from web.validation.views import explain, history, matrix

handler400 = "web.core.error_pages.bad_request"
handler500 = "web.core.error_pages.server_error"

# These name their own addresses.
AREAS = (
    growth,
    history,
    repair,
    updates,
    explain,
    demo,
    imports,
    storage,
    running,
    benchmarks,
    catalogue,
    switches,
    matrix,
    planner,
    urls,
    sharing,
    security,
)

of_cluster = [
    path("", clusters.overview, name="cluster"),
    path("settings", clusters.settings, name="cluster-settings"),
    path("describe", clusters.describe, name="cluster-describe"),
    path("delete", clusters.delete, name="cluster-delete"),
    path("setup", wizard.resume, name="setup"),
    path("setup/<str:step>", wizard.step, name="step"),
    path("nodes", nodes.index, name="nodes"),
    path("nodes/<str:node>", nodes.detail, name="node"),
    path("nodes/<str:node>/edit", nodes.edit, name="node-edit"),
    path("nodes/<str:node>/accept-key", nodes.accept_key, name="node-accept-key"),
    path("cables", cables.index, name="cables"),
    path("add-cable", cables.add, name="cable-add"),
    path("cables/<str:end>", cables.detail, name="cable"),
    path("cables/<str:end>/remove", cables.remove, name="cable-remove"),
    path("network", addresses.index, name="network"),
    path("deployments", deployments.index, name="deployments"),
    path("deployments/<int:pk>", deployments.detail, name="deployment"),
    path("deployments/<int:pk>/forget", deployments.forget, name="deployment-forget"),
    path("jobs", views.index, name="cluster-jobs"),
    path("start/<str:kind>", views.start, name="start"),
    *(route for area in AREAS for route in area.of_cluster),
]

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("metrics", metrics.scrape, name="metrics"),
    path(API_PREFIX, api.urls),
    path("login", login.Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("join/<str:secret>", login.join, name="join"),
    path("password", login.PasswordChange.as_view(), name="password"),
    path("people", members.index, name="people"),
    path("people/invite", members.invite, name="invite"),
    path("", clusters.index, name="clusters"),
    path("add-cluster", clusters.create, name="cluster-add"),
    path("clusters/<str:name>/", include(of_cluster)),
    path("jobs", views.index, name="jobs"),
    path("jobs/<int:pk>", views.detail, name="job"),
    path("jobs/<int:pk>/log", views.log, name="job-log"),
    path("jobs/<int:pk>/earlier", views.earlier, name="job-earlier"),
    path("jobs/<int:pk>/cancel", views.cancel, name="job-cancel"),
    path("jobs/<int:pk>/delete", views.delete, name="job-delete"),
    path("recipes", recipes.index, name="recipes"),
    path("add-recipe", recipes.add, name="recipe-add"),
    path("recipes/<str:name>", recipes.detail, name="recipe"),
    path("recipes/<str:name>/save", recipes.save, name="recipe-save"),
    path("recipes/<str:name>/approve", recipes.approve, name="recipe-approve"),
    path("recipes/<str:name>/delete", recipes.delete, name="recipe-delete"),
    *(route for area in AREAS for route in area.of_panel),
]
