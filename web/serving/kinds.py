"""What forms do for the job that launches a model."""

from django.http import QueryDict

from cluster.results import Problem
from tasks.serving.kinds.launch import Launch
from web.core.views import Context
from web.jobs.kind_pages import KindPages


class LaunchPages(KindPages):
    def read_form(self, form: QueryDict, values: Context) -> Context:
        """Read the overrides, which are typed as one KEY=VALUE a line."""
        overrides = {}
        for line in filter(str.strip, values.get("overrides", "").splitlines()):
            key, equals, value = line.partition("=")
            if not (equals and key.strip()):
                summary = f"“{line[:80]}” is not a setting."
                raise Problem("launch.override", summary, "Write one KEY=VALUE a line.")
            overrides[key.strip()] = value.strip()
        return values | {"overrides": overrides}


PAGES = {Launch.kind: LaunchPages()}
