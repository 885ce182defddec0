"""The API for stored switches. Reading and changing a switch are jobs."""

from datetime import datetime
from functools import partial

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status
from pydantic import Field

from cluster.models import network
from cluster.network.switches.switching import Model
from tasks.network import switches
from web.core.api import lookup
from web.core.api.paging import Page
from web.core.api.schemas import BasedOn, Body, Json, Override, Version, list_of

router = Router(tags=["network"])

ONE = "/clusters/{cluster}/switches/{switch}"


class Switch(Schema):
    name: str
    model: str
    title: str
    address: str
    user: str
    has_password: bool
    certificate: str | None
    offered_certificate: str | None = Field(description="One that nobody has accepted yet.")
    routeros: str | None
    seen_at: datetime | None
    ports: list[Json] = Field(description="As last read.")
    checklist: list[str] = Field(description="What to set by hand, if Patchbay has no login.")
    version: Version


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
    based_on: BasedOn = None


class SwitchCertificate(Body):
    fingerprint: str


class SwitchPlug(Body):
    port: str
    far: str = Field(
        description="A node's port, `spark1:0`, or another switch's, `switch2:qsfp56-2-1`."
    )
    override: Override = ""


def _named(request: HttpRequest, cluster: str, name: str) -> network.Switch:
    rows = lookup.cluster(request, cluster).switches.all()
    return lookup.named(rows, "switch", name, "Add it with `patchbay switch add`.")


@router.get("/clusters/{cluster}/switches", response=list_of("switches", Switch))
def list_switches(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    row = lookup.cluster(request, cluster)
    switching = row.switching()
    return page.of(
        "switches", row.switches.all(), "pk", partial(switches.describe, switching=switching)
    )


@router.post("/clusters/{cluster}/switches", response={201: Switch})
def add_switch(request: HttpRequest, cluster: str, body: NewSwitch) -> Status[Json]:
    """Store a switch. Its password is sent to it only once its certificate is accepted."""
    row = lookup.cluster(request, cluster)
    connection = switches.Connection(body.address, body.user, body.password)
    added = switches.add(request.user, row, body.name, body.model, connection, body.fingerprint)
    return Status(201, switches.describe(added, row.switching()))


@router.get(ONE, response=Switch)
def get_switch(request: HttpRequest, cluster: str, switch: str) -> Json:
    row = _named(request, cluster, switch)
    return switches.describe(row, row.cluster.switching())


@router.patch(ONE, response=Switch)
def edit_switch(request: HttpRequest, cluster: str, switch: str, body: SwitchEdit) -> Json:
    """Edit a switch. What is left out stays."""
    row = _named(request, cluster, switch)
    address = switches.address_of(row) if body.address is None else body.address
    connection = switches.Connection(address, body.user or row.user, body.password)
    switches.edit(request.user, row, body.model or row.model, connection, body.based_on)
    return get_switch(request, cluster, switch)


@router.delete(ONE, response={204: None})
def remove_switch(request: HttpRequest, cluster: str, switch: str, override: str = "") -> None:
    """Forget a switch. It keeps its settings."""
    switches.remove(request.user, _named(request, cluster, switch), override)


@router.post(f"{ONE}/certificate", response=Switch)
def accept_switch_certificate(
    request: HttpRequest, cluster: str, switch: str, body: SwitchCertificate
) -> Json:
    """Pin the certificate with this SHA-256."""
    switches.accept_certificate(request.user, _named(request, cluster, switch), body.fingerprint)
    return get_switch(request, cluster, switch)


@router.post(f"{ONE}/ports", response=Switch)
def plug_switch_port(request: HttpRequest, cluster: str, switch: str, body: SwitchPlug) -> Json:
    """Record what is in a port. On a switch that is read, what is seen there replaces it."""
    switches.plug(
        request.user, _named(request, cluster, switch), body.port, body.far, body.override
    )
    return get_switch(request, cluster, switch)


@router.delete(f"{ONE}/ports", response={204: None})
def unplug_switch_port(
    request: HttpRequest, cluster: str, switch: str, port: str, override: str = ""
) -> None:
    """Forget what is in a port."""
    switches.unplug(request.user, _named(request, cluster, switch), port, override)


@router.get(f"{ONE}/commands")
def get_switch_commands(
    request: HttpRequest, cluster: str, switch: str, lossless: bool = False
) -> Json:
    """Get the RouterOS commands that set it up from its factory state."""
    return {"commands": switches.commands(_named(request, cluster, switch), lossless)}
