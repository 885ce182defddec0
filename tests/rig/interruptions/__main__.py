"""python -m tests.rig.interruptions --seed 1 --count 230 --jobs 4"""

import argparse
import itertools
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter, deque
from pathlib import Path

from tests.rig.interruptions import evidence
from tests.rig.interruptions.cases import cases_of
from tests.rig.interruptions.site import Site
from tests.rig.interruptions.trial import try_case
from tests.rig.sites import LAYOUTS

MAX_FAILED_BUILDS = 3


def read_arguments():
    parser = argparse.ArgumentParser(description="Interrupts jobs on the rig. Run it as root.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--layout", choices=LAYOUTS, default="pair")
    parser.add_argument("--count", type=int, default=230, help="take this many of the seed's cases")
    parser.add_argument("--jobs", type=int, default=1, help="rigs side by side")
    parser.add_argument(
        "--case", type=int, nargs="+", default=[], help="only the cases with these numbers"
    )
    parser.add_argument(
        "--only", nargs="+", default=[], help="only those with all of these as job, step or blow"
    )
    return parser.parse_args()


def chosen(arguments):
    cases = itertools.islice(
        cases_of(arguments.seed, arguments.layout), max(arguments.case, default=arguments.count)
    )
    numbered = [case for case in cases if case.number in arguments.case or not arguments.case]
    return [case for case in numbered if set(arguments.only) <= {case.job, case.step, case.blow}]


class Campaign:
    def __init__(self, cases, layout):
        self.layout = layout
        self.waiting, self.folder = deque(cases), Path(tempfile.mkdtemp(prefix="interruptions-"))
        self.clean, self.missed, self.failures = [], [], []
        self._builds = itertools.count(1)

    def work(self):
        """A failed case may have left anything behind, so the next one gets a new rig."""
        failed_builds = 0
        while self.waiting and failed_builds < MAX_FAILED_BUILDS:
            number = next(self._builds)
            folder = self.folder / str(number)
            try:
                with Site(f"interruptions-{os.getpid()}-{number}", folder, self.layout) as site:
                    self._use(site)
            except Exception as error:
                failed_builds += 1
                self._fail("a rig", error, folder)

    def _use(self, site):
        while case := self._next():
            began = time.monotonic()
            try:
                outcome = try_case(site, case)
            except Exception as error:
                self._fail(case, error, site.folder)
                return
            (self.clean if outcome.landed_in else self.missed).append((case, outcome))
            verdict = f"clean  in {outcome.landed_in}" if outcome.landed_in else "missed"
            say(
                f"{case} {verdict:28} {outcome.ending:11} {outcome.cluster:6}"
                f" {time.monotonic() - began:3.0f} s"
            )
        servers = evidence.eventually(lambda: evidence.old_listeners(site, 0))
        assert not servers, f"test servers are left: {servers}"

    def _next(self):
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def _fail(self, what, error, folder):
        self.failures.append(what)
        (folder / "failure.txt").write_text(traceback.format_exc())
        say(f"{what} FAILED {' '.join(str(error).split())[:600]} (see {folder})")

    def total(self):
        clusters = Counter(outcome.cluster for _, outcome in self.clean)
        pairs = {(case.job, outcome.landed_in, case.blow) for case, outcome in self.clean}
        return (
            f"{len(self.clean)} clean, {len(self.failures)} failed, {len(self.missed)} missed the"
            f" job. Of the clean: {clusters['old']} wholly old, {clusters['new']} wholly new,"
            f" {clusters['mended']} mended; {len(pairs)} different pairs of step and blow."
        )


def say(line):
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def main():
    arguments = read_arguments()
    campaign = Campaign(chosen(arguments), arguments.layout)
    for stop in (
        signal.SIGINT,
        signal.SIGTERM,
    ):  # the cases under way end first, so that no rig stays up
        signal.signal(stop, lambda *_: campaign.waiting.clear())
    lanes = [
        threading.Thread(target=campaign.work)
        for _ in range(min(arguments.jobs, len(campaign.waiting)))
    ]
    for lane in lanes:
        lane.start()
    for lane in lanes:
        lane.join()
    say(campaign.total())
    return int(bool(campaign.failures or not campaign.clean))


sys.exit(main())
