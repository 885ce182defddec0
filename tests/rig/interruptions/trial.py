"""One case, from the job's start to the judgement."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tests.rig.interruptions import evidence
from tests.rig.interruptions.blows import BLOWS
from tests.rig.interruptions.jobs import JOBS
from tests.rig.interruptions.site import HANG_SECONDS


class Outcome(NamedTuple):
    landed_in: str  # the step that was last begun; empty if the blow missed the job
    ending: str
    cluster: str  # old, new or mended


def try_case(site, case):
    """Raises AssertionError for whatever does not hold."""
    site.await_rest()
    work = JOBS[case.job](site, case)
    job = work.start()
    blow = BLOWS[case.blow](site, case.node, job)
    _await_moment(site, job, case)
    with _held(site.worker() if blow.holds_worker else None):
        earlier, running = site.events(job), site.is_active(job)
        hit = blow.strike()
    if blow.lasts:
        site.rests_within(case.away)
    blow.lift()
    site.await_rest()

    evidence.check_logins(site)
    evidence.check_events(site, job, earlier)
    jobs = site.jobs_since(job)
    evidence.check_words(jobs)
    cluster = work.judge(jobs)
    if case.blow in ("redis", "panel-disk"):
        assert (jobs[0]["state"], cluster) == ("passed", "new"), "the job did not carry on"
    servers = evidence.old_listeners(site)
    assert not servers, f"test servers are left: {servers}"
    begun = list(dict.fromkeys(event["text"] for event in earlier if event["kind"] == "step"))
    return Outcome(begun[-1] if running and hit and begun else "", jobs[0]["state"], cluster)


def _await_moment(site, job, case):
    """The case's delay into its step, or less if a node finishes the step first."""
    query = "SELECT data FROM cluster_event WHERE job_id = ? AND kind = 'step' AND text = ?"
    deadline, began = time.monotonic() + HANG_SECONDS, False
    while site.is_active(job) and time.monotonic() < deadline:
        marks = site.stored(query, job, case.step)
        if any("running" not in mark["data"] for mark in marks):
            return
        if marks and not began:
            deadline, began = time.monotonic() + case.delay, True
            continue
        site.attend()
        time.sleep(0.01)


@contextmanager
def _held(pid):
    if pid:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        if pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
