"""Changes a switch so that it rolls back by itself unless Patchbay confirms the change."""

import time
from contextlib import suppress

from cluster.network.switches import change
from cluster.network.switches.edits import Edit, undoing
from cluster.network.switches.facts import SCHEDULER
from cluster.results import Problem
from tasks.jobs.run import Run
from tasks.remote.routeros import ALLOW_SCHEDULER, Login, RouterOS, Unreachable

ENTRY = {"name": change.REVERT}
POLL_SECONDS = 0.3
MARGIN_SECONDS = 1  # for a request to arrive before the revert
GRACE_SECONDS = 15  # for the script to run, and spanning tree to settle


class SwitchChange:
    """One switch's change. Each step connects anew, which also shows that logins still work."""

    def __init__(self, run: Run, login: Login, edits: list[Edit], seconds: int) -> None:
        self.run, self.login, self.edits, self.seconds = run, login, edits, seconds
        self.deadline = 0.0  # when the switch reverts, once it has been asked to

    def log(self, text: str) -> None:
        self.run.log(text, self.login.name)

    def back_up(self) -> None:
        with RouterOS(self.login) as switch:
            switch.call("POST", "system/backup/save", {"name": change.BACKUP})
        self.log(f"saved {change.BACKUP}.backup on the switch")

    def arm(self) -> None:
        """Schedule the rollback, as an interval: that needs no clock, and survives a reboot."""
        self.deadline = time.monotonic() + self.seconds
        with RouterOS(self.login) as switch:
            self._schedule(switch, self.seconds)
            if not switch.find(SCHEDULER, ENTRY).get("next-run"):
                summary = f"{switch.name} would not run the revert, so it was not changed."
                raise Problem("switch.guard", summary, ALLOW_SCHEDULER)
        self.log(f"it will revert in {self.seconds} s unless confirmed")

    def _schedule(self, switch: RouterOS, seconds: int) -> None:
        values = {
            "interval": f"{seconds}s",
            "on-event": change.revert_script(self.edits),
            "policy": "read,write",
        }
        switch.call("PUT", SCHEDULER, ENTRY | values)

    def make(self) -> None:
        for edit in self.edits:
            self.log(edit.command)
            self._make_once(edit)

    def _make_once(self, edit: Edit) -> None:
        """Make an edit, with retries: it may cut the connection briefly, and lose its answer."""
        unsure = False
        while True:
            self.run.check()
            try:
                with RouterOS(self.login) as switch:
                    if not (unsure and edit.holds(switch.read())):
                        self._pending_revert(switch)  # or nothing would take back what is made now
                        switch.make(edit)
                    return
            except Unreachable:
                if time.monotonic() > self.deadline:
                    raise
                unsure = True
                self.run.sleep(POLL_SECONDS)

    def confirm(self) -> None:
        with RouterOS(self.login) as switch:
            switch.call("DELETE", self._pending_revert(switch))
            facts = switch.read()
        if not all(edit.holds(facts) for edit in self.edits):
            raise self._too_late()
        self.log("confirmed")

    def _pending_revert(self, switch: RouterOS) -> str:
        """Return the path of the scheduler's entry. Raise if its script may have begun.

        The script removes the entry last.
        """
        entry = switch.find(SCHEDULER, ENTRY)
        if not entry or time.monotonic() > self.deadline - MARGIN_SECONDS:
            raise self._too_late()
        return f"{SCHEDULER}/{entry['.id']}"

    def _too_late(self) -> Problem:
        summary = f"{self.login.name} reverted before the change could be confirmed."
        return Problem("switch.guard", summary, "Apply again, with more time before the revert.")

    def roll_back(self) -> bool:
        """Run the switch's script now, or wait for it. Return whether the switch is restored."""
        if not self.deadline:
            return True
        give_up = max(self.deadline, time.monotonic()) + GRACE_SECONDS
        triggered = False
        while time.monotonic() < give_up:
            with suppress(Problem), RouterOS(self.login) as switch:
                entry = switch.find(SCHEDULER, ENTRY)
                facts = switch.read()
                if all(edit.holds(facts) for edit in undoing(self.edits)):
                    if entry:
                        switch.call("DELETE", f"{SCHEDULER}/{entry['.id']}")
                    return True
                if not triggered and entry:
                    switch.call("PATCH", f"{SCHEDULER}/{entry['.id']}", {"interval": "1s"})
                elif not triggered:
                    self._schedule(switch, 1)
                triggered = True
            time.sleep(POLL_SECONDS)
        return False
