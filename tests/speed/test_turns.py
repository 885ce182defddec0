import asyncio
import threading
import time

from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from cluster.models.team import Entry
from tasks.monitoring.status import revision
from web.core import render_throttle


def test_pages_are_told_in_order_and_not_while_another_is_drawn(rf, monkeypatch):
    monkeypatch.setattr(render_throttle, "LONGEST_SECONDS", 60)
    begun, drawn, told = threading.Event(), threading.Event(), []

    def draw(request):
        begun.set()
        drawn.wait(30)

    async def tell(page):
        async with render_throttle.turn():
            told.append(page)

    async def happen():
        await tell("first")
        drawing = asyncio.create_task(
            asyncio.to_thread(render_throttle.one_page_at_a_time(draw), rf.get("/"))
        )
        await asyncio.to_thread(begun.wait, 30)
        second, gone, third = (
            asyncio.create_task(tell(page)) for page in ("second", "gone", "third")
        )
        await asyncio.sleep(4 * render_throttle.SHORTEST_SECONDS)
        gone.cancel()
        told.append("drawn")
        drawn.set()
        await asyncio.gather(drawing, second, third)

    asyncio.run(happen())
    assert told == ["first", "drawn", "second", "third"]


def test_a_revision_follows_only_the_clusters_asked_for(db):
    ours, theirs = (Cluster.objects.create(name=name) for name in ("ours", "theirs"))
    seen = [revision.current([ours.pk])]
    everything = revision.current()
    theirs.jobs.create(kind="validate")
    assert [revision.current([ours.pk])] == seen
    assert revision.current() != everything
    for change in (
        lambda: ours.jobs.create(kind="validate"),
        lambda: ours.jobs.update(state="passed"),
        lambda: Entry.objects.create(cluster=ours, action="note.save"),
        lambda: WatcherState.objects.create(cluster=ours, reasons=[["reboot", "It rebooted"]]),
        lambda: Recipe.objects.create(name="small"),
    ):
        change()
        seen.append(revision.current([ours.pk]))
    assert len(set(seen)) == len(seen)


def test_sockets_share_a_reading(db, django_assert_num_queries):
    asked_at = time.monotonic()
    first = revision.current(None, asked_at)
    with django_assert_num_queries(0):
        assert revision.current(None, asked_at) == first
