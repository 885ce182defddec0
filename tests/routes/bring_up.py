"""Clusters, their nodes, cables, jobs and history."""

from datetime import time

from django.utils import timezone

from cluster.models.monitoring import Destination
from tests.routes import Route, each

JOBS = {
    **dict.fromkeys(("enrol", "find"), "panel"),
    "remove": "admin",
    **dict.fromkeys(
        ("discover", "watch", "preview", "apply", "rollback", "recover", "validate"), "operator"
    ),
    **dict.fromkeys(("repair_preview", "repair", "reboot", "offers", "update"), "operator"),
}

ROUTES = [
    Route("GET /healthz", "open", also=(503,)),
    Route("GET /api/v1/", "account", also=(404,)),
    *each(
        "account",
        """
        GET /
        GET /jobs
        GET /explain
        POST /explain-text
        GET /api/v1/openapi.json
        GET /api/v1/clusters
        GET /api/v1/jobs
        POST /api/v1/explain
        """,
    ),
    *each(
        "viewer",
        """
        GET /clusters/<name>/
        GET /clusters/<name>/settings
        GET /clusters/<name>/setup
        GET /clusters/<name>/setup/<step>
        GET /clusters/<name>/nodes
        GET /clusters/<name>/nodes/<node>
        GET /clusters/<name>/cables
        GET /clusters/<name>/cables/<end>
        GET /clusters/<name>/network
        GET /clusters/<name>/jobs
        GET /clusters/<name>/history
        GET /clusters/<name>/compare
        GET /clusters/<name>/vitals
        GET /clusters/<name>/repairs
        GET /clusters/<name>/updates
        GET /clusters/<name>/jobs/<pk>/report
        GET /clusters/<name>/faults
        GET /jobs/<pk>
        GET /jobs/<pk>/log
        GET /jobs/<pk>/earlier
        GET /api/v1/clusters/<cluster>
        GET /api/v1/clusters/<cluster>/nodes
        GET /api/v1/clusters/<cluster>/nodes/<node>
        GET /api/v1/clusters/<cluster>/cables
        GET /api/v1/clusters/<cluster>/plan
        GET /api/v1/clusters/<cluster>/baseline
        GET /api/v1/clusters/<cluster>/compare
        GET /api/v1/clusters/<cluster>/speeds
        GET /api/v1/clusters/<cluster>/watcher
        GET /api/v1/clusters/<cluster>/schedules
        GET /api/v1/clusters/<cluster>/acceptances
        GET /api/v1/clusters/<cluster>/updates
        GET /api/v1/clusters/<cluster>/report
        GET /api/v1/jobs/<job>
        GET /api/v1/jobs/<job>/events
        GET /api/v1/jobs/<job>/earlier
        """,
    ),
    Route("GET /clusters/<name>/repairs/<pk>", "viewer", at={"pk": 8}),
    *each(
        "operator",
        """
        POST /clusters/<name>/describe
        POST /clusters/<name>/add-cable
        POST /clusters/<name>/cables/<end>/remove
        POST /clusters/<name>/start/<kind>
        POST /clusters/<name>/history/<pk>/baseline
        POST /clusters/<name>/watcher
        POST /clusters/<name>/add-schedule
        POST /clusters/<name>/schedules/<pk>/remove
        POST /clusters/<name>/accept
        POST /clusters/<name>/acceptances/<pk>/revoke
        POST /clusters/<name>/faults/inject
        POST /clusters/<name>/faults/clear
        POST /jobs/<pk>/cancel
        PATCH /api/v1/clusters/<cluster>
        POST /api/v1/clusters/<cluster>/cables
        DELETE /api/v1/clusters/<cluster>/cables/<cable>
        PUT /api/v1/clusters/<cluster>/baseline
        PATCH /api/v1/clusters/<cluster>/watcher
        POST /api/v1/clusters/<cluster>/schedules
        DELETE /api/v1/clusters/<cluster>/schedules/<schedule>
        POST /api/v1/clusters/<cluster>/acceptances
        POST /api/v1/clusters/<cluster>/acceptances/<acceptance>/revoke
        POST /api/v1/jobs/<job>/cancel
        """,
    ),
    Route("POST /clusters/<name>/preview-repair", "operator", body={"setting": "earlyoom"}),
    Route("POST /api/v1/jobs", "operator", body={"cluster": "lab", "kind": "validate"}),
    *each(
        "admin",
        """
        POST /clusters/<name>/delete
        POST /clusters/<name>/nodes/<node>/edit
        POST /jobs/<pk>/delete
        DELETE /api/v1/clusters/<cluster>
        PATCH /api/v1/clusters/<cluster>/nodes/<node>
        DELETE /api/v1/jobs/<job>
        """,
    ),
    *each(
        "panel",
        """
        POST /add-cluster
        POST /clusters/<name>/nodes/<node>/accept-key
        GET /notifications
        POST /add-destination
        POST /notifications/<pk>/test
        POST /notifications/<pk>/remove
        POST /api/v1/clusters
        POST /api/v1/clusters/<cluster>/nodes/<node>/host-key
        GET /api/v1/destinations
        POST /api/v1/destinations
        POST /api/v1/destinations/<destination>/test
        DELETE /api/v1/destinations/<destination>
        """,
    ),
]


def furnish(cluster):
    text = cluster.description
    cluster.schedules.create(pk=1, every="day", at=time(3), zone="UTC", due_at=timezone.now())
    cluster.acceptances.create(pk=1, key=text, summary=text, reason=text, accepted_by=text)
    Destination.objects.create(
        pk=1, name=text, service=text, sealed_url="does not open, so nothing is sent"
    )
