"""`Outlet`: switches one node's plug within a job, and checks that it did as it was told."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from cluster.models.power import SmartPlug
from cluster.results import Problem
from tasks.jobs.run import Run
from tasks.power import plugs
from tasks.remote.plugs.base import Client

POLL_SECONDS = 0.2
SWITCH_SECONDS = 10
TIMER_LAG_SECONDS = 0.5
TIMER_GRACE_SECONDS = 3
ON_AGAIN_SECONDS = 120  # the plug's network may have gone with the unit


@dataclass(frozen=True)
class Outlet:
    """It uses no database, so several can be switched at once."""

    run: Run
    client: Client
    device: str
    off_seconds: int

    @classmethod
    def of(cls, run: Run, plug: SmartPlug) -> Self:
        client = plugs.client_of(plug)
        run.recorder.secrets.add_password(client.password, f"{plug.node} {plug.url} {plug.outlet}")
        return cls(run, client, plug.device, plug.off_seconds)

    def is_on(self) -> bool:
        """Return the outlet's state. Raise if another plug has its address."""
        if self.client.identity() != self.device:
            fix = "Add the plug again at its present address, and reserve that in your router."
            fault = "is another device than the one that was added, so it was not switched"
            raise self.client.problem("plug.identity", fault, fix)
        return self.client.is_on()

    def watts(self) -> float | None:
        with suppress(Problem):
            return self.client.watts()
        return None

    def switch(self, on: bool) -> None:
        if self._is_on_at_last() != on:
            self._log(f"switching its plug {'on' if on else 'off'}")
            self.client.switch(on)
            if not self._reads(on, SWITCH_SECONDS):
                raise self._stuck(on)

    def cycle(self) -> None:
        """Cut the power, and give it back whatever happens. Call it shielded from a cancel."""
        if not self._is_on_at_last():
            self.switch(True)
            return
        timer = ", by its own timer" if self.client.has_timer else ""
        self._log(f"switching its plug off for {self.off_seconds} s{timer}")
        back_at = time.monotonic() + self.off_seconds
        try:
            # The answer may be lost although the plug has switched.
            if self.client.has_timer:
                self.client.cut(self.off_seconds)
            else:
                self.client.switch(False)
            if self.client.a_read_ends_its_timer:
                back_at = time.monotonic() + self.off_seconds + TIMER_LAG_SECONDS
            elif self._stays_on(until=back_at):
                raise self._stuck(False)
        finally:
            self.run.sleep(back_at - time.monotonic())
            self.restore()

    def restore(self) -> None:
        """Return once the plug is on. It is told so only if its timer has not done that."""
        if self.client.has_timer and self._reads(True, TIMER_GRACE_SECONDS):
            return
        for _ in self.run.polls(ON_AGAIN_SECONDS, 1):
            with suppress(Problem):
                self.is_on()
                self.client.switch(True)  # its state may lag, so it is told even if it reads as on
                if self._reads(True, SWITCH_SECONDS):
                    return
        fix = "Switch it on with its own button or app."
        raise self.client.problem("plug.off", "could not be switched on again", fix)

    def _is_on_at_last(self) -> bool:
        """Return its state. A node may be shut down by now, so one lost request must not end it."""
        for _ in self.run.polls(ON_AGAIN_SECONDS, 1):
            try:
                return self.is_on()
            except Problem as problem:
                if problem.result.check != "plug.reachable":
                    raise
        return self.is_on()

    def _reads(self, on: bool, seconds: float) -> bool:
        for _ in self.run.polls(seconds, POLL_SECONDS):
            with suppress(Problem):
                if self.client.is_on() == on:
                    return True
        return False

    def _stays_on(self, until: float) -> bool:
        """Return whether the plug has failed to switch off.

        One with a timer is on again after `until`, so only an earlier answer counts. Lacking that,
        the node's next boot shows whether the power was cut.
        """
        if not self.client.has_timer:
            return not self._reads(False, SWITCH_SECONDS)
        was_on = False
        for _ in self.run.polls(SWITCH_SECONDS, POLL_SECONDS):
            with suppress(Problem):
                if not self.client.is_on():
                    return False
                if time.monotonic() >= until:
                    break
                was_on = True
        return was_on

    def _stuck(self, on: bool) -> Problem:
        fix = "See whether it is locked, or has a fault, in its own app."
        return self.client.problem("plug.switch", f"did not switch {'on' if on else 'off'}", fix)

    def _log(self, text: str) -> None:
        self.run.log(text, self.client.node)
