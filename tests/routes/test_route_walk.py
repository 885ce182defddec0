"""Walks every route, with every method, and every socket, as everybody.

tests/routes says who may use which.
"""

import json
import re
from datetime import timedelta
from html import unescape
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client, override_settings
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone
from websockets.exceptions import InvalidStatus

from cluster.models.nodes import Cluster
from cluster.models.team import digest
from tasks.jobs import registry
from tasks.monitoring.status.cluster_status import STEPS
from tests import routes
from tests.support import crowd, world
from tests.support.behind import add_job
from web.api import api
from web.jobs import consumers

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ACCOUNT = {"open", "account", "own-account"}
USER = {"viewer", "user", "some-user"}
OPERATOR = ACCOUNT | USER | {"operator", "some-operator"}
TOKEN = {"open", "account"}
# What each caller may use. The outsider is the admin of another cluster. Every token is a panel
# admin's.
MAY = {
    "stranger": {"open"},
    "newcomer": ACCOUNT,
    "outsider": ACCOUNT | {"some-user", "some-operator"},
    "viewer": ACCOUNT | {"viewer"},
    "user": ACCOUNT | USER,
    "operator": OPERATOR,
    "admin": OPERATOR | {"admin"},
    "panel": OPERATOR | {"admin", "panel"},
    "expired token": {"open"},
    "viewer token": TOKEN | {"viewer"},
    "inference token": {"open"},
    "operator token": TOKEN | USER | {"operator", "some-operator"},
    "lab token": TOKEN | {"viewer", "user", "operator", "admin"},
    "elsewhere token": TOKEN,
}
SEES_ALL = ("panel", "viewer token", "operator token")
SOCKETS = {"ws/panel": "account", "ws/jobs/<pk>": "viewer", "": "nobody"}
PATTERNS = sorted(set(routes.patterns()))
HANDLER = Client().handler  # each new one would read all static files

pytestmark = [
    pytest.mark.django_db,
    pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume"),
]


@pytest.fixture(scope="module")
def callers(django_db_setup, django_db_blocker):
    """The headers of each.

    The panel is stored once for all of these tests, since no call leaves a trace.
    """
    with (
        django_db_blocker.unblock(),
        transaction.atomic(),
        override_settings(HUB_URL="http://127.0.0.1:9"),
    ):
        yield admit_callers()
        transaction.set_rollback(True)


def admit_callers():
    lab, elsewhere = world.build(), Cluster.objects.create(name="elsewhere")
    users = {
        name: User.objects.create(username=name)
        for name in MAY
        if " " not in name and name != "stranger"
    }
    users["panel"].is_superuser = True
    users["panel"].save()
    elsewhere.memberships.create(user=users["outsider"], role="admin")
    for role in routes.ON_A_CLUSTER:
        lab.memberships.create(user=users[role], role=role)
    headers = {"stranger": {}}
    for name, user in users.items():
        client = Client()
        client.force_login(user)
        headers[name] = {"Cookie": client.cookies.output(attrs=(), header="", sep=";").strip()}
    scopes = {
        "expired": {"expires_at": timezone.now()},
        "inference": {"inference": True, "role": "user"},
        **{role: {"role": role} for role in ("viewer", "operator")},
        **{cluster.name: {"cluster": cluster} for cluster in (lab, elsewhere)},
    }
    later = timezone.now() + timedelta(
        days=1
    )  # also as its last use, so that noting one is no write in a slow walk
    for name, scope in scopes.items():
        fields = {"expires_at": later, "used_at": later} | scope
        users["panel"].tokens.create(name=name, digest=digest(name), **fields)
        headers[f"{name} token"] = {"Authorization": f"Bearer {name}"}
    return headers


