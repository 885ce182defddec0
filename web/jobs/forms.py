"""Starts a job from a posted form."""

import re
from typing import get_origin

from django.http import HttpRequest, QueryDict

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.text import tidy
from tasks.jobs import dispatch, registry, sudo
from tasks.jobs.kind import AnyKind
from web.core.forms import override
from web.core.views import Context
from web.jobs.kind_pages import pages_of

SEPARATOR = re.compile(r"\s+|,(?!\d{3}\b)")  # 16,384 is refused rather than read as two


def job_params(kind: str, form: QueryDict) -> AnyKind:
    """Return a job's parameters from the fields of the same names. An empty one is left out."""
    if kind not in registry.kinds():
        return registry.read_params(kind, {})  # raises, and names the kinds that there are
    values: Context = {}
    for name, field in registry.kinds()[kind].model_fields.items():
        text = tidy(form.get(name, "")).strip()
        if get_origin(field.annotation) is list:
            items = SEPARATOR.split(" ".join(form.getlist(name)))
            values[name] = list(filter(None, items))
        elif text:
            values[name] = text
    return registry.read_params(kind, pages_of(kind).read_form(form, values))


def start_job(request: HttpRequest, cluster: Cluster, params: AnyKind) -> Job:
    """Start the job with what a refusal may have asked for: a password, or a reason to override."""
    form = request.POST
    key = tidy(form.get("private_key", "")).strip()
    secrets = {name: form.get(name, "") for name in form if sudo.is_password(name)}
    secrets |= {"password": form.get("password", ""), "private_key": key and f"{key}\n"}
    secrets["api_key"] = form.get("api_key", "").strip()
    return dispatch.start(request.user, cluster, params, secrets, override(request))
