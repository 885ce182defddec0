"""Validates in the middle of another job, such as an update, and says what has become worse."""

from dataclasses import replace

from cluster.maintenance.regressions import Marks, regressions
from cluster.models.jobs import Job
from cluster.results import Problem, Result
from tasks.jobs import runner
from tasks.jobs.run import Run
from tasks.validation.kinds.validate import Validate


class _Nested(Validate):
    """A validation inside a job that has the cluster to itself, so it waits for nothing."""

    needs_stable_links = False

    @property
    def exclusive(self) -> bool:
        return False

    @property
    def measures_around_models(self) -> bool:
        return True

    @property
    def fails_fast(self) -> bool:
        return False


def validate(run: Run, step: str, nodes: list[str], full: bool = False) -> Job:
    """Validate in a job of its own, which becomes the cluster's verdict and enters its history."""
    run.mark(step, nodes, "running")
    job = runner.run_nested(run, _Nested(full=full), run.job.started_by)
    run.log(f"validated in job {job.pk}: {job.verdict}")
    run.output.validations = [*run.output.validations, job.pk]
    run.mark(step, nodes, "failed" if job.verdict == "error" else "done")
    if job.verdict == "error":
        error = job.as_results()[0]
        summary = f"The cluster could not be validated (job {job.pk}). {error.summary}"
        raise Problem("job.validate", summary, error.fix)
    return job


def worse_than(before: Marks, job: Job) -> list[Result]:
    return excerpt(regressions(before, job.as_results()))


def excerpt(results: list[Result]) -> list[Result]:
    """Prepare some of a validation's results for another job: unlink causes that are left out."""
    keys = {result.key for result in results}
    return [
        result if result.caused_by in keys else replace(result, caused_by="") for result in results
    ]
