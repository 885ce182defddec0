"""Sends a file, whole or a piece at a time."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from cluster.models.jobs import Job
from web.core.readers import read
from web.jobs import joblog


def whole(name: str, content_type: str, content: str | bytes) -> HttpResponse:
    return HttpResponse(content, content_type, headers=_saved_as(name))


def streamed(name: str, content_type: str, pieces: Iterator[str]) -> StreamingHttpResponse:
    return _attachment(name, content_type, _one_by_one(pieces))


def job_log(job: Job) -> StreamingHttpResponse:
    return _attachment(f"patchbay-job-{job.pk}.log", "text/plain; charset=utf-8", _lines(job))


def _attachment(name: str, content_type: str, pieces: AsyncIterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(pieces, content_type=content_type, headers=_saved_as(name))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}


async def _lines(job: Job) -> AsyncIterator[str]:
    text, cursor = await read(joblog.as_text, job.pk, 0)
    while text:
        yield text
        text, cursor = await read(joblog.as_text, job.pk, cursor)


async def _one_by_one(pieces: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would read a plain iterator to its end before it sent anything."""
    while (piece := await sync_to_async(lambda: next(pieces, None))()) is not None:
        yield piece
