"""Sets up memory and signals for the web server's process and a worker's."""

import ctypes
import gc
import os
import platform
import signal
from contextlib import ExitStack

M_ARENA_MAX = -8  # from glibc's malloc.h
IS_GLIBC = platform.libc_ver()[0] == "glibc"
LIBC = ctypes.CDLL(None)


def prepare() -> None:
    """Pause the garbage collector until `resume_gc`, and make all threads share one heap."""
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of the start
    # glibc makes up to eight heaps for each core, and what is freed in one is of no use to another.
    if IS_GLIBC:
        LIBC.mallopt(M_ARENA_MAX, 1)


def stop_on_signals(cleanup: ExitStack) -> None:
    """Make a stop signal clean up and end the process at once.

    It uses `os._exit`, since an ordinary exit would wait for running jobs.
    The next start marks those as interrupted.
    """
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        stops.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        try:
            cleanup.close()
        finally:
            os._exit(0)

    for number in stops:
        signal.signal(number, stop)


def release_free_memory() -> None:
    """Give back to the system what is free inside the heap. glibc only shortens the heap's end."""
    if IS_GLIBC:
        LIBC.malloc_trim(0)


def resume_gc() -> None:
    gc.freeze()
    gc.enable()
