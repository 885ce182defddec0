import asyncio
import json

import pytest
from django.db import connection, transaction

from cluster import audit, pubsub
from cluster.models.jobs import Event
from cluster.models.nodes import Cluster
from web.jobs import feeds


@pytest.fixture
def job(transactional_db, monkeypatch):
    async def read(function, *args):
        """The panel's own threads would keep the test database open."""

        def once():
            try:
                return function(*args)
            finally:
                connection.close()

        return await asyncio.to_thread(once)

    monkeypatch.setattr(feeds, "read", read)
    monkeypatch.setattr(feeds, "QUIET_SECONDS", 3600)  # so only a notification brings news
    monkeypatch.setattr(feeds, "KEPT_PIECES", 2)
    monkeypatch.setattr(pubsub, "_loop", None)
    return Cluster.objects.create(name="lab").jobs.create(kind="logs")


def numbers(piece):
    return [event["number"] for event in json.loads(piece.message)["events"]]


def test_sockets_share_pieces_and_one_that_is_behind_falls_in(job):
    async def happen():
        pubsub.use_loop(asyncio.get_running_loop())
        with feeds.joined(job.pk, 0) as feed:
            shared = []
            for cursor in range(0, 9, 3):
                events = [Event(job=job, number=cursor + more, kind="line") for more in (1, 2, 3)]
                await feeds.read(Event.objects.bulk_create, events)
                pubsub.publish(pubsub.job_topic(job.pk))
                shared.append(await feed.after(cursor))
            assert list(map(numbers, shared)) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
            with feeds.joined(job.pk, 9) as same:
                assert numbers(await same.after(1)) == [2, 3]
                assert await same.after(3) is shared[1]
                assert numbers(await same.after(7)) == [8, 9]
                await feeds.read(job.events.all().delete)
                with pytest.raises(feeds.LogRemoved):
                    await same.after(1)
        with feeds.joined(job.pk, 0) as later:
            assert later is not feed

    asyncio.run(asyncio.wait_for(happen(), 60))


def test_an_audit_entry_tells_open_pages_once_it_is_stored(job):
    def edit(is_undone):
        with transaction.atomic():
            audit.record(None, "cluster.edit", job.cluster)
            transaction.set_rollback(is_undone)
        pubsub.publish("after")

    async def notified(is_undone):
        with pubsub.listening(pubsub.PANEL) as pages, pubsub.listening("after") as after:
            await asyncio.sleep(0)  # the listener joins the group
            await feeds.read(edit, is_undone)
            assert await pubsub.wait(after, 30)
            return pages.is_set()

    async def happen():
        pubsub.use_loop(asyncio.get_running_loop())
        return [await notified(is_undone) for is_undone in (True, False)]

    assert asyncio.run(happen()) == [False, True]
