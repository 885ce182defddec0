"""Decides what the Updates page shows: each node's available updates, and the job to follow."""

from cluster.models.jobs import last_job
from cluster.models.nodes import Cluster
from tasks.jobs.output import Json
from tasks.maintenance import updates
from tasks.maintenance.kinds.offers import Offers


def updates_overview(cluster: Cluster) -> Json:
    look = updates.last_offers_job(cluster)
    update = updates.last_update(cluster)
    jobs = filter(None, (last_job(cluster, "offers", "reboot"), update))
    job = max(jobs, key=lambda job: job.pk, default=None)
    offers = {offer["node"]: offer for offer in Offers.output_of(look).offers} if look else {}
    due = [name for name, offer in offers.items() if offer["has_work"]]
    problems = [result for result in look.as_results() if result.is_problem] if look else []
    return {
        "look": look,
        "updated_before": update and not look,
        "rows": [(node, offers.get(node.name)) for node in cluster.nodes.all()],
        "due": due,
        "effects": updates.effect_on_models(cluster, due),
        "warnings": [result for result in problems if result.check != "update.models"],
        "job": None if job == look else job,
    }
