"""Requires a recent validation without faults before a launch."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from cluster.models.jobs import last_validation
from cluster.results import Problems, Result
from cluster.validation.checks.speed.bandwidth import RECORDED, is_slow_link
from tasks.jobs.run import Run
from tasks.validation import revalidation

FRESH_FOR = timedelta(minutes=10)


def require_fresh(run: Run, nodes: Iterable[str], allow_slow_links: bool = False) -> None:
    """Validate unless that has just been done, and raise if there is a fault among these nodes.

    `allow_slow_links` lets a slow link pass, for a model that is better off slow than down.
    """
    wanted = set(nodes)
    last = last_validation(run.cluster)
    fresh = last and last.created_at > max(run.cluster.changed_at, timezone.now() - FRESH_FOR)
    # A validation that ended in an error judged nothing.
    results = last.as_results() if last and fresh and last.verdict != "error" else []

    def faults() -> list[Result]:
        return [
            result
            for result in results
            if _concerns(result, wanted) and not (allow_slow_links and is_slow_link(result))
        ]

    if not results or any(result.check != "bandwidth" for result in faults()):
        run.log("validating the cluster first")
        results = revalidation.validate(run, "Validate", sorted(wanted)).as_results()
    if {result.check for result in faults()} == {RECORDED}:
        run.log("measuring again, since a link was slow at the last measurement")
        results = revalidation.validate(run, "Validate", sorted(wanted), full=True).as_results()
    if faults():
        raise Problems(faults())


def _concerns(result: Result, wanted: set[str]) -> bool:
    """Return whether a failure matters to these nodes. They use only the cables among them."""
    if result.status != "fail" or not set(result.nodes) & wanted:
        return False
    if result.check.startswith("node."):
        return True
    return len(wanted) > 1 and (len(result.nodes) == 1 or len(set(result.nodes) & wanted) > 1)
