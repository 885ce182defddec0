"""Sends a file, whole or a piece at a time."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header


def whole(name: str, content_type: str, content: str | bytes) -> HttpResponse:
    return HttpResponse(content, content_type, headers=_saved_as(name))


def streamed(name: str, content_type: str, pieces: Iterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(_one_by_one(pieces), content_type, headers=_saved_as(name))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}


async def _one_by_one(pieces: Iterator[str]) -> AsyncIterator[str]:
    """Yield each piece in turn. Under ASGI, Django would read a plain iterator to its end first."""
    while (piece := await sync_to_async(lambda: next(pieces, None))()) is not None:
        yield piece
