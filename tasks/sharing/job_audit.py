"""Jobs in the audit log: each start, and for a job that may change something, what was different at its end."""

from collections.abc import Iterable
from typing import Any

from cluster import audit
from cluster.models import Cluster, Job
from cluster.models.serving import LIVE
from cluster.models.sharing import Outset
from cluster.text import listed

CHANGES = ("changes", "repaired", "updated")  # keys of a job's output that tell what it did on the nodes
ASIDE = "aside"  # in the output of a launch that lets other jobs run while it downloads: its nodes


def name_of(job: Job) -> str:
    return f"{job.title} (job {job.pk})"


def note_start(job: Job, changes: bool, overridden: Iterable[str], secrets: Iterable[str]) -> None:
    """`secrets` are names only. A launch takes them as settings, which must not go unrecorded."""
    given = {name: value for name, value in job.params.items() if value not in (None, "", [], {}, False)}
    given.pop("message", None)  # what somebody asks a model is no change, and this log is kept for good
    if names := sorted(secrets):
        given["given in secret"] = names
    audit.record(job.started_by, "job.start", name_of(job), job.cluster, after={"kind": job.kind} | given)
    if changes:
        Outset.objects.create(job=job, state=_state(job.cluster), overridden=list(overridden))


def note_return(job: Job) -> None:
    """Starts the job's record of changes afresh, since other jobs have run while it stood aside."""
    Outset.objects.filter(job=job).update(state=_state(job.cluster))


def note_end(job: Job, state: str, output: dict[str, Any]) -> None:
    if not (outset := Outset.objects.filter(job=job).first()):
        return
    now = outset.state if ASIDE in (output or job.output) else _state(job.cluster)
    before, after = audit.difference(outset.state, now)
    done = {key: output[key] for key in CHANGES if output.get(key) and job.kind != "validate"}
    after = {"outcome": state} | done | after
    audit.record(job.started_by, "job.end", name_of(job), job.cluster, before=before or None, after=after)
    outset.delete()


def _state(cluster: Cluster) -> dict[str, str]:
    """Flat, so that a difference names just what changed."""
    state = {f"node {node}": f"{node.user}@{node.address}:{node.port}" for node in cluster.nodes.all()}
    state |= {f"cable {' to '.join(cable.to_json())}": "recorded" for cable in cluster.wiring().cables}
    if plan := cluster.plan():
        state |= {f"address {half.end.key}:{half.side}": str(address) for half, address in plan.addresses.items()}
        state["MTU"] = str(plan.mtu)
    for one in cluster.deployments.filter(state__in=LIVE):
        state[f"model {one} on {listed(one.nodes)}"] = one.state
    return state
