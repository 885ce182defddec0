"""Who may use each route.

Every module here may give `ROUTES`, `JOBS` (a kind's least role) and `furnish(cluster)`.

The least role is one of:

open           no login
account        any account
own-account    any account, but no token that has limits
viewer, user, operator, admin
               that role on the cluster that the route is about
some-user      a user of any cluster
some-operator  an operator of any cluster
panel          an admin of the panel
"""

import importlib
import pkgutil
import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlencode

from django.urls import URLResolver, get_resolver

ON_A_CLUSTER = ("viewer", "user", "operator", "admin")
SAMPLES = {
    **dict.fromkeys(("name", "cluster", "recipe"), "lab"),
    "node": "spark1",
    "end": "spark1:0",
    "kind": "validate",
    "step": "nodes",
    "secret": "unknown",
}


@dataclass(frozen=True)
class Route:
    """`at` fills the pattern, where a sample or 1 will not do.

    `also` lists usual statuses that look like refusals.
    """

    call: str
    least: str
    body: dict | None = None
    at: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)
    also: tuple[int, ...] = ()

    @property
    def method(self):
        return self.call.split()[0]

    @property
    def pattern(self):
        return plain(self.call.split()[1])

    @property
    def address(self):
        path = re.sub(
            r"<(\w+)>", lambda match: str((SAMPLES | self.at).get(match[1], 1)), self.pattern
        )
        return f"{path}?{urlencode(self.query)}" if self.query else path


def each(least, calls):
    """Several plain routes with one role, a line each."""
    return [Route(call.strip(), least) for call in calls.strip().splitlines()]


def plain(pattern):
    return re.sub(r"[<{](?:\w+:)?(\w+)[>}]", r"<\1>", pattern)


def patterns(entries=None, prefix="/"):
    for entry in get_resolver().url_patterns if entries is None else entries:
        if isinstance(entry, URLResolver):
            yield from patterns(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield plain(prefix + str(entry.pattern))


@cache
def modules():
    return [
        importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    ]


@cache
def declared():
    routes = [route for module in modules() for route in getattr(module, "ROUTES", ())]
    return {(route.method, route.pattern): route for route in routes}


def job_roles():
    return {
        kind: least for module in modules() for kind, least in getattr(module, "JOBS", {}).items()
    }
