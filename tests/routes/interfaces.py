"""The API's reference, metrics, and the routes that give scripts what pages show."""

from tests.routes import Route, each

FILE = {"path": "notes.txt"}

ROUTES = [
    *each(
        "account",
        """
        GET /metrics
        GET /api/v1/docs
        GET /api/v1/job-kinds
        POST /api/v1/recipes/<recipe>/check
        """,
    ),
    *each(
        "viewer",
        """
        GET /api/v1/clusters/<cluster>/setup
        GET /api/v1/clusters/<cluster>/cables/<cable>
        GET /api/v1/clusters/<cluster>/plans
        GET /api/v1/clusters/<cluster>/runs
        GET /api/v1/jobs/<job>/log
        """,
    ),
    Route("GET /api/v1/clusters/<cluster>/faults", "viewer"),
    Route("PUT /api/v1/clusters/<cluster>/faults/<node>/<fault>", "operator"),
    Route("DELETE /api/v1/clusters/<cluster>/faults/<node>/<fault>", "operator"),
    Route("GET /api/v1/recipes/<recipe>/file", "account", query=FILE),
    Route("PUT /api/v1/recipes/<recipe>/file", "panel", query=FILE, body={"pieces": []}),
    Route("DELETE /api/v1/recipes/<recipe>/file", "panel", query=FILE),
]
