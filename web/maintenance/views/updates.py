"""What is on offer for a cluster's nodes. Looking, updating and rebooting are jobs."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from tasks.maintenance import updates
from web.core.views import cluster_named, cluster_page, page
from web.monitoring.cluster_status import ClusterStatus


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    cluster_status, look = ClusterStatus(cluster), updates.last_look(cluster)
    update = updates.last_update(cluster)
    jobs = filter(None, (cluster_status.latest("offers", "reboot"), update))
    job = max(jobs, key=lambda job: job.pk, default=None)
    offers = {offer["node"]: offer for offer in look.output["offers"]} if look else {}
    due = [name for name, offer in offers.items() if offer["has_work"]]
    return cluster_page(
        request,
        "maintenance/updates/index.html",
        cluster_status,
        look=look,
        updated_before=update and not look,
        rows=[(node, offers.get(node.name)) for node in cluster.nodes.all()],
        due=due,
        effects=updates.effect_on_models(cluster, due),
        warnings=[
            result
            for result in look.as_results()
            if result.is_problem and result.check != "update.models"
        ]
        if look
        else [],
        job=None if job == look else job,
    )


of_cluster: list[URLPattern] = [path("updates", index, name="updates")]
of_panel: list[URLPattern] = []
