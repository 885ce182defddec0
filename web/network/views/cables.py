"""The Cables page. A cable is named by a port that it is plugged into, such as `spark1:0`."""

from django.http import Http404, HttpRequest, HttpResponse

from cluster.models.nodes import Cable, Cluster
from cluster.network.wiring import all_ports
from cluster.validation import cable_marks
from cluster.validation.history.speeds import readings_for
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import cable_edits
from tasks.team import notes
from web.core.forms import fields, override
from web.core.views import Context, cluster_action, cluster_page, go


def _cable(cluster: Cluster, key: str) -> Cable:
    for stored in cluster.cable_rows():
        if any(end.key == key for end in stored.as_wiring().ends):
            return stored
    raise Http404


@cluster_page("network/cables/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    written = {note.subject: note for note in status.cluster.notes.all()}
    recorded = notes.subjects(status.wiring)
    strays = [note for note in written.values() if note.subject not in recorded]
    return {
        "free": [end for end in all_ports(status.wiring.nodes) if not status.wiring.cable_at(end)],
        "notes": written,
        "strays": [(note, notes.version_of(note.text)) for note in strays],
    }


@cluster_page("network/cables/detail.html")
def detail(request: HttpRequest, status: ClusterStatus, end: str) -> Context:
    stored = _cable(status.cluster, end).as_wiring()
    cable = status.wiring.cable_at(stored.a) or stored  # with its switch's port
    plan = status.cluster.plan()
    addresses = plan.addresses if plan else {}
    return {
        "cable": cable,
        "mark": status.marks[cable],
        "results": cable_marks.results_for(cable, status.results),
        "readings": readings_for(cable, status.readings),
        "addresses": {port: [addresses.get(half) for half in port.halves] for port in cable.ends},
    }


@cluster_action
def add(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    cable_edits.add_cable(request.user, cluster, *fields(request, "a", "b", "override"))
    message = "The cable is recorded. Apply the network plan to give it addresses."
    return go(request, "cables", cluster, say=message)


@cluster_action
def remove(request: HttpRequest, cluster: Cluster, end: str) -> HttpResponse:
    cable_edits.remove_cable(request.user, _cable(cluster, end), override(request))
    return go(request, "cables", cluster, say="The cable is removed from the record.")
