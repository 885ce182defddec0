"""Starts the panel's parts in order, and stops them all on a signal."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NoReturn

from cluster import disk
from cluster.results import Problem
from web.core import panel_state
from web.panel.gate import options
from web.panel.up import broker, database, process, server, settings_file
from web.panel.up.children import Child

logger = logging.getLogger(__name__)

WORKER_WAIT_SECONDS = 15


def run(
    bind: str,
    port: int,
    demo: str | None,
    with_worker: bool,
    announce: Callable[[str, str | None, list[str]], None],
) -> NoReturn:
    """Run the panel until a signal stops it.

    `demo` is a layout, "" for the default demo, or None for no demo. Once the panel works,
    `announce` gets its address, the link that creates the first admin, and notes for the owner.
    """
    process.prepare()
    with ExitStack() as cleanup:
        process.stop_on_signals(cleanup)
        panel_state.make_home_private()
        settings_file.load()
        if not with_worker and not os.environ.get("PATCHBAY_REDIS_URL"):
            summary = "Workers that are started separately need a Redis."
            raise Problem("up.redis", summary, "Set PATCHBAY_REDIS_URL.")
        disk.warning_level()  # raises now if its setting is wrong
        lock = panel_state.lock()
        last = panel_state.read()
        listener = server.listen(bind, port)
        url, own_url = server.urls_of(listener)
        shared_url = options.public_url() or own_url
        vendor = "postgresql" if os.environ.get("PATCHBAY_DATABASE_URL", "").strip() else "sqlite"

        def record(worker_pid: int | None, redis_url: str = "", used: str | None = vendor) -> None:
            panel_state.write(
                url=url,
                shared_url=shared_url,
                redis_socket=broker.private_socket(redis_url),
                fingerprint=listener.fingerprint,
                pid=os.getpid(),
                worker=worker_pid,
                database=used,
            )

        # The last database stays on record until the new one has opened.
        record(last.get("worker"), used=last.get("database"))
        broker.remove_stale_socket(last.get("redis_socket", ""))
        redis_url, mode = broker.provide(lock, cleanup)
        os.environ["PATCHBAY_REDIS_URL"] = redis_url
        database.set_up_django()
        process.resume_gc()  # migrations leave some 60 MB of garbage
        database.migrate()

        from django.urls import resolve

        from tasks.health import keys, monitor, reserve
        from tasks.jobs import liveness
        from tasks.panel import pruning
        from tasks.team.people import accounts

        pruning.keep_days()  # raises now if its setting is wrong, not hours later
        with database.explain_errors():
            # The lock proves the last worker dead, even if a zombie or another program has its id.
            liveness.forget_local_worker(last.get("worker") or 0)
            accounts.admit_local_token()
            link = None
            if not accounts.people().exists():
                link = f"{shared_url}/join/{accounts.invite(admin=True)}"
        keys.make_missing()
        reserve.hold_log()
        monitor.start(reserve.keep)
        monitor.start(process.release_free_memory)
        web_server = server.Server()
        cleanup.callback(web_server.gateway.stop)
        notes = [mode, *listener.notes]
        if demo is not None:
            from tasks.demo import start

            notes += start(demo or None)
        if not with_worker:
            notes[0] = "Jobs wait for `patchbay worker`, through the Redis at PATCHBAY_REDIS_URL."
            record(None)
        elif redis_url:
            argv = [sys.executable, str(panel_state.MANAGE), "worker"]
            worker = Child("The worker", argv, lock, lambda pid: record(pid, redis_url))
            cleanup.callback(worker.stop)
        else:
            record(os.getpid())
            threading.Thread(target=_work_embedded, daemon=True, name="worker").start()
        if last.get("database") not in (None, vendor):
            notes.append(
                f"It last ran on {last['database']} and now uses {vendor}, so what it stored there"
                " is not shown. Check PATCHBAY_DATABASE_URL, or move the data with `patchbay"
                " backup` and `patchbay restore`."
            )
        resolve("/healthz")  # imports every page now, not during the first request
        if with_worker:
            _wait_for_worker()
        if shared_url != own_url:
            notes.insert(0, f"People reach it at {shared_url}")
        announce(own_url, link, notes)
        web_server.serve_forever(listener)
    os._exit(1)


def _wait_for_worker() -> None:
    """Wait for the worker, so that the panel works once it says that it runs.

    If the worker takes longer, /healthz says so.
    """
    from tasks.health import monitor
    from tasks.jobs import liveness

    deadline = time.monotonic() + WORKER_WAIT_SECONDS
    while not (monitor.failed_write() or liveness.jobs_can_run()) and time.monotonic() < deadline:
        time.sleep(0.02)


def _work_embedded() -> None:
    try:
        from tasks.panel import worker

        worker.work()
    except Exception:
        logger.exception("the embedded worker broke")
    logger.error("no job can run any more, so the panel stops")
    os._exit(1)
