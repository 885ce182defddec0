"""Cuts old validations down to their findings and speeds, except for the last of each day."""

from django.db import transaction

from cluster.models.jobs import Job
from cluster.models.validation import ValidationSnapshot
from cluster.results import Result
from tasks.validation.output import ValidateOutput

NOTICE = Result(
    "job.pruned",
    "info",
    (),
    "The checks that passed were removed for their age. The day's last validation still has them.",
)


def thin_pruned_runs() -> None:
    """Thin the validations whose logs have been pruned.

    Each day keeps one that measured speeds, and one that did not.
    """
    pruned = Job.objects.filter(kind="validate", pruned=True, validation_snapshot__isnull=False)
    jobs = pruned.exclude(output__has_key="thinned").order_by("-pk")
    rows = jobs.values_list("pk", "cluster", "created_at", "validation_snapshot__speeds")
    kept = set()
    for pk, cluster, at, speeds in list(rows):
        day = (cluster, at.date(), bool(speeds))
        if day in kept:
            _thin(pk)
        kept.add(day)


@transaction.atomic
def _thin(number: int) -> None:
    record = ValidationSnapshot.objects.filter(job=number).select_related("job").first()
    if record is None:  # it was deleted just now
        return
    job = record.job
    kept = (result for result in job.results if result["status"] not in ("pass", "skip"))
    job.results = [*kept, NOTICE.to_json()]
    output = ValidateOutput.model_validate(job.output)
    output.unset("ports")
    output.thinned = True
    for reading in output.bandwidth:
        counters = reading.get("counters", {})
        reading["counters"] = {name: count for name, count in counters.items() if count}
    job.output = output.to_json()
    job.save(update_fields=["results", "output"])
    record.delete()  # SQLite would keep the room of a row that had only shrunk
    ValidationSnapshot.objects.create(
        job=job, snapshot=record.snapshot | {"nodes": {}}, speeds=record.speeds or None
    )
