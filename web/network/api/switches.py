"""Stored switches. Checking and changing them are jobs, of the kinds `switch_preview` and `switch_apply`."""

from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import Field

from cluster.models.network import Switch
from cluster.network.switches.switching import Model
from cluster.text import listed
from tasks.network import switches
from web.core.api import lookup
from web.core.api.errors import Missing
from web.core.api.paging import Page
from web.core.api.shapes import Body, Json, Override
from web.network.switch_shapes import shape

router = Router(tags=["switches"])

ONE = "/clusters/{cluster}/switches/{switch}"


class NewSwitch(Body):
    name: str
    model: Model = "crs812"
    address: str = Field(
        "",
        description="HOST or HOST:PORT of its HTTPS service. Without it, Patchbay does not log in.",
    )
    user: str = "admin"
    password: str | None = None
    fingerprint: str = Field("", description="The SHA-256 of its certificate, if you have it.")


class SwitchEdit(Body):
    model: Model | None = None
    address: str | None = Field(None, description="Empty forgets the login.")
    user: str | None = None
    password: str | None = None
    based_on: str | None = None


class SwitchCertificate(Body):
    fingerprint: str


class SwitchPlug(Body):
    port: str
    far: str = Field(
        description="A node's port, `spark1:0`, or another switch's, `switch2:qsfp56-2-1`."
    )
    override: Override = ""


def _named(request: HttpRequest, cluster: str, name: str) -> Switch:
    rows = list(lookup.cluster(request, cluster).switches.all())
    found = next((row for row in rows if row.name.lower() == name.lower()), None)
    if found:
        return found
    fix = f"Choose from {listed(rows)}." if rows else "Add it with `patchbay switch add`."
    raise Missing("switch.missing", f"There is no switch named “{name[:80]}”.", fix)


def _shape(row: Switch) -> Json:
    return shape(row, row.cluster.switching())


@router.get("/clusters/{cluster}/switches")
def list_switches(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """Each with its ports as last read, or its checklist."""
    row = lookup.cluster(request, cluster)
    switching = row.switching()
    return page.of("switches", row.switches.all(), lambda switch: shape(switch, switching), by="pk")


@router.post("/clusters/{cluster}/switches", response={201: Json})
def add_switch(request: HttpRequest, cluster: str, body: NewSwitch) -> Status[Json]:
    """Its password is sent to it only once its certificate has been accepted."""
    connection, row = (
        switches.Connection(body.address, body.user, body.password),
        lookup.cluster(request, cluster),
    )
    return Status(
        201,
        _shape(
            switches.add(request.user, row, body.name, body.model, connection, body.fingerprint)
        ),
    )


@router.get(ONE)
def get_switch(request: HttpRequest, cluster: str, switch: str) -> Json:
    """`offered_certificate` is one that it has shown, and nobody has accepted."""
    return _shape(_named(request, cluster, switch))


@router.patch(ONE)
def edit_switch(request: HttpRequest, cluster: str, switch: str, body: SwitchEdit) -> Json:
    """What is left out stays."""
    row = _named(request, cluster, switch)
    address = switches.address_of(row) if body.address is None else body.address
    connection = switches.Connection(address, body.user or row.user, body.password)
    switches.edit(request.user, row, body.model or row.model, connection, body.based_on)
    return _shape(row)


@router.delete(ONE, response={204: None})
def remove_switch(request: HttpRequest, cluster: str, switch: str, override: str = "") -> None:
    """The switch keeps its settings."""
    switches.remove(request.user, _named(request, cluster, switch), override)


@router.post(f"{ONE}/certificate")
def accept_switch_certificate(
    request: HttpRequest, cluster: str, switch: str, body: SwitchCertificate
) -> Json:
    """Pins the certificate with this SHA-256."""
    switches.accept_certificate(
        request.user, row := _named(request, cluster, switch), body.fingerprint
    )
    return _shape(row)


@router.post(f"{ONE}/ports")
def plug_switch_port(request: HttpRequest, cluster: str, switch: str, body: SwitchPlug) -> Json:
    """Records what is in a port. On a switch that is read, what is seen there replaces it."""
    switches.plug(
        request.user, row := _named(request, cluster, switch), body.port, body.far, body.override
    )
    return _shape(row)


@router.delete(f"{ONE}/ports", response={204: None})
def unplug_switch_port(
    request: HttpRequest, cluster: str, switch: str, port: str, override: str = ""
) -> None:
    """Forgets what is in a port."""
    switches.unplug(request.user, _named(request, cluster, switch), port, override)


@router.get(f"{ONE}/commands")
def get_switch_commands(
    request: HttpRequest, cluster: str, switch: str, lossless: bool = False
) -> Json:
    """The RouterOS commands that set it up from its factory state."""
    return {"commands": switches.commands(_named(request, cluster, switch), lossless)}
