"""Tags and filters that every template may use."""

import shlex
import zlib
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from cluster import access, text
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment
from cluster.network.plan import Plan
from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes import fingerprints
from cluster.results import Result
from cluster.serving.snippets import snippets
from tasks.health import monitor
from tasks.jobs import registry, turns
from tasks.jobs.kind import AnyKind
from tasks.nodes.kinds.enrol import Enrol
from web.core import controls, prose
from web.network.picture import geometry
from web.network.picture.marks import Mark
from web.validation.findings import arrange

register = template.Library()
register.filter("listed", text.listed)
register.filter("counted", text.counted)
register.filter("may", access.may)
register.filter("operates", lambda user, cluster: access.may(user, "operator", cluster))
register.filter("administers", lambda user, cluster: access.may(user, "admin", cluster))
register.filter("may_edit", controls.may_edit)
register.filter("with_code", prose.with_code)
register.filter("lead_first", prose.lead_first)
register.filter("shell", shlex.join)
register.filter("fingerprint", fingerprints.fingerprint)

# It shows only where its card would otherwise be empty.
WITHHELD = SafeString('<span class="withheld empty">Your role does not allow this.</span>')

# Every state of a result, job, deployment or cable shares one of these looks.
TONES = {
    "pass": ("pass", "passed", "ready", "plugged", "success"),
    "warn": ("warn", "warning"),
    "fail": ("fail", "failed", "unreachable"),
    "unknown": ("unknown", "error", "errored", "interrupted"),
    "busy": ("queued", "running", "starting", "stopping"),
    "info": ("info",),
}


@register.filter
def tone(state: str) -> str:
    return next((tone for tone, states in TONES.items() if state in states), "idle")


@register.simple_tag
def icon(state: str) -> SafeString:
    return format_html(
        '<svg class="icon {0}" aria-hidden="true"><use href="#icon-{0}"/></svg>', tone(state)
    )


@register.simple_tag
def status(state: str, word: str = "") -> SafeString:
    """Always an icon and a word, never a colour alone."""
    word = word or {"warn": "Warning", "fail": "Fault", "skip": "Skipped", "info": "Note"}.get(
        state, state.title()
    )
    return format_html('<span class="status {}">{}{}</span>', tone(state), icon(state), word)


@register.simple_tag
def job_status(job: Job) -> SafeString:
    if job.is_active and job.cancel_requested:
        return status(job.state, "Cancelling")
    if (job.kind, job.state) == (Enrol.kind, Job.State.ERRORED) and job.output.get("untrusted"):
        return status("info", "Asked about host keys")  # as every first attempt does
    return status("warn", "Warnings") if job.verdict == "warn" else status(job.state)


def _span(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return text.counted(int(seconds // size), unit)
    return ""


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    span = _span((timezone.now() - moment).total_seconds())
    words = f"{span} ago" if span else "just now"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), f"{moment:%F %T} UTC", words
    )


@register.filter
def is_notable(job: Job) -> bool:
    """Say whether a job under way gets a banner: it changes the cluster, or it downloads."""
    return job.exclusive or turns.is_downloading(job)


@register.filter
def took(job: Job) -> str:
    if not (job.started_at and job.ended_at):
        return ""
    seconds = (job.ended_at - job.started_at).total_seconds()
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


register.filter("remedy", registry.remedy_for)


@register.simple_tag
def hidden_fields(params: AnyKind) -> SafeString:
    """What `forms.job_params` reads back."""
    values = params.model_dump(exclude_defaults=True).items()
    pairs = (
        (name, item)
        for name, value in values
        for item in (value if isinstance(value, list) else [value])
    )
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)


@register.filter
def shortened(name: str, length: int) -> str:
    """Cuts the middle, since the names of a cluster's units usually differ at the end."""
    return name if len(name) <= length else f"{name[: length - 7]}…{name[-6:]}"


@register.filter("snippets")
def client_snippets(deployment: Deployment) -> list[tuple[str, str]]:
    health = getattr(deployment, "health", None)
    model = (health and health.served_as) or deployment.model
    return list(snippets(deployment.endpoint, model, deployment.may_need_key).items())


