from django.contrib.auth.models import User
from django.utils import timezone

from cluster import audit
from tests.routes import Route, each

ROUTES = [
    *each(
        "account",
        """
        GET /audit
        GET /audit/export
        GET /api/v1/audit
        GET /api/v1/audit/export
        GET /api/v1/activity
        POST /notices/<pk>/dismiss
        """,
    ),
    *each(
        "viewer",
        """
        GET /clusters/<name>/reservations
        GET /clusters/<name>/audit
        GET /clusters/<name>/audit/export
        GET /api/v1/clusters/<cluster>/reservations
        GET /api/v1/clusters/<cluster>/notes
        """,
    ),
    Route("GET /api/v1/clusters/<cluster>/notes/<subject>", "viewer", at={"subject": "spark1"}),
    Route(
        "PUT /api/v1/clusters/<cluster>/notes/<subject>",
        "operator",
        {"text": "new"},
        at={"subject": "spark1:0"},
    ),
    Route("DELETE /api/v1/me/notices/<notice>", "own-account", also=(404,)),
    Route("POST /clusters/<name>/note", "operator", {"subject": "spark1", "text": "new"}),
    Route("POST /clusters/<name>/reserve", "operator", {"nodes": "spark1", "until": "2h"}),
    Route(
        "POST /api/v1/clusters/<cluster>/reservations",
        "operator",
        {"nodes": ["spark1"], "until": "2h"},
    ),
    Route("POST /clusters/<name>/reservations/<pk>/release", "operator"),
    Route("DELETE /api/v1/clusters/<cluster>/reservations/<reservation>", "operator"),
]


def furnish(cluster):
    text, holder = cluster.description, User.objects.create(username="holder")
    until = timezone.now()  # over, or it would refuse the jobs of the walk
    cluster.reservations.create(pk=1, holder=holder, until=until, note=text[:200]).nodes.add(
        cluster.nodes.last()
    )
    for subject in ("spark1", "gone:0"):
        cluster.notes.create(subject=subject, text=text, saved_by=text[:150])
    audit.record(holder, "note.edit", text, cluster, before={text: text}, after=[text])
