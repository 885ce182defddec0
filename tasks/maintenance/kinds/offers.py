"""The job that lists the updates available for the nodes."""

from pydantic import Field

from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run, raise_any
from tasks.maintenance import available_updates, updates


class OffersOutput(JobOutput):
    offers: list[Json] = []


@register("offers")
class Offers(JobKind[OffersOutput]):
    """Says what an update would install. It refreshes the nodes' lists, and installs nothing."""

    label = "Look for updates"
    needs_stable_links = True
    minutes = 20

    nodes: list[str] = Field([], description="All, if none is named.")
    skip_firmware: bool = False

    def run(self, run: Run[OffersOutput]) -> None:
        offers, failed = available_updates.read_offers(
            run, run.node_names(self.nodes), self.skip_firmware
        )
        run.output.offers = [offer.to_json() for offer in offers.values()]
        run.report(*(result for offer in offers.values() for result in offer.results()))
        due = [name for name, offer in offers.items() if offer.has_work]
        run.report(*updates.effect_on_models(run.cluster, due))
        raise_any(failed.values())