def example(schema, components):
    """The least that the schema accepts, so that a request gets as far as the question of its role."""
    if "$ref" in schema:
        return example(components[schema["$ref"].rpartition("/")[2]], components)
    choices = schema.get("anyOf") or schema.get("allOf")
    if choices:
        return example(choices[0], components)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        return {
            name: example(schema["properties"][name], components)
            for name in schema.get("required", ())
        }
    if schema.get("type") == "array":
        items = schema.get("prefixItems") or [schema.get("items")] * schema.get("minItems", 0)
        return [example(item, components) for item in items]
    return {"boolean": True, "string": "x"}.get(schema.get("type"), schema.get("minimum", 1))


@pytest.fixture(scope="module")
def bodies():
    schema, found = json.loads(json.dumps(api.get_openapi_schema(), default=str)), {}
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            body = (
                operation.get("requestBody", {})
                .get("content", {})
                .get("application/json", {})
                .get("schema")
            )
            found[method.upper(), routes.plain(path)] = body and example(
                body, schema["components"]["schemas"]
            )
    return found


def as_field(value):
    return SimpleUploadedFile("upload.txt", value) if isinstance(value, bytes) else value


def call(headers, method, address, body):
    """The answer, its text, and the tables that it wrote to. Nothing that it wrote stays."""
    client = Client(headers=headers, raise_request_exception=False)
    client.handler = HANDLER
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        if method == "POST" and not address.startswith("/api/"):
            answer = client.post(
                address, {name: as_field(value) for name, value in (body or {}).items()}
            )
        else:
            answer = client.generic(
                method, address, "" if body is None else json.dumps(body), "application/json"
            )
        text = (b"".join(answer) if answer.streaming else answer.content).decode(errors="replace")
        transaction.set_rollback(True)
    writes = (
        re.match(r'(?:INSERT INTO|UPDATE|DELETE FROM) "(\w+)"', query["sql"]) for query in queries
    )
    return answer, text, {found[1] for found in writes if found}


def sent_to_log_in(answer):
    return answer.status_code == 401 or answer.get("Location", "").startswith("/login?next=")


def faults(who, route, answer, text, writes):
    status = answer.status_code
    if route.least in MAY[who]:
        if sent_to_log_in(answer) or (
            status not in route.also and (status in (403, 404, 405) or status >= 500)
        ):
            yield (
                f"was refused with {status}: {re.sub(r'<[^>]*>|[ ]{2,}', '', text)[-200:].strip()}"
            )
    else:
        hidden = route.least in routes.ON_A_CLUSTER and "viewer" not in MAY[who]
        refusals = (404,) if hidden else (403, 404)
        if who == "inference token":
            refused = status == 403 and "personal key" in text
        else:
            refused = sent_to_log_in(answer) if MAY[who] == {"open"} else status in refusals
        if not refused:
            yield f"got {status}"
        if writes:
            yield f"was refused, but wrote to {sorted(writes)}"
    if who not in SEES_ALL and world.HIDDEN in text:
        yield "learnt of another's cluster"
    if (
        status == 200
        and answer["Content-Type"].startswith("text/html")
        and "token" not in who
        and route.least != "open"
    ):
        yield from (
            f"was shown {control}, but may not use it" for control in forbidden_controls(who, text)
        )


