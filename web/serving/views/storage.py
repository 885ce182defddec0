"""The Storage page: the models in the nodes' caches."""

from django.http import HttpRequest

from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.serving.overview import storage_overview
from web.core.views import Context, cluster_page


@cluster_page("serving/storage/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    return storage_overview(request.user, status.cluster)
