"""Decides which jobs and plans the wizard's Cables, Network and Apply steps show."""

from cluster.models.jobs import Job, last_job
from cluster.network.plan import Plan
from tasks.jobs.output import Json
from tasks.network import applied_plans
from tasks.network.kinds.apply import Preview
from tasks.network.kinds.discover import Discover
from tasks.network.proposal import ProposalOutput
from tasks.network.setup.cabling import Cabling
from tasks.network.setup.network_status import NetworkStatus


def cables_step(cabling: Cabling) -> Json:
    cluster = cabling.cluster
    last = last_job(cluster, "watch", "discover", "reboot")
    watch = last if last and last.kind == "watch" else None
    # The watch starts again after a reboot or a recording, and must not hide that it went wrong.
    shown = (_last_change(cabling), watch if watch and not watch.is_active else None)
    replugged = (cluster.seen or {}).get("replugged", {})
    return {
        "replugged": [name for name in cabling.recorded.nodes if name in replugged],
        "job": last,
        "shown_jobs": [job for job in shown if job and job.state != Job.State.PASSED],
        "watching": bool(watch and watch.is_active and not watch.cancel_requested),
        "last_change": cluster.jobs.filter(exclusive=True).first(),
    }


def _last_change(cabling: Cabling) -> Job | None:
    """Return the last recording or reboot, unless it failed on cables that have since changed."""
    job = last_job(cabling.cluster, "discover", "reboot")
    if not (job and job.kind == Discover.kind and job.state == Job.State.FAILED):
        return job
    seen = [cable.to_json() for cable in cabling.seen.cables] if cabling.seen else []
    return job if Discover.output_of(job).cables == seen else None


def network_step(network: NetworkStatus) -> Json:
    """Return the step's values. `draft` fills in its form, and may be anything that was sent."""
    job = network.preview
    output = Preview.output_of(job) if job else ProposalOutput()
    last_good = network.own_preview(state=Job.State.PASSED)
    outdated = None
    # An automatic plan is simply previewed again. One that the reader chose must not give way.
    if not job and last_good and _was_chosen(last_good) and network.expired_unapplied(last_good):
        outdated = last_good
    earlier = network.plan.to_json() if network.plan else {}
    if last_good:
        earlier = Preview.output_of(last_good).plan
    refused_edit = job and job.params.get("plan")
    replaces = network.pending and output.changed and any(row["before"] for row in output.addresses)
    usual_source = "" if outdated else "automatic"
    return {
        "job": job,
        "plan": Plan.from_json(output.plan) if output.plan else None,
        "outdated": outdated,
        "may_adopt": network.has_addresses or output.adoptable,
        "address_changes": output.addresses if replaces else [],
        "draft": output.plan or refused_edit or earlier,
        "source": job.params["source"] if job else usual_source,
    }


def _was_chosen(preview: Job) -> bool:
    return preview.params.get("source") != "automatic" or bool(preview.params.get("within"))


def apply_step(network: NetworkStatus, number: int | None) -> Json:
    """Return the step's values. An open page keeps its preview, `number`, if another is made."""
    shown = network.own_preview() if number is None else network.own_preview(pk=number)
    is_ready = shown and shown.state == Job.State.PASSED and not network.is_outdated(shown)
    preview = shown if is_ready else None
    job = last_job(network.cluster, "apply", "rollback")
    if job and preview and not job.is_active and job.pk < preview.pk:
        job = None  # it was about an earlier change
    return {
        "job": job,
        "preview": preview,
        "plan": preview and Plan.from_json(Preview.output_of(preview).plan),
        "outdated": shown if shown and network.expired_unapplied(shown) else None,
        "undoable": applied_plans.undoable(network.cluster),
    }
