"""Says what an update would install. It refreshes the nodes' lists, and installs nothing."""

from tasks.jobs.run import Run, raise_any
from tasks.kinds.upkeep import Offers
from tasks.maintenance import available_updates, updates


def run(run: Run, params: Offers) -> None:
    offers, failed = available_updates.look(run, run.members(params.nodes), params.skip_firmware)
    run.output["offers"] = [offer.to_json() for offer in offers.values()]
    run.report(*(result for offer in offers.values() for result in offer.results()))
    run.report(
        *updates.effect_on_models(
            run.cluster, [name for name, offer in offers.items() if offer.has_work]
        )
    )
    raise_any(failed.values())