def forbidden_controls(who, page):
    posts = [
        ("POST", found)
        for found in re.findall(r'<form[^>]* method="post"[^>]* action="(/[^"]*)"', page)
    ]
    links = [("GET", found) for found in re.findall(r'<a [^>]*href="(/[^"]*)"', page)]
    for method, address in {*posts, *links}:
        match = resolve(urlsplit(unescape(address)).path)
        route = routes.declared().get((method, routes.plain(f"/{match.route}")))
        least = route and (
            routes.job_roles().get(match.kwargs["kind"])
            if match.url_name == "start"
            else route.least
        )
        about_lab = (
            address.startswith(("/clusters/lab/", "/jobs/")) or least not in routes.ON_A_CLUSTER
        )
        if about_lab and least and least not in MAY[who]:
            yield f"{method} {address}"


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_route(pattern, callers, bodies):
    known = {method: route for (method, its), route in routes.declared().items() if its == pattern}
    assert known, f"Say in a module of tests/routes who may use {pattern}."
    by_token = pattern.startswith(("/api/", "/metrics"))
    found = []
    for who, headers in callers.items():
        if "token" in who and not by_token:
            continue
        for method in METHODS:
            route = known.get(method)
            if route:
                body = bodies.get((method, pattern)) if route.body is None else route.body
                steps = STEPS if "<step>" in pattern else ("nodes",)
                for address in (
                    route.address.replace("setup/nodes", f"setup/{step}") for step in steps
                ):
                    outcome = call(headers, method, address, body)
                    found += [
                        f"{method} {address} ({route.least}): {who} {one}"
                        for one in faults(who, route, *outcome)
                    ]
            elif "token" not in who:
                other = next(iter(known.values()))
                answer, _, writes = call(headers, method, other.address, None)
                if writes or not (
                    sent_to_log_in(answer) or answer.status_code in (405, *other.also)
                ):
                    found.append(
                        f"{method} is not in tests/routes, but {who} got {answer.status_code}"
                    )
    assert not found, "\n".join(found)


def test_the_walk_notices_a_leak_and_a_control_beyond_a_role(callers):
    route = routes.declared()["GET", "/"]
    assert sorted(faults("viewer", route, *call(callers["panel"], "GET", "/", None)))[:1] == [
        "learnt of another's cluster"
    ]
    assert "POST /add-cluster" in forbidden_controls(
        "viewer", call(callers["panel"], "GET", "/", None)[1]
    )


def test_no_route_is_listed_that_is_gone():
    assert {pattern for _, pattern in routes.declared()} <= set(PATTERNS)


def test_every_kind_of_job(callers):
    assert set(routes.job_roles()) == set(registry.kinds()), (
        "Give its least role under JOBS in a module of tests/routes."
    )
    told = json.loads(call(callers["viewer"], "GET", "/api/v1/job-kinds", None)[1])["kinds"]
    assert {one["kind"]: one["role"].split()[0] for one in told} == routes.job_roles()
    schemas = {kind: params.model_json_schema() for kind, params in registry.kinds().items()}
    for kind, least in routes.job_roles().items():
        params = example(schemas[kind], schemas[kind].get("$defs"))
        body = {
            "cluster": "lab",
            "kind": kind,
            "params": params | ({"setting": "earlyoom"} if "setting" in params else {}),
        }
        for who, headers in callers.items():
            answer, text, writes = call(headers, "POST", "/api/v1/jobs", body)
            refused = answer.status_code in (401, 403, 404)
            assert (refused, "cluster_job" in writes) == (
                least not in MAY[who],
                least in MAY[who],
            ), (kind, who, text)


def test_every_socket(panel):
    assert [routes.plain(str(route.pattern)) for route in consumers.routes] == list(SOCKETS)
    add_job(panel)
    lab = panel.api("GET", "clusters").json()["clusters"][0]["name"]
    panel.api("POST", "clusters", json={"name": "elsewhere"})
    people = {role: crowd.join(panel, role, role, lab) for role in routes.ON_A_CLUSTER}
    people |= {
        "outsider": crowd.join(panel, "outsider", "admin", "elsewhere"),
        "panel": crowd.join(panel, "owner"),
    }
    headers = {"stranger": {}} | {who: person.headers for who, person in people.items()}
    headers |= {
        "viewer token": crowd.token(panel),
        "inference token": crowd.token(panel, inference=True),
        "elsewhere token": crowd.token(panel, cluster="elsewhere"),
    }
    for pattern, least in SOCKETS.items():
        for who in headers:
            try:
                with crowd.open_socket(panel, "/" + pattern.replace("<pk>", "1"), headers[who]):
                    let_in = True
            except InvalidStatus:
                let_in = False
            assert let_in == (least in MAY[who]), (pattern, who)
