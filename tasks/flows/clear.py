"""Finds out why a model died, removes all its ranks, and alerts. A single rank is never repaired."""

from functools import partial

from cluster.models import Deployment
from cluster.models.running import Keeping
from cluster.results import Result
from tasks import restarts
from tasks.flows.parts import copies, deployments
from tasks.flows.parts.following import ended
from tasks.flows.parts.rank_logs import KEPT_LINES, RankLogs
from tasks.flows.parts.ranks import Ranks
from tasks.kinds.running import Clear
from tasks.remote.node import Remote
from tasks.run import Run


def run(run: Run, params: Clear) -> None:
    unsettled = Keeping.objects.filter(deployment__cluster=run.cluster, settled=False)
    keeping = unsettled.filter(deployment=params.deployment).select_related("deployment").first()
    if keeping is None:
        run.report(Result("deployment.gone", "info", (), "It has been stopped or cleared away already."))
        return
    deployment = keeping.deployment
    for secret in deployment.secrets:
        run.recorder.hide(secret)
    logs = RankLogs(run, deployment)
    with run.shielded():
        read = partial(_last_words, run, logs, deployment)
        endings = [
            one for one in run.attempt("Read logs", read, deployments.members_of(run, deployment))[0].values() if one
        ]
        summary = f"{deployment} has died. {params.reason}".strip()
        unexplained = Result("deployment.dead", "fail", tuple(deployment.nodes), summary, "Read its ranks' logs.")
        found = logs.explain(endings or [unexplained])
        run.report(*found, *copies.take_down(run, "Stop the rest", deployment, Deployment.State.FAILED)[1])
        deployments.set_state(deployment, Deployment.State.FAILED)
        outlook = restarts.note_death(keeping, found[0])
    run.report(Result("deployment.restart", "info", (), outlook))


def _last_words(run: Run, logs: RankLogs, deployment: Deployment, remote: Remote) -> Result | None:
    """Copies the end of this node's log into the job, and says how its rank ended, if it has."""
    rank, here = next(rank for rank in deployment.ranks if rank["node"] == remote.name), Ranks.on(remote)
    lines = run.recorder.clean(here.tail(rank["container"], KEPT_LINES))
    for line in lines:
        remote.log(line)
        logs.keep(remote.name, line)
    if here.runs(rank["container"]):
        return None
    found = here.found.get(rank["container"])
    return ended(remote.name, rank["rank"], found.status if found else "removed", [line[:400] for line in lines[-12:]])
