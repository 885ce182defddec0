"""Jobs in the audit log: each start, and for a job that may change something, what was different at its end."""

from collections.abc import Iterable
from typing import Any

from cluster import audit
from cluster.models.jobs import Job, JobStartSnapshot
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.models.team import Token
from cluster.text import listed

# The keys of a job's output that tell what it did on the nodes.
CHANGES = ("changes", "repaired", "updated", "changed_switches")
DIFFS = {"lossless": "diffs", "repair": "diffs", "switch_apply": "switch_diffs"}  # by kind of job
ASIDE = "aside"  # in the output of a launch that lets other jobs run while it downloads: its nodes


def name_of(job: Job) -> str:
    return f"{job.title} (job {job.pk})"


def note_start(job: Job, changes: bool, overridden: Iterable[str], secrets: Iterable[str]) -> None:
    """`secrets` are names only. A launch takes them as settings, which must not go unrecorded."""
    given = {
        name: value for name, value in job.params.items() if value not in (None, "", [], {}, False)
    }
    if job.params.get("lossless") is False:  # it turns PFC off, where None leaves it alone
        given["lossless"] = False
    given.pop("message", None)  # a chat's, which is private
    names = sorted(secrets)
    if names:
        given["given in secret"] = names
    audit.record(
        job.started_by, "job.start", name_of(job), job.cluster, after={"kind": job.kind} | given
    )
    if changes:
        JobStartSnapshot.objects.create(
            job=job, state=_state(job.cluster), overridden=list(overridden)
        )


def note_return(job: Job) -> None:
    """Starts the job's record of changes afresh, since other jobs have run while it stood aside."""
    JobStartSnapshot.objects.filter(job=job).update(state=_state(job.cluster))


def note_end(job: Job, state: str, output: dict[str, Any]) -> None:
    start_snapshot = JobStartSnapshot.objects.filter(job=job).first()
    if not start_snapshot:
        return
    output = output or job.output
    now = start_snapshot.state if ASIDE in output else _state(job.cluster)
    before, after = audit.difference(start_snapshot.state, now)
    done = {key: output[key] for key in CHANGES if output.get(key) and job.kind != "validate"}
    after = {"outcome": state} | done | after
    for diff in output.get(DIFFS.get(job.kind, ""), ()):
        verb = "changed" if state == Job.State.PASSED else "tried"
        after[f"{verb} on {diff.get('switch') or diff['node']}"] = _in_lines(diff)
    token = (
        Token.objects.filter(pk=job.token_id).first() if job.token_id else None
    )  # it may have been revoked since
    audit.record(
        job.started_by,
        "job.end",
        name_of(job),
        job.cluster,
        before=before or None,
        after=after,
        token=token,
    )
    start_snapshot.delete()


def _in_lines(diff: dict[str, Any]) -> str:
    """Returns a switch's settings before and after, or a node's changed files and its commands."""
    if "switch" in diff:
        return str(diff["diff"])
    return "\n".join([*(file["diff"] for file in diff["files"]), *diff["live"]])


def _state(cluster: Cluster) -> dict[str, str]:
    """Flat, so that a difference names just what changed."""
    nodes = list(cluster.nodes.all())
    state = {f"node {node}": f"{node.user}@{node.address}:{node.port}" for node in nodes}
    state |= {
        f"cable {' to '.join(cable.to_json())}": "recorded" for cable in cluster.wiring().cables
    }
    state |= {f"password of {node}": "stored" for node in nodes if node.sealed_password}
    state |= {
        f"switch port of {end.key}": str(socket)
        for end, socket in cluster.switching().seats.items()
    }
    plan = cluster.plan()
    if plan:
        state |= {
            f"address {half.end.key}:{half.side}": str(address)
            for half, address in plan.addresses.items()
        }
        state["MTU"] = str(plan.mtu)
    for one in cluster.deployments.filter(state__in=LIVE):
        state[f"model {one} on {listed(one.nodes)}"] = one.state
    return state
