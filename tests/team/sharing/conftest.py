"""The ring `lab` and its people. No worker runs, so a job stays queued and reaches no node."""

from dataclasses import dataclass

import pytest
from django.contrib.auth.models import User
from django.test import Client

from cluster.models.team import Membership, Token
from tasks.team.people.accounts import digest


@dataclass
class Person:
    user: User
    client: Client

    def get(self, path, **query):
        return self.client.get(path, query)

    def post(self, path, **form):
        return self.client.post(
            f"/clusters/lab/{path}" if path[0] != "/" else path, form, headers={"HX-Request": "1"}
        )

    def api(self, method, route, body=None, **query):
        options = {
            "headers": {"Authorization": f"Bearer token-of-{self.user}"},
            "query_params": query,
        }
        send = getattr(Client(), method.lower())
        return send(f"/api/v1/{route}", body, content_type="application/json", **options)

    def start(self, kind, override="", **params):
        return self.api(
            "POST", "jobs", {"cluster": "lab", "kind": kind, "params": params, "override": override}
        )

    def reserve(self, *nodes, until="2h", **more):
        return self.api(
            "POST", "clusters/lab/reservations", {"nodes": nodes, "until": until, **more}
        )


def _person(name, cluster=None, role="", **flags):
    user, client = User.objects.create_user(name, **flags), Client()
    if role:
        Membership.objects.create(user=user, cluster=cluster, role=role)
    Token.objects.create(user=user, name="test", digest=digest(f"token-of-{name}"), role="admin")
    client.force_login(user)
    return Person(user, client)


@pytest.fixture
def ann(ring):
    return _person("ann", ring, "operator")


@pytest.fixture
def bob(ring):
    return _person("bob", ring, "operator")


@pytest.fixture
def admin(ring):
    return _person("admin", ring, "admin")


@pytest.fixture
def owner(db):
    return _person("owner", is_superuser=True)


@pytest.fixture
def outsider(db):
    return _person("outsider")
