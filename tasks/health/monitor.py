"""Tests every few seconds whether the panel can write to its database.

Each process finds out for itself, since a fault could not be stored.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from django.apps import apps
from django.db import connection

from cluster import disk, home, panel_faults, pubsub
from cluster.panel_faults import PanelFault
from cluster.results import Result
from tasks.health import database, keys, reserve

logger = logging.getLogger(__name__)

LOOK_SECONDS = 2
SHORTEST_SCAN_PAUSE_SECONDS = 10
# Reading the whole database takes at most one part in this many of the time.
SCAN_PAUSE_FACTOR = 500
LOW = "The panel's disk is nearly full"
WELL = "The panel is working normally again"

_found: PanelFault | None = None  # by this process's last test
_duties: list[Callable[[], None]] = []
_fitting_keys: object = None  # the stamps of their files when they were last found to fit


def fault() -> PanelFault | None:
    """Return what keeps the panel from recording, without reading the database.

    While there is a fault, nothing stored counts as current.
    """
    if database.damage_file().exists():
        return database.damaged()
    return panel_faults.disk_full() if disk.room().is_full else _found


def failed_write() -> PanelFault | None:
    """Return the fault if writes fail. A full disk alone leaves the reserve."""
    if database.damage_file().exists():
        return database.damaged()
    return _found if _found and _found.check.startswith("panel.") else None


def finding() -> Result | None:
    """Return the fault, or else the warning of a disk that is filling."""
    current = fault()
    if current:
        return current.result
    room = disk.room()
    if not room.is_low:
        return None
    left = f"{room.free / 1e9:.1f} GB" if room.free >= 1e9 else f"{room.free / 1e6:.0f} MB"
    fix = "Free some space on that disk. Once it is full, the panel starts no change."
    return Result("panel.disk", "warn", (), f"{LOW}: {left} are left for {home.folder()}.", fix)


def title() -> str:
    """Name the finding in a few words, with no path or figure. Empty if all is well."""
    current = fault()
    if current:
        return current.title
    return LOW if disk.room().is_low else ""


def log_failure(what: str, error: Exception) -> None:
    """Log the error, unless a fault of the panel explains it. The monitor logs that once."""
    if not database.fault_behind(error):
        logger.error(what, exc_info=error)


def start(duty: Callable[[], None]) -> None:
    """Test every few seconds, and call `duty` after each test. All duties share one thread."""
    _duties.append(duty)
    if len(_duties) == 1:
        threading.Thread(target=_watch, daemon=True, name="health").start()


def _watch() -> NoReturn:
    scan_at = time.monotonic() + SHORTEST_SCAN_PAUSE_SECONDS
    logged_title = ""
    while True:
        began = time.monotonic()
        try:
            _test_panel(scan=began >= scan_at)
            if began >= scan_at:
                pause = SCAN_PAUSE_FACTOR * (time.monotonic() - began)
                scan_at = began + max(SHORTEST_SCAN_PAUSE_SECONDS, pause)
            if title() != logged_title:
                logged_title = title()
                current = finding()
                logger.warning("%s", current.with_fix if current else WELL)
                pubsub.publish()
        except Exception as error:
            log_failure("could not test the panel's health", error)
        for duty in _duties:
            try:
                duty()
            except Exception as error:
                log_failure("could not look after the panel's health", error)
        if connection.vendor == "sqlite" or _found:  # an open file would outlive its deletion
            connection.close()
        time.sleep(LOOK_SECONDS)


def _test_panel(scan: bool) -> None:
    global _found, _fitting_keys
    try:
        database.require_file()
        database.try_writing()
        stamps = keys.stamps()
        if stamps != _fitting_keys or scan:  # finding the secrets reads every job's row
            _fitting_keys = None
            keys.require_fitting(list(apps.get_models()))
            _fitting_keys = stamps
        if scan and not database.damage_file().exists():
            database.require_intact()
    except Exception as error:
        _found = database.fault_behind(error)
        if not _found and not database.is_busy(error):
            logger.error("could not test the database", exc_info=error)
    else:
        _found = None


def require_room(needs_little: bool) -> None:
    """Raise unless a job could be recorded to its end. A small job may use the reserve."""
    current = fault()
    if current and current.check.startswith("panel."):
        on_reserve = needs_little and current.check == "panel.disk" and not failed_write()
        if not on_reserve or reserve.is_running_out():
            raise current
