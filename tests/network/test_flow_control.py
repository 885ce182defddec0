from cluster.network.wiring import Cable, End, Wiring
from tasks.network.flow_control import switched_interfaces
from tests.validation.checks.room import PCI, Unit


def test_the_order_of_the_cables_does_not_change_the_pfc_service():
    facts = Unit("a", 1).facts()
    cables = tuple(Cable(End("a", port), None, "switch") for port in (0, 1))
    first, second = (
        switched_interfaces(facts, Wiring(("a",), order)) for order in (cables, cables[::-1])
    )
    assert first == second
    assert sorted(first) == sorted(PCI)
