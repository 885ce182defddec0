"""The WebSockets that send a job's events, and tell open pages to refresh.

A notification is only a hint: the database is read on each one, and after a quiet second.
"""

import asyncio
import json
import logging
import random
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.routing import URLRouter
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.contrib import auth
from django.urls import path, re_path

from cluster import access, pubsub
from cluster.models.nodes import Cluster
from tasks.jobs.kind import node_names
from tasks.jobs.log import reader
from tasks.monitoring.status import revision
from tasks.team.people import auth_version, roles
from tasks.team.people.session_store import SessionStore
from web.core import render_throttle
from web.core.api.guard import bearer_of
from web.core.forms import whole_number
from web.jobs import feeds
from web.jobs.feeds import QUIET_SECONDS
from web.jobs.readers import read

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
RECHECK_SECONDS = 15  # even if nobody's rights have changed: its job may be gone
# A page connects again after any close but the first two.
FINISHED, REFUSED, DEMOTED, BROKEN = 1000, 4403, 4409, 4500

_version_read_at = float("-inf")
_version: int | None = None


async def _auth_version() -> int | None:
    """Return the digest of everybody's rights, which all sockets share.

    The first to ask after a while reads it again. The others do not wait, and get it next time.
    """
    global _version_read_at, _version
    if time.monotonic() - _version_read_at >= CHECK_SECONDS:
        _version_read_at = time.monotonic()
        _version = await read(auth_version.digest)
    return _version


class Follower(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    """Admits a logged-in page or a token's holder, for as long as its login and roles last."""

    channel_layer_alias = None  # pubsub listens once for all sockets
    held: roles.Held
    sees_all = False
    following: asyncio.Task[None] | None = None

    def cluster(self) -> Cluster | None:
        return None

    async def send_all(self) -> None:
        """Send messages until no more can come."""
        raise NotImplementedError

    async def connect(self) -> None:
        self.held = {}
        if await read(self._why_close):
            await self.close(REFUSED)
            return
        await self.accept()
        self.following = asyncio.create_task(self._follow())

    async def disconnect(self, code: int) -> None:
        if self.following:
            self.following.cancel()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Ignore what is sent: pages only listen."""

    async def _follow(self) -> None:
        sending = asyncio.create_task(self.send_all())
        guarding = asyncio.create_task(self._guard())
        try:
            done, _ = await asyncio.wait([sending, guarding], return_when=asyncio.FIRST_COMPLETED)
            code = done.pop().result() or FINISHED
        except OSError:  # the page has gone
            return
        except Exception:
            logger.exception("a socket failed")
            code = BROKEN
        finally:
            sending.cancel()
            guarding.cancel()
        await self.close(code)

    async def _guard(self) -> int:
        # Or sockets that opened together would ask together.
        await asyncio.sleep(random.uniform(0, 2 * CHECK_SECONDS))
        checked, due = None, 0.0
        while True:
            rights = await _auth_version()
            if rights != checked or time.monotonic() > due:
                checked = rights
                due = time.monotonic() + RECHECK_SECONDS * random.uniform(0.5, 1)
                code = await read(self._why_close)
                if code:
                    return code
            await asyncio.sleep(CHECK_SECONDS)

    def _why_close(self) -> int | None:
        user = self._caller()
        try:
            if not access.may(user, "viewer", self.cluster()):
                return REFUSED
        except Cluster.DoesNotExist:
            return REFUSED
        before, saw_all = self.held, self.sees_all
        self.sees_all = access.may(user, "admin")
        if self.sees_all:
            return None
        self.held = roles.held_by(user)
        return DEMOTED if saw_all or roles.were_lowered(before, self.held) else None

    def _caller(self) -> access.Person:
        authorization = dict(self.scope["headers"]).get(b"authorization", b"")
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request: Any = SimpleNamespace(session=SessionStore(key))
        return bearer_of(authorization.decode("latin-1")) or auth.get_user(request)


class JobSocket(Follower):
    """Sends `{"events": [...]}` from the number after `?after=`, and closes after the last.

    With `?tail=`, lines before that many last events are left out. The first message then has
    the other events of that stretch and its last number as `skipped`. It also has the cluster's
    `nodes`, since any of them may have written in it.
    """

    async def connect(self) -> None:
        self.job_id = self.scope["url_route"]["kwargs"]["pk"]
        await super().connect()

    def cluster(self) -> Cluster:
        return reader.cluster_of(self.job_id)

    async def send_all(self) -> None:
        cursor = self._asked("after")
        tail = self._asked("tail")
        last, ended = await read(reader.last, self.job_id)
        if tail and last - tail > cursor:
            await self.send(await read(self._summary, cursor, last - tail))
            cursor = last - tail
        ended = ended and cursor >= last
        with feeds.joined(self.job_id, last) as feed, suppress(feeds.LogRemoved):
            while not ended:
                piece = await feed.after(cursor)
                await self.send(piece.message)
                cursor, ended = piece.last, piece.ends

    def _asked(self, name: str) -> int:
        query = parse_qs(self.scope["query_string"].decode("latin-1"))
        return whole_number(query.get(name, [""])[0]) or 0

    def _summary(self, above: int, skipped: int) -> str:
        nodes = node_names(self.cluster())
        events = reader.outline(self.job_id, above, skipped)
        return json.dumps({"events": events, "skipped": skipped, "nodes": nodes})


class PanelSocket(Follower):
    """Sends `{"revision": ...}` at once, and whenever what this person may see has changed.

    A notification names no cluster, so only those who see all clusters are told of every one.
    """

    async def send_all(self) -> None:
        sent, notified = "", False
        with pubsub.listening(pubsub.PANEL) as wakeup:
            while True:
                if (notified and self.sees_all) or await self._revision() != sent:
                    async with render_throttle.turn():
                        wakeup.clear()  # what changed meanwhile is in the page that it will fetch
                        sent = await self._revision()
                    await self.send_json({"revision": sent})
                notified = await pubsub.wait(wakeup, QUIET_SECONDS)

    async def _revision(self) -> str:
        since = max(pubsub.panel_notified_at(), time.monotonic() - QUIET_SECONDS / 2)
        return await read(revision.current, None if self.sees_all else self.held, since)


class NoSocket(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    async def connect(self) -> None:
        await self.close(REFUSED)


routes = [
    path("ws/panel", PanelSocket.as_asgi()),
    path("ws/jobs/<int:pk>", JobSocket.as_asgi()),
    re_path("", NoSocket.as_asgi()),
]
sockets = CookieMiddleware(URLRouter(routes))
