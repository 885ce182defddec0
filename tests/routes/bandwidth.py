"""The bandwidth matrix, and PFC and ECN."""

from tests.routes import Route

JOBS = dict.fromkeys(("lossless_preview", "lossless"), "operator")
PREVIEW = 310

ROUTES = [
    Route("GET /clusters/<name>/bandwidth", "viewer"),
    Route("GET /clusters/<name>/lossless/<pk>", "viewer", at={"pk": PREVIEW}),
    Route("POST /clusters/<name>/preview-lossless", "operator"),
    Route("GET /api/v1/clusters/<cluster>/bandwidth", "viewer"),
]


def furnish(cluster):
    cluster.jobs.create(
        pk=PREVIEW,
        kind="lossless_preview",
        title="Preview",
        state="passed",
        output={"needed_on": ["spark1"]},
    )
