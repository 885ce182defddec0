"""Decides what the wizard's Nodes step shows: the last try at adding, and units that were found."""

from cluster import access
from cluster.models.jobs import Job, last_job
from cluster.models.nodes import Cluster
from tasks.jobs.output import Json
from tasks.nodes.kinds.enrol import Enrol
from tasks.nodes.kinds.find import Find
from tasks.team import current_work


def nodes_step(user: access.Person | None, cluster: Cluster) -> Json:
    added = current_work.last_own_job(user, cluster, Enrol.kind, state=Job.State.PASSED)
    find = last_job(cluster, Find.kind)
    known = set(cluster.nodes.values_list("address", "port"))
    hosts = Find.output_of(find).found if find else []
    values = {
        "job": last_job(cluster, Enrol.kind),
        "form_id": f"enrol-{added.pk if added else 0}",
        "find": find,
        "found": [host for host in hosts if (host["address"], host["port"]) not in known],
    }
    own = current_work.last_own_job(user, cluster, Enrol.kind)
    if own is None or own.state == Job.State.PASSED:
        return values
    problems = (result for result in own.as_results() if result.is_problem)
    return values | {
        "typed": own.params,
        "untrusted": Enrol.output_of(own).untrusted,
        "refusals": [result for result in problems if result.check != "node.fingerprint"],
    }
