"""The job that shuts nodes down, switches them on, or cuts their power and gives it back."""

from collections.abc import Collection

from django.contrib.auth.models import User
from pydantic import Field

from cluster.maintenance.regressions import marks_of
from cluster.models.jobs import Job, last_validation
from cluster.models.monitoring import Vitals
from cluster.models.nodes import Cluster
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs import claims
from tasks.jobs.claims import Claim
from tasks.jobs.kind import JobKind, node_names
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.maintenance import pausing
from tasks.notifications.announcing import alert_about
from tasks.power import absences, cut_safety, lost_models, plugs, shutdown, silent_nodes
from tasks.power.outlet import Outlet
from tasks.power.progress import Action, PowerOutput, PowerProgress
from tasks.power.switching import CHECK, PANEL_DELAY_SECONDS, Switching
from tasks.validation import revalidation

TITLES = {"off": "Shut down", "on": "Switch on", "cycle": "Cycle the power of"}
WORK = {"off": "the shutdown", "on": "the start", "cycle": "the power cycle"}


@register("power")
class Power(JobKind[PowerOutput]):
    """Shuts nodes down, switches them on, or cycles their power. Models stop first, and return."""

    label = "Switch power"
    changes_cluster = True
    disturbs_links = True
    stops_models = True
    minutes = 240  # it may have to wait for an update to end

    action: Action = Field(description="`on` and `cycle` need a proven smart plug.")
    nodes: list[str] = Field([], description="All, if none is named.")
    force: bool = Field(
        False, description="Even if a model would not come back, or a silent node still runs."
    )

    @property
    def title(self) -> str:
        return f"{TITLES[self.action]} {listed(self.nodes) or 'all nodes'}"

    def blocking_claims(self, cluster: Cluster, user: User | None) -> list[Claim]:
        """Return the claims. A model on a node that is away has none, since it only gains."""
        nodes = self.held_nodes(cluster, user)
        away = absences.of_cluster(cluster) if self.action != "off" else {}
        running = [name for name in nodes if name not in away and self.action != "on"]
        return claims.reserved(cluster, nodes, user) + claims.serving(cluster, running, user)

    def run(self, run: Run[PowerOutput]) -> None:
        try:
            _run(run, self)
        except Problem as problem:
            if run.job.started_by is None:
                for name in node_names(run.cluster, self.nodes):
                    news = "was not brought back by its plug"
                    alert_about(run.nodes[name], "fail", news, problem.result.with_fix)
            raise
        finally:
            run.output.unset("in_hand")

    @classmethod
    def disturbed_nodes(cls, job: Job) -> list[str]:
        progress = cls.output_of(job).in_hand
        return list(progress.boots) if progress else []

    @classmethod
    def recover(cls, run: Run[PowerOutput], interrupted: Job) -> None:
        """Give power back to every node that was meant to have it. None is cut twice."""
        progress = run.output.in_hand
        if not progress:
            super().recover(run, interrupted)
            return
        progress.boots = {name: boot for name, boot in progress.boots.items() if name in run.nodes}
        try:
            _resume(run, progress)
        finally:
            run.output.unset("in_hand")


def _run(run: Run[PowerOutput], params: Power) -> None:
    action, work = params.action, WORK[params.action]
    boots, silent = shutdown.read_boots(run, "Read", run.node_names(params.nodes))
    if action == "on" or run.job.started_by is None:  # a frozen node may have come back by itself
        run.report(*(Result(CHECK, "pass", (name,), f"{name} is on already.") for name in boots))
        boots = {}
    if not (boots or silent):
        return
    # A node that was thought to be away may be running somebody's model.
    claimed = claims.against_running_job(run.job, boots, run.job.started_by)
    if claimed:
        raise claims.Claimed(claimed)
    last = last_validation(run.cluster)
    vitals = Vitals.objects.filter(node__cluster=run.cluster, node__name__in=silent)
    progress = PowerProgress(
        kind=params.kind,
        action=action,
        force=params.force,
        boots=boots | dict.fromkeys(silent, ""),
        last_seen=dict(vitals.values_list("node__name", "boot")),
        marks=marks_of(last.as_results()) if last else None,
    )
    outlets = _outlets(run, progress.boots, required=action != "off")
    hosts = cut_safety.panel_hosts(run, {*silent, *absences.of_cluster(run.cluster)})
    for name in outlets if action != "off" else ():
        cut_safety.require_way_back(run.nodes[name].smart_plug, hosts)
    # Also before a shutdown, since somebody may count on the plug to switch the node on again.
    run.each("Read plugs", lambda remote: outlets[remote.name].is_on(), outlets)
    silent_nodes.require_safe(run, progress, silent, outlets)
    cut_safety.await_installers(run, boots)  # before a model is stopped for it
    if not params.force:
        pausing.refuse_to_lose_models(run, list(boots), work)
    dead = [name for name in silent if name in outlets]  # one without a plug may still run
    lost_models.fail_jobs(run, dead)
    switched = [*boots, *dead]
    pausing.announce(run, switched, work)
    pausing.drain(run, switched)
    with pausing.models_brought_back(run, at_once=action != "off"):
        pausing.pause(run, switched, work)
        lost_models.mark_to_return(run, silent, work)
        run.output.in_hand = progress
        run.save_output()
        switching = Switching(run, progress, outlets, hosts)
        if action == "off":
            switching.switch_off()
        else:
            switching.cycle()
            _finish(run, progress)


