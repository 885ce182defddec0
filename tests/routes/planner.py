"""The planner and cluster files."""

from cluster.models.planner import ClusterPlan
from cluster.planner.layouts import design_of
from tests.routes import Route, each

PLANNED, FILE = {"name": "new", "nodes": 2}, {"name": "new", "text": "hosts: [one.local]"}

ROUTES = [
    *each("account", "GET /planner"),
    Route("GET /planner/sheet", "account", query={"nodes": 2}),
    Route("GET /planner/files", "account", query={"nodes": 2}),
    Route("GET /api/v1/planner", "account", query={"nodes": 2}),
    Route("GET /api/v1/planner/files", "account", query={"nodes": 2}),
    Route("POST /planner/create", "panel", body=PLANNED),
    Route("POST /api/v1/planner/clusters", "panel", body=PLANNED),
    Route("POST /import-cluster", "panel", body=FILE),
    Route("POST /api/v1/cluster-files", "panel", body=FILE),
    *each(
        "viewer",
        """
        GET /clusters/<name>/file
        GET /api/v1/clusters/<cluster>/file
        GET /api/v1/clusters/<cluster>/planned
        """,
    ),
    *each(
        "operator",
        """
        POST /clusters/<name>/planned/match
        POST /clusters/<name>/planned/drop
        DELETE /api/v1/clusters/<cluster>/planned
        """,
    ),
    Route("PUT /api/v1/clusters/<cluster>/planned", "operator", body={"units": {}}),
]


def furnish(cluster):
    ClusterPlan.objects.create(cluster=cluster, design=design_of("ring", 3).to_json())
