"""A cluster's cables. A cable is named by a port that it is plugged into, such as `spark1:0`."""

from django.http import Http404, HttpRequest, HttpResponse

from cluster.models.nodes import Cable, Cluster
from cluster.network.wiring import PORTS, End
from cluster.validation.history.speeds import readings_for
from tasks.network import cable_edits
from tasks.team import notes
from web.core.views import action, cluster_named, cluster_page, go, override, page, person
from web.monitoring.cluster_status import ClusterStatus
from web.network.picture import marks


def _cable(cluster: Cluster, key: str) -> Cable:
    for stored in cluster.cables.prefetch_related("plugs__node"):
        if any(end.key == key for end in stored.as_wiring().ends):
            return stored
    raise Http404


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    ends = (End(node, port) for node in cluster_status.wiring.nodes for port in PORTS)
    free = [end for end in ends if not cluster_status.wiring.cable_at(end)]
    written, recorded = (
        {note.subject: note for note in cluster_status.cluster.notes.all()},
        notes.subjects(cluster_status.wiring),
    )
    strays = [
        (note, notes.version_of(note.text))
        for subject, note in written.items()
        if subject not in recorded
    ]
    return cluster_page(
        request,
        "network/cables/index.html",
        cluster_status,
        free=free,
        notes=written,
        strays=strays,
    )


@page
def detail(request: HttpRequest, name: str, end: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    stored = _cable(cluster_status.cluster, end).as_wiring()
    cable = cluster_status.wiring.cable_at(stored.a) or stored  # with its switch's port
    plan = cluster_status.cluster.plan()
    return cluster_page(
        request,
        "network/cables/detail.html",
        cluster_status,
        cable=cable,
        mark=cluster_status.marks[cable],
        results=marks.results_for(cable, cluster_status.results),
        readings=readings_for(cable, cluster_status.readings),
        addresses={
            end: [plan and plan.addresses.get(half) for half in end.halves] for end in cable.ends
        },
    )


@action
def add(request: HttpRequest, name: str) -> HttpResponse:
    a, b = request.POST.get("a", ""), request.POST.get("b", "")
    cable_edits.add_cable(person(request), cluster_named(request, name), a, b, override(request))
    return go(
        request,
        "cables",
        name,
        say="The cable is recorded. Apply the network plan to give it addresses.",
    )


@action
def remove(request: HttpRequest, name: str, end: str) -> HttpResponse:
    cable_edits.remove_cable(
        person(request), _cable(cluster_named(request, name), end), override(request)
    )
    return go(request, "cables", name, say="The cable is removed from the record.")
