"""The API for the demo's faults. The demo is imported late, so that a real panel never loads it."""

from django.http import HttpRequest
from ninja import Router

from web.core.api import lookup
from web.core.api.schemas import Json

router = Router(tags=["demo"])


@router.get("/clusters/{cluster}/faults")
def list_faults(request: HttpRequest, cluster: str) -> Json:
    """List the faults that can be put in, as `faults`, and those that each unit has, as `units`."""
    from tasks.demo import controls, faults

    units = controls.units_of(lookup.cluster(request, cluster))
    titles = {name: fault.title for name, fault in faults.FAULTS.items()}
    return {"faults": titles, "units": {unit.name: list(unit.injected) for unit in units}}


@router.put("/clusters/{cluster}/faults/{node}/{fault}")
def inject_fault(request: HttpRequest, cluster: str, node: str, fault: str) -> Json:
    from tasks.demo import controls

    controls.inject(request.user, lookup.cluster(request, cluster), node, fault)
    return list_faults(request, cluster)


@router.delete("/clusters/{cluster}/faults/{node}/{fault}", response={204: None})
def clear_fault(request: HttpRequest, cluster: str, node: str, fault: str) -> None:
    from tasks.demo import controls

    controls.clear(request.user, lookup.cluster(request, cluster), node, fault)


@router.put("/clusters/{cluster}/switch-faults/{fault}", response={204: None})
def inject_switch_fault(request: HttpRequest, cluster: str, fault: str) -> None:
    """Misconfigure the demo's simulated switches, until a `switch_apply` job fixes them."""
    from tasks.demo import controls

    controls.inject_into_switches(request.user, lookup.cluster(request, cluster), fault)
