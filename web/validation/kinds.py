"""Words the status of a validation's job as "Passed" or "Found a fault"."""

from cluster.models.jobs import Job
from tasks.validation.kinds.validate import Validate
from web.jobs.kind_pages import KindPages


class ValidatePages(KindPages):
    def status_of(self, job: Job) -> tuple[str, str]:
        if job.state == Job.State.FAILED:
            return "fail", "Found a fault"
        if job.verdict == "pass":
            return "pass", "Passed"
        return super().status_of(job)


PAGES = {Validate.kind: ValidatePages()}
