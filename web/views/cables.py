"""A cluster's cables. A cable is named by a port that it is plugged into, such as `spark1:0`."""

from django.http import Http404, HttpRequest, HttpResponse

from cluster.fabric.wiring import PORTS, End
from cluster.history.speeds import readings_for
from cluster.models import Cable, Cluster
from tasks import inventory
from tasks.sharing import notes
from web.picture import marks
from web.standing import Standing
from web.views.common import action, cluster_named, cluster_page, go, override, page, person


def _cable(cluster: Cluster, key: str) -> Cable:
    for stored in cluster.cables.prefetch_related("plugs__node"):
        if any(end.key == key for end in stored.as_wiring().ends):
            return stored
    raise Http404


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    standing = Standing(cluster_named(request, name))
    ends = (End(node, port) for node in standing.wiring.nodes for port in PORTS)
    free = [end for end in ends if not standing.wiring.cable_at(end)]
    written, recorded = (
        {note.subject: note for note in standing.cluster.notes.all()},
        notes.subjects(standing.wiring),
    )
    strays = [
        (note, notes.version_of(note.text))
        for subject, note in written.items()
        if subject not in recorded
    ]
    return cluster_page(
        request, "cables/index.html", standing, free=free, notes=written, strays=strays
    )


@page
def detail(request: HttpRequest, name: str, end: str) -> HttpResponse:
    standing = Standing(cluster_named(request, name))
    stored = _cable(standing.cluster, end).as_wiring()
    cable = standing.wiring.cable_at(stored.a) or stored  # with its switch's port
    plan = standing.cluster.plan()
    return cluster_page(
        request,
        "cables/detail.html",
        standing,
        cable=cable,
        mark=standing.marks[cable],
        results=marks.results_for(cable, standing.results),
        readings=readings_for(cable, standing.readings),
        addresses={
            end: [plan and plan.addresses.get(half) for half in end.halves] for end in cable.ends
        },
    )


@action
def add(request: HttpRequest, name: str) -> HttpResponse:
    a, b = request.POST.get("a", ""), request.POST.get("b", "")
    inventory.add_cable(person(request), cluster_named(request, name), a, b, override(request))
    return go(
        request,
        "cables",
        name,
        say="The cable is recorded. Apply the network plan to give it addresses.",
    )


@action
def remove(request: HttpRequest, name: str, end: str) -> HttpResponse:
    inventory.remove_cable(
        person(request), _cable(cluster_named(request, name), end), override(request)
    )
    return go(request, "cables", name, say="The cable is removed from the record.")