def _outlets(run: Run, nodes: Collection[str], required: bool) -> dict[str, Outlet]:
    """Return the nodes' proven plugs. If they are required, raise for a node without one."""
    outlets = {}
    for name in nodes:
        node = run.nodes[name]
        if required or (hasattr(node, "smart_plug") and node.smart_plug.proven_at):
            outlets[name] = Outlet.of(run, plugs.proven(node))
    return outlets


def _finish(run: Run[PowerOutput], progress: PowerProgress) -> None:
    nodes = tuple(progress.boots)
    if not nodes:
        return
    now = shutdown.await_return(run, progress.boots)
    _report_return(run, progress, now)
    shutdown.await_links(run)
    still_away = absences.of_cluster(run.cluster)
    if progress.marks is not None and not still_away:
        job = revalidation.validate(run, "Revalidate", list(nodes))
        run.report(*revalidation.worse_than(progress.marks, job))
    run.output.unset("in_hand")
    lost_models.choose_to_relaunch(run, nodes, still_away)


def _report_return(run: Run[PowerOutput], progress: PowerProgress, now: dict[str, str]) -> None:
    """Say which nodes have booted. A silent one may only have been cut off, and its plug stuck."""
    ran_on = [name for name, boot in now.items() if boot == progress.last_seen.get(name)]
    for name in ran_on:
        summary = f"{name} answers again, but has not rebooted, so its power was not cut."
        fix = "See whether its plug is locked or feeds something else, and prove it again."
        run.report(Result(CHECK, "fail", (name,), summary, fix))
    booted = tuple(name for name in progress.boots if name not in ran_on)
    if booted:
        run.report(Result(CHECK, "pass", booted, f"Booted and back: {listed(booted)}."))
    for name in booted if run.job.started_by is None else ():
        if name in progress.cut:
            alert_about(run.nodes[name], "", "has booted", f"Job {run.job.pk} cycled its power.")


def _resume(run: Run[PowerOutput], progress: PowerProgress) -> None:
    now, silent = shutdown.read_boots(run, "Read", progress.boots)
    if now.items() & progress.boots.items():
        run.sleep(PANEL_DELAY_SECONDS + 1)  # their shutdown may have been under way
        now, silent = shutdown.read_boots(run, "", progress.boots)
    untouched = [name for name, boot in now.items() if boot == progress.boots[name]]
    for name in untouched:
        absences.note_back(run.nodes[name], progress.boots.pop(name))
    if untouched:
        summary = f"The job was cut short before it switched {listed(untouched)}."
        run.report(Result(CHECK, "warn", tuple(untouched), summary, "Start it again."))
    if progress.action == "off":
        run.report(*(Result(CHECK, "info", (name,), f"{name} is down.") for name in silent))
        pausing.leave_to_watcher(run)
        return
    with pausing.models_brought_back(run):
        outlets = _outlets(run, silent, required=True)
        uncut = [name for name in silent if name not in progress.cut]
        switching = Switching(run, progress, outlets)
        with run.shielded():
            run.each("Switch", lambda r: outlets[r.name].restore(), set(silent) - set(uncut))
            shutdown.await_halt(run, [name for name in uncut if progress.boots[name]], outlets)
            switching.cut(switching.still_silent(uncut))
        _finish(run, progress)
