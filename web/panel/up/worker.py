"""Starts a worker as a process of its own, without loading the web server."""

import logging
import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from cluster.panel_faults import PanelFault
from cluster.results import Problem
from web.core import panel_state
from web.panel.up import database, process, settings_file

logger = logging.getLogger(__name__)

SETTINGS = "web.worker_settings"
DATABASE_WAIT_SECONDS = 2


def run(runs_jobs: bool, schedules: bool, pulse: Path | None) -> NoReturn:
    process.prepare()
    process.stop_on_signals(ExitStack())
    panel_state.make_home_private()
    settings_file.load()
    if not os.environ.get("PATCHBAY_REDIS_URL"):
        path = panel_state.read().get("redis_socket") if panel_state.is_running() else None
        if not path:
            fix = (
                "Set PATCHBAY_REDIS_URL as for the panel. `patchbay up` starts a worker by itself."
            )
            raise Problem("worker.redis", "A worker needs the Redis of a running panel.", fix)
        os.environ["PATCHBAY_REDIS_URL"] = f"unix://{path}"
    panel_state.join_workers()
    database.set_up_django(SETTINGS)
    _wait_for_database()
    from tasks.health import monitor
    from tasks.panel import worker

    process.resume_gc()
    monitor.start(process.release_free_memory)
    worker.work(runs_jobs, schedules, pulse)
    os._exit(1)


def _wait_for_database() -> None:
    """Wait out a full disk or a damaged database. A worker that ended would only be restarted."""
    from django.db import connection

    logged = ""
    while True:
        try:
            return database.require_current()
        except PanelFault as fault:
            if fault.title != logged:
                logger.error("%s %s", fault, fault.result.fix)
            logged = fault.title
            connection.close()
            time.sleep(DATABASE_WAIT_SECONDS)
