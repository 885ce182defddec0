"""Tells a model that is dead from one that is only too busy to answer a probe."""

import re

FAILED_PROBES = 2
BLIND_PATIENCE = 5  # times as long, for an engine that does not show its work
_COUNTERS = ("generated_tokens", "prompt_tokens", "steps")
_MESSAGE = re.compile(r'"(?:message|detail|error)": ?"((?:[^"\\]|\\.)+)')


def in_words(detail: str) -> str:
    """Return a failed request's detail with the engine's own message in place of its JSON."""
    before, brace, body = detail.partition("{")
    message = _MESSAGE.search(body)
    plain = (
        before + message[1].replace("\\n", " ").replace("\\", "") if brace and message else before
    )
    return plain.rstrip(" .:[")


class FailureDetector:
    """Decides from probes and metrics when a model has died.

    Times are seconds on any one clock. `patience` is how long probes may go unanswered with no work
    done.
    """

    def __init__(self, patience: float, now: float) -> None:
        self._patience = patience
        self._began = self._alive_at = now
        self._reading: dict[str, float] = {}
        self._failing_since: float | None = None
        self._errors = self._failures = 0
        self.worked = False  # since the last probe was due
        self.complaint = ""  # about the last probe that failed
        self.death = ""

    @property
    def in_doubt(self) -> bool:
        return bool(self._failures)

    @property
    def served(self) -> float:
        """Return the seconds until its last sign of life. Time spent frozen does not count."""
        return self._alive_at - self._began

    def quiet_for(self, now: float) -> float:
        """Return the seconds since it last worked or answered."""
        return now - self._alive_at

    def read(self, reading: dict[str, float], now: float) -> None:
        """Take a reading of the metrics. Any growth in them is a sign of life."""
        earlier = self._reading
        self._reading = reading or earlier
        # A long prefill moves no token counter until it ends, but it fills the KV cache.
        names = {*_COUNTERS, "kv_cache_usage"} & reading.keys() & earlier.keys()
        if any(reading[name] > earlier[name] for name in names):
            self.answered(now)
            self.worked = True

    def answered(self, now: float) -> None:
        self._alive_at = now
        self._failing_since = None
        self._errors = self._failures = 0
        self.death = ""

    def failed(self, detail: str, is_error: bool, asked_at: float, now: float) -> None:
        """Note a failed probe.

        An error comes from the engine itself, while silence may be a queue.
        """
        self._failing_since = asked_at if self._failing_since is None else self._failing_since
        self._failures += 1
        self._errors = self._errors + 1 if is_error else 0
        self.complaint = f"Its last request failed: {in_words(detail)}."
        shows_work = any(name in self._reading for name in _COUNTERS)
        patience = self._patience if shows_work else self._patience * BLIND_PATIENCE
        overdue = now - self._failing_since >= patience
        if self._errors >= FAILED_PROBES or (overdue and self._failures >= FAILED_PROBES):
            self.death = f"It no longer answers a request: {in_words(detail)}."
