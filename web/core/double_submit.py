"""Makes a double click act once: a form that is sent again at once gets the first answer."""

import copy
import hashlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from django.http import HttpRequest, HttpResponse

from web.core.middleware import is_htmx

SECONDS = 2.0  # after the first answer


@dataclass
class _Press:
    form: str
    answer: HttpResponse | None = None
    until: float = math.inf
    acting: threading.Lock = field(default_factory=threading.Lock)


# By session. Only the latest counts, so that on, off and on again ends as on.
_last: dict[str | None, _Press] = {}
_last_lock = threading.Lock()


def once(request: HttpRequest, act: Callable[[], HttpResponse]) -> HttpResponse:
    """Return what `act` answers, or what it just answered. A refusal is not remembered."""
    session = request.session.session_key
    form = _digest(request)
    with _last_lock:
        for stale in [key for key, press in _last.items() if press.until <= time.monotonic()]:
            del _last[stale]
        if session not in _last or _last[session].form != form:
            _last[session] = _Press(form)
        press = _last[session]
    with press.acting:
        if press.answer is None:
            try:
                press.answer = act()
            finally:
                press.until = time.monotonic() + SECONDS
        return copy.deepcopy(press.answer)  # the middleware adds cookies and headers to it


def _digest(request: HttpRequest) -> str:
    posted = [pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken"]
    digest = hashlib.sha256(ascii((request.get_full_path(), is_htmx(request), posted)).encode())
    for name in request.FILES:
        for upload in request.FILES.getlist(name):
            digest.update(ascii(upload.name).encode() + upload.read())
            upload.seek(0)
    return digest.hexdigest()
