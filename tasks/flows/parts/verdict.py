"""The fabric's verdict, as a launch needs it."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from cluster.results import Problems, Result
from tasks.flows.parts import revalidation
from tasks.run import Run

FRESH_FOR = timedelta(minutes=10)


def require_fresh(run: Run, nodes: Iterable[str]) -> None:
    """Validates unless that has just been done, and raises if a fault lies among these nodes."""
    wanted = set(nodes)
    last = run.cluster.last_validation()
    fresh = last and last.created_at > max(run.cluster.changed_at, timezone.now() - FRESH_FOR)
    results = last.as_results() if last and fresh else []
    if not results or any(_concerns(result, wanted) and result.check != "bandwidth" for result in results):
        run.log("validating the fabric first")
        now = revalidation.validate(run, "Validate", sorted(wanted)).as_results()
        # A quick run cannot see a slow link, so what a full one has just found still holds.
        results = [*now, *(r for r in results if r.check == "bandwidth")]
    if faults := [result for result in results if _concerns(result, wanted)]:
        raise Problems(faults)


def _concerns(result: Result, wanted: set[str]) -> bool:
    """A single node uses no cable, and a group uses none that leads out of it."""
    if result.status != "fail" or not set(result.nodes) & wanted:
        return False
    if result.check.startswith("node."):
        return True
    return len(wanted) > 1 and (len(result.nodes) == 1 or len(set(result.nodes) & wanted) > 1)
