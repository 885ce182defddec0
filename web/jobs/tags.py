"""Template tags that show a job."""

from django import template
from django.contrib.auth.models import User
from django.utils.safestring import SafeString

from cluster.models.jobs import Job
from tasks.jobs import registry, turns
from tasks.jobs.kind import AnyKind
from web.core.tags import hidden_inputs, status
from web.jobs.kind_pages import pages_of

register = template.Library()
register.filter("remedy", registry.remedy_for)


@register.simple_tag
def job_status(job: Job) -> SafeString:
    if job.is_active and job.cancel_requested:
        return status(job.state, "Cancelling")
    return status(*pages_of(job.kind).status_of(job))


@register.filter
def is_notable(job: Job) -> bool:
    """Say whether a job under way gets a banner: it changes the cluster, or it downloads."""
    return job.exclusive or turns.is_downloading(job)


@register.filter
def took(job: Job) -> str:
    if not (job.started_at and job.ended_at):
        return ""
    seconds = (job.ended_at - job.started_at).total_seconds()
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


@register.simple_tag
def hidden_fields(params: AnyKind) -> SafeString:
    """Return the fields from which `forms.job_params` reads these parameters back."""
    return hidden_inputs(
        (name, item)
        for name, value in params.model_dump(exclude_defaults=True).items()
        for item in (value if isinstance(value, list) else [value])
    )


@register.filter
def was_started_by(job: Job, user: User) -> bool:
    return job.started_by_id == user.pk


@register.filter
def refused_for(job: Job | None, check: str) -> bool:
    return bool(job and any(result["check"] == check for result in job.results))
