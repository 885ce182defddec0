"""The Connect and Usage pages, and the forms for aliases."""

import json
from calendar import timegm
from datetime import date

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from cluster import access
from cluster.export import FORMATS
from cluster.gateway import clients
from cluster.gateway.usage import DEFAULT_DAYS, GROUPS, daily, ranking, total_of
from cluster.results import Problem
from tasks.gateway import aliases, offered, usage
from tasks.team.people import tokens
from web.core.downloads import streamed, whole
from web.core.forms import fields, whole_number
from web.core.panel_state import is_local
from web.core.views import Context, action, page, stay
from web.gateway import address

PERIODS = ((1, "Today"), (7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "A year"))
CHARTS = {"Tokens": ("prompt_tokens", "completion_tokens"), "Requests": ("requests",)}
MAX_ROWS = 50  # in a table of the Usage page
# The look and the words for each state of a model.
STATES = {
    "ready": ("ready", "Ready"),
    "unknown": ("unknown", "Not checked"),
    "loading": ("starting", "Loading"),
    "stopping": ("stopping", "Stopping"),
    "on_request": ("", "Loads on request"),
    "unreachable": ("unreachable", "Unreachable"),
    "dead": ("failed", "Stopped"),
}


@page
def connect(request: HttpRequest) -> HttpResponse:
    user = request.user
    origin, certificate = address.origin(request), address.own_certificate(request)
    models = offered.models_for(user)
    contexts = {name: each.context for each in models for name in (each.name, *each.other_names)}
    choices = clients.plain_names(contexts)
    chosen = clients.chosen(request.GET.get("model", ""), choices)
    target = clients.Target(origin, chosen, contexts.get(chosen), bool(certificate))
    shared = address.shared_origin()
    context = {
        "origin": origin,
        "is_local": is_local(origin),
        "shared_origin": "" if is_local(shared) else shared,
        "certificate": certificate,
        "certificate_fits": certificate and certificate.covers(origin),
        "save_certificate": certificate and clients.save_certificate(certificate.pem),
        "models": [(model, *STATES[model.state]) for model in models],
        "choices": choices,
        "target": target,
        "clients": clients.settings_for(target),
        "aliases": aliases.visible_to(user),
        "alias_targets": aliases.targets(user) if access.may(user, "operator") else [],
        "keys": tokens.own_keys(user),
        "used_clusters": access.clusters_of(user, "user"),
        "default_days": tokens.DEFAULT_DAYS,
        "max_days": tokens.MAX_DAYS,
    }
    return render(request, "gateway/connect.html", context)


@page
def download_certificate(request: HttpRequest) -> HttpResponse:
    certificate = address.own_certificate(request)
    if certificate is None:
        summary = "The panel does not use a certificate of its own at this address."
        raise Problem("gateway.certificate", summary, "Use the settings on Connect as they are.")
    return whole(clients.CERTIFICATE, "application/x-pem-file", certificate.pem)


@action
def set_alias(request: HttpRequest) -> HttpResponse:
    aliases.point(request.user, *fields(request, "name", "model"))
    return stay(request, "connect")


@action
def remove_alias(request: HttpRequest) -> HttpResponse:
    aliases.remove(request.user, *fields(request, "name"))
    return stay(request, "connect")


@page
def show_usage(request: HttpRequest) -> HttpResponse:
    days = usage.last_days(_day_count(request))
    group = request.GET.get("by", "")
    group = group if group in GROUPS else "model"
    rows = usage.totals(request.user, days, "person", "token", "model")
    by_day = usage.totals(request.user, days, "day", *GROUPS[group])
    context = {
        "periods": PERIODS,
        "days": days,
        "group": group,
        "administered": list(access.clusters_of(request.user, "admin")),
        "total": total_of(rows),
        "rankings": {name: ranking(rows, name) for name in GROUPS},
        "max_rows": MAX_ROWS,
        "charts": [
            _chart(title, days, daily(by_day, group, days, *counts))
            for title, counts in CHARTS.items()
        ],
    }
    return render(request, "gateway/usage.html", context)


def _chart(title: str, days: list[date], series: list[tuple[str, list[int]]]) -> Context:
    data = {
        "daily": True,
        "times": [timegm(day.timetuple()) for day in days],
        "series": [{"label": label, "values": values} for label, values in series],
    }
    return {"id": f"chart-{title.lower()}", "title": title, "data": json.dumps(data)}


@page
def export_usage(request: HttpRequest) -> HttpResponseBase:
    return usage_file(request, _day_count(request), "csv")


def usage_file(request: HttpRequest, days: int, form: str) -> HttpResponseBase:
    pieces = usage.file(request.user, usage.last_days(days), form)
    return streamed(f"patchbay-usage.{form}", FORMATS[form], pieces)


def _day_count(request: HttpRequest) -> int:
    """Return the days that the address asks for. What is no number becomes 0, which is refused."""
    return whole_number(request.GET.get("days", "").strip() or str(DEFAULT_DAYS)) or 0
