"""What forms and job pages do for the jobs that launch a model or clear a dead one away."""

from django.http import QueryDict

from cluster.models.jobs import Job
from cluster.results import Problem
from tasks.serving.kinds.clear import Clear
from tasks.serving.kinds.launch import Launch
from web.core.views import Context
from web.jobs.kind_pages import KindPages


class LaunchPages(KindPages):
    def read_form(self, form: QueryDict, values: Context) -> Context:
        """Read the overrides, which are typed as one KEY=VALUE per line."""
        overrides = {}
        for line in filter(str.strip, values.get("overrides", "").splitlines()):
            key, equals, value = line.partition("=")
            if not (equals and key.strip()):
                summary = f"“{line[:80]}” is not a setting."
                raise Problem("launch.override", summary, "Write one KEY=VALUE per line.")
            overrides[key.strip()] = value.strip()
        return values | {"overrides": overrides}


class ClearPages(KindPages):
    def status_of(self, job: Job) -> tuple[str, str]:
        """Judge the clearing. The job also reports why the model died, so it ends as `failed`."""
        if job.state != Job.State.FAILED:
            return super().status_of(job)
        removals = {r.status for r in job.as_results() if r.check == "deployment.stop"}
        if "fail" in removals:
            return super().status_of(job)
        return ("warn", "Partly done") if "warn" in removals else ("pass", "Done")


PAGES = {Launch.kind: LaunchPages(), Clear.kind: ClearPages()}
