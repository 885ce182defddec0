"""Starts the panel's parts in order, and stops them all on a signal."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from cluster import disk
from cluster.panel_faults import PanelFault
from cluster.results import Problem
from web.panel.gate import options
from web.panel.up import broker, database, server, settings_file, state
from web.panel.up.children import Child

logger = logging.getLogger(__name__)

WORKER_WAIT_SECONDS = 15
DATABASE_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Started:
    url: str
    setup_link: str | None
    notes: list[str]


def run(
    bind: str,
    port: int,
    demo: bool,
    layout: str | None,
    works: bool,
    announce: Callable[[Started], None],
) -> NoReturn:
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of the start
    with ExitStack() as cleanup:
        stop_on_signals(cleanup)
        state.make_home_private()
        settings_file.load()
        if not works and not os.environ.get("PATCHBAY_REDIS_URL"):
            raise Problem(
                "up.redis", "Workers that run apart need a Redis.", "Set PATCHBAY_REDIS_URL."
            )
        disk.warning_level()  # a mistake in it is told now
        lock = state.lock()
        last = state.read()
        listener = server.listen(bind, port)
        url, own_url = server.urls_of(listener)
        shared_url = options.public_url() or own_url
        vendor = "postgresql" if os.environ.get("PATCHBAY_DATABASE_URL", "").strip() else "sqlite"

        def record(worker_pid: int | None, redis_url: str = "", used: str | None = vendor) -> None:
            places = {
                "url": url,
                "shared_url": shared_url,
                "redis_socket": broker.private_socket(redis_url),
            }
            state.write(
                **places,
                fingerprint=listener.fingerprint,
                pid=os.getpid(),
                worker=worker_pid,
                database=used,
            )

        record(last.get("worker"), used=last.get("database"))  # the new one may not open
        broker.sweep(last.get("redis_socket", ""))
        redis_url, mode = broker.provide(lock, cleanup)
        os.environ["PATCHBAY_REDIS_URL"] = redis_url
        database.set_up_django()
        _collect_from_now_on()  # migrations leave some 60 MB of garbage
        database.migrate()

        from cluster.models.jobs import Worker
        from tasks.health import keys, monitor, reserve
        from tasks.panel import pruning
        from web.team import accounts

        pruning.keep_days()  # a mistake in it is told now, not hours later
        with database.errors_named():
            # The lock proves it dead, even if its process id lives on as a zombie or as another program's.
            Worker.objects.filter(host=socket.gethostname(), pid=last.get("worker") or 0).delete()
            accounts.admit_local_token()
            link = (
                None
                if accounts.people().exists()
                else f"{shared_url}/join/{accounts.invite(admin=True)}"
            )
        keys.make_missing()
        reserve.hold_log()
        monitor.start(reserve.keep)
        web_server = server.Server()
        notes = [mode, *listener.notes, *(_start_demo(layout) if demo else [])]
        if not works:
            notes[0] = "Jobs wait for `patchbay worker`, through the Redis at PATCHBAY_REDIS_URL."
            record(None)
        elif redis_url:
            argv = [sys.executable, str(state.MANAGE), "worker"]
            cleanup.callback(
                Child("The worker", argv, lock, lambda pid: record(pid, redis_url)).stop
            )
        else:
            record(os.getpid())
            threading.Thread(target=_work_embedded, daemon=True, name="worker").start()
        if last.get("database") not in (None, vendor):
            notes.append(
                f"It last ran on {last['database']} and now uses {vendor}, so what it stored there"
                " is not shown. Check PATCHBAY_DATABASE_URL, or move the data with `patchbay"
                " backup` and `patchbay restore`."
            )
        _load_pages()
        if works:
            _await_worker()
        if shared_url != own_url:
            notes.insert(0, f"People reach it at {shared_url}")
        announce(Started(own_url, link, notes))
        web_server.serve_forever(listener)
    _exit(1)


def run_worker(runs_jobs: bool, schedules: bool, pulse: Path | None) -> NoReturn:
    gc.disable()
    stop_on_signals(ExitStack())
    state.make_home_private()
    settings_file.load()
    if not os.environ.get("PATCHBAY_REDIS_URL"):
        path = state.read().get("redis_socket") if state.is_running() else None
        if not path:
            fix = (
                "Set PATCHBAY_REDIS_URL as for the panel. `patchbay up` starts a worker by itself."
            )
            raise Problem("worker.redis", "A worker needs the Redis of a running panel.", fix)
        os.environ["PATCHBAY_REDIS_URL"] = f"unix://{path}"
    state.join_workers()
    database.set_up_django()
    _await_database()
    from tasks.panel import worker

    _collect_from_now_on()
    worker.work(runs_jobs, schedules, pulse)
    _exit(1)


def _await_database() -> None:
    """Wait out a full disk or a damaged database. A worker that ended would only be started again."""
    from django.db import connection

    told = ""
    while True:
        try:
            return database.require_current()
        except PanelFault as fault:
            if fault.title != told:
                logger.error("%s %s", fault, fault.result.fix)
            told = fault.title
            connection.close()
            time.sleep(DATABASE_WAIT_SECONDS)


def stop_on_signals(cleanup: ExitStack) -> None:
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        stops.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        try:
            cleanup.close()
        finally:
            _exit(0)

    for number in stops:
        signal.signal(number, stop)


def _collect_from_now_on() -> None:
    gc.freeze()
    gc.enable()


def _exit(status: int) -> NoReturn:
    """An ordinary exit would wait for running jobs. The next start marks them interrupted instead."""
    os._exit(status)


def _load_pages() -> None:
    """Django would otherwise import them during the first request."""
    from django.urls import resolve

    resolve("/healthz")


def _await_worker() -> None:
    """So that the panel works once it says that it runs. If the worker is slower, /healthz says so."""
    from tasks.health import monitor
    from tasks.jobs import liveness

    deadline = time.monotonic() + WORKER_WAIT_SECONDS
    while not (monitor.failed_write() or liveness.jobs_can_run()) and time.monotonic() < deadline:
        time.sleep(0.02)


def _start_demo(layout: str | None) -> list[str]:
    from tasks import demo

    return demo.start(layout)


def _work_embedded() -> None:
    try:
        from tasks.panel import worker

        worker.work()
    except Exception:
        logger.exception("the embedded worker broke")
    logger.error("no job can run any more, so the panel stops")
    _exit(1)
