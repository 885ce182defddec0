"""The sockets. A ring is only a hint: the database is read on a ring, and after a quiet second."""

import asyncio
import json
import logging
import random
import time
from contextlib import suppress
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.routing import URLRouter
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import AnonymousUser
from django.urls import path, re_path

from cluster import access
from cluster.models.nodes import Cluster, Node
from tasks import pubsub
from web.core import auth_version, render_throttle, revision
from web.core.readers import read
from web.jobs import feeds, joblog
from web.jobs.feeds import QUIET_SECONDS
from web.team import tokens

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
RECHECK_SECONDS = 15  # even if nobody's rights have changed: its job may be gone
# A page connects again after any close but the first two.
FINISHED, REFUSED, DEMOTED, BROKEN = 1000, 4403, 4409, 4500


class Follower(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    """Lets in a logged-in page or a token's holder, for only as long as that proof and all of its roles last."""

    channel_layer_alias = None  # the bell listens once for all sockets
    roles: dict[int, access.Role | None]
    sees_all = False
    following: asyncio.Task[None] | None = None

    def cluster(self) -> Cluster | None:
        return None

    async def send_all(self) -> None:
        """Returns once nothing more can come."""
        raise NotImplementedError

    async def connect(self) -> None:
        self.roles = {}
        if await read(self._why_close):
            await self.close(REFUSED)
            return
        await self.accept()
        self.following = asyncio.create_task(self._follow())

    async def disconnect(self, code: int) -> None:
        if self.following:
            self.following.cancel()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Pages only listen."""

    async def _follow(self) -> None:
        sending, guarding = asyncio.create_task(self.send_all()), asyncio.create_task(self._guard())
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
            rights = await auth_version.version()
            if rights != checked or time.monotonic() > due:
                checked, due = rights, time.monotonic() + RECHECK_SECONDS * random.uniform(0.5, 1)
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
        before, saw_all = self.roles, self.sees_all
        self.sees_all = access.may(user, "admin")
        if self.sees_all:
            return None
        self.roles = {
            one.pk: access.role_on(user, one) for one in access.clusters_of(user).only("pk")
        }
        lowered = [
            pk
            for pk, role in before.items()
            if role and not access.covers(self.roles.get(pk), role)
        ]
        return DEMOTED if saw_all or Cluster.objects.filter(pk__in=lowered).exists() else None

    def _caller(self) -> access.Person:
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        scheme, _, secret = headers.get(b"authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return tokens.holder_of(secret.strip()) or AnonymousUser()
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request: Any = SimpleNamespace(
            session=import_module(settings.SESSION_ENGINE).SessionStore(key)
        )
        return auth.get_user(request)


class JobSocket(Follower):
    """Sends `{"events": [...]}` from the number after `?after=`, and closes after the job's last.

    With `?tail=`, lines before that many last events are left out. The first message then has the other events of
    that stretch, its last number as `skipped`, and the cluster's `nodes`, since any of them may have spoken in it.
    """

    async def connect(self) -> None:
        self.job_id = self.scope["url_route"]["kwargs"]["pk"]
        await super().connect()

    def cluster(self) -> Cluster:
        return Cluster.objects.only("pk").get(jobs=self.job_id)

    async def send_all(self) -> None:
        cursor, tail = self._asked("after"), self._asked("tail")
        last, ended = await read(joblog.last, self.job_id)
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
        value = parse_qs(self.scope["query_string"].decode("latin-1")).get(name, [""])[0]
        return int(value) if value.isdecimal() and len(value) < 10 else 0

    def _summary(self, above: int, skipped: int) -> str:
        nodes = list(Node.objects.filter(cluster__jobs=self.job_id).values_list("name", flat=True))
        return json.dumps(
            {
                "events": joblog.outline(self.job_id, above, skipped),
                "skipped": skipped,
                "nodes": nodes,
            }
        )


class PanelSocket(Follower):
    """Sends `{"revision": ...}` at once, and when what this person may see has changed.

    A ring names no cluster, so only those who see them all are told of every one.
    """

    async def send_all(self) -> None:
        sent, notified = "", False
        with pubsub.listening(pubsub.PANEL) as wakeup:
            while True:
                if (notified and self.sees_all) or await self._revision() != sent:
                    async with render_throttle.turn():
                        wakeup.clear()  # what rang meanwhile is in the page that it will fetch
                        sent = await self._revision()
                    await self.send_json({"revision": sent})
                notified = await pubsub.wait(wakeup, QUIET_SECONDS)

    async def _revision(self) -> str:
        since = max(pubsub.panel_notified_at(), time.monotonic() - QUIET_SECONDS / 2)
        return await read(revision.current, None if self.sees_all else self.roles, since)


class NoSocket(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    async def connect(self) -> None:
        await self.close(REFUSED)


routes = [
    path("ws/panel", PanelSocket.as_asgi()),
    path("ws/jobs/<int:pk>", JobSocket.as_asgi()),
    re_path("", NoSocket.as_asgi()),
]
sockets = CookieMiddleware(URLRouter(routes))
