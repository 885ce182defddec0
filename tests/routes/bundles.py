"""A validation's bundle."""

import gzip
import json

from cluster.models.validation import StoredEvidence
from cluster.validation.checks.evidence import Evidence
from cluster.validation.reports.bundle.contents import Bundle
from tests.routes import Route

ROUTES = [
    Route("GET /clusters/<name>/jobs/<pk>/bundle", "viewer"),
    Route("GET /api/v1/clusters/<cluster>/bundle", "viewer"),
]


def furnish(cluster):
    packed = gzip.compress(
        json.dumps(Bundle(Evidence({}, cluster.wiring()), ()).to_json()).encode()
    )
    for job in cluster.jobs.filter(kind="validate"):
        StoredEvidence.objects.create(job=job, packed=packed)