@register.filter
def is_in(word: str, words: str) -> bool:
    return word in words.split()


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line with its look, less the header, whose path the page gives itself."""
    lines = diff.splitlines()
    if [line[:4] for line in lines[:2]] == ["--- ", "+++ "]:
        del lines[:2]
    return [
        ({"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same"), line) for line in lines
    ]


@register.filter
def plan_rows(plan: Plan | None, wiring: Wiring) -> list[dict[str, Any]]:
    """A row for each port that has a cable or an address."""
    addresses = plan.addresses if plan else {}
    rows = []
    for end in dict.fromkeys([*wiring.ends, *(half.end for half in addresses)]):
        cable = wiring.cable_at(end)
        halves = {half: addresses.get(half, "") for half in end.halves}
        rows.append({"end": end, "leads_to": cable and far_end(cable, end), "halves": halves})
    return rows


@register.filter
def far_end(cable: Cable, near: End) -> str:
    no_node = str(cable.socket or "the switch") if cable.switch else "something unknown"
    return next((str(end) for end in cable.ends if end != near), no_node)


@register.filter
def shape(wiring: Wiring) -> str:
    count = len(wiring.nodes)
    if count and not wiring.cables and wiring.layout != "single":
        return f"{count} units, no cables"
    names = {
        "single": "One unit",
        "pair": "Pair",
        "ring": f"Ring of {count}",
        "switch": f"{count} units on a switch",
    }
    if wiring.switch_count > 1:
        names["switch"] = f"{count} units on {wiring.switch_count} switches"
    return names.get(
        wiring.layout,
        f"{count} units, {text.counted(len(wiring.cables), 'cable')}" if count else "No nodes",
    )


@register.filter
def refused_for(job: Job | None, check: str) -> bool:
    return bool(job and any(result["check"] == check for result in job.results))


@register.simple_tag
def rect(box: geometry.Box) -> SafeString:
    return format_html('x="{}" y="{}" width="{}" height="{}"', *box)


@register.simple_tag(takes_context=True)
def tab(context: template.Context, label: str, route: str, *also: str) -> SafeString:
    """A link to a part of the cluster, marked as current there and on the routes in `also`."""
    current = context["request"].resolver_match.url_name in (route, *also)
    url = reverse(route, args=[context["cluster"].name])
    return format_html(
        '<a href="{}" aria-current="{}">{}</a>', url, "page" if current else "false", label
    )


@register.simple_block_tag(takes_context=True)
def form(
    context: template.Context, content: str, route: str, *args: object, **options: object
) -> SafeString:
    """A form that is posted without leaving the page, so that a refusal costs nothing that was typed.

    Its options are `id` (needed), `css`, `confirm` (a question), `auto` (post at once) and `upload`. It is left
    out for a person who may not use it: `needs` names a role other than the route's, and `on` another cluster.
    """
    if not _may_use(context, route, args, options):
        return WITHHELD
    values = {
        "action": reverse(route, args=args),
        "content": content,
        "csrf_token": context.get("csrf_token"),
    }
    return render_to_string("core/form.html", values | options)


def _may_use(
    context: template.Context, route: str, args: tuple[object, ...], options: Mapping[str, Any]
) -> bool:
    user, job = context["user"], context.get("job")
    cluster = (
        options.get("on")
        or context.get("cluster")
        or (job.cluster if isinstance(job, Job) else None)
    )
    if route == "start" and cluster and "needs" not in options:
        return controls.may_start(user, cluster, str(args[1]))
    need = options.get("needs") or controls.NEEDS.get(route, "operator")
    return controls.meets(user, need, cluster, context.get("recipe"))


@register.filter
def place_in(result: Result, name: str) -> str:
    """For the ids of a finding's forms. It outlasts a revalidation, and so does what was typed there."""
    return f"{name}-{zlib.crc32(f'{result.key} {result.repair}'.encode()):x}"


@register.inclusion_tag("validation/findings.html", takes_context=True)
def findings(
    context: template.Context, results: Iterable[Result], name: str, problems_only: bool = False
) -> dict[str, Any]:
    """On a cluster's pages, a finding also offers its repair."""
    given = {
        "name": str(name),
        "problems_only": problems_only,
        **{key: context.get(key) for key in ("cluster_status", "user", "cluster")},
    }
    return {"findings": arrange(results), **given}


@register.inclusion_tag("network/picture.html")
def picture(
    cluster: Cluster,
    wiring: Wiring,
    marks: Mapping[Cable, Mark],
    link_cables: bool = True,
    away: Collection[str] = (),
) -> dict[str, Any]:
    drawing = geometry.draw(wiring)
    states = {end: mark.state for cable, mark in marks.items() for end in cable.ends}
    return {
        "cluster": cluster,
        "drawing": drawing,
        "link_cables": link_cables,
        "away": away,
        "routes": [(route, marks[route.cable]) for route in drawing.routes],
        "units": [
            (
                unit,
                [
                    (port, box, states.get(End(unit.name, port), ""))
                    for port, box in unit.cages.items()
                ],
            )
            for unit in drawing.units
        ],
    }


@register.inclusion_tag("panel/health.html")
def panel_health() -> dict[str, Result | None]:
    return {"finding": monitor.finding()}
