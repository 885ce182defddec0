"""Sends a job's log as a text file."""

from django.http import StreamingHttpResponse

from cluster.models.jobs import Job
from tasks.jobs.log import reader
from web.core.downloads import streamed


def log_file(job: Job) -> StreamingHttpResponse:
    name = f"patchbay-job-{job.pk}.log"
    return streamed(name, "text/plain; charset=utf-8", reader.as_text(job.pk))
