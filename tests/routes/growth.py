from tests.routes import Route

ROUTES = [
    Route("GET /clusters/<name>/grow", "viewer"),
    Route("GET /api/v1/clusters/<cluster>/growth", "viewer"),
]
