import pytest
from django.contrib.auth.models import User
from django.test import Client

from cluster import home
from cluster.models.nodes import Cluster
from tests.support.crowd import PASSWORD


class Browser(Client):
    def api(self, method, route, body=None):
        return getattr(self, method.lower())(
            f"/api/v1/{route}", body, content_type="application/json"
        )

    def log_in(self, name, password=PASSWORD, address="192.0.2.1"):
        return self.post("/login", {"username": name, "password": password}, REMOTE_ADDR=address)

    @property
    def who(self):
        return self.get("/api/v1/me").json().get("username")


@pytest.fixture(autouse=True)
def no_token_is_left():
    """In a data folder that has one, a key that no test has made yet would count as lost."""
    yield
    (home.folder() / home.TOKEN_FILE).unlink(missing_ok=True)


@pytest.fixture
def clusters(db):
    return {name: Cluster.objects.create(name=name) for name in ("lab", "annex")}


@pytest.fixture
def browser():
    """Makes one with no login, or with a token."""
    return lambda token=None: Browser(headers={"Authorization": f"Bearer {token}"} if token else {})


@pytest.fixture
def account(clusters):
    """Makes a person, such as `account("ops", lab="operator")`, and gives their logged-in browser."""

    def make(name, panel=False, **roles):
        user = User.objects.create_user(name, password=PASSWORD, is_superuser=panel)
        for cluster, role in roles.items():
            user.memberships.create(cluster=clusters[cluster], role=role)
        browser = Browser()
        browser.force_login(user)
        return browser

    return make


@pytest.fixture
def owner(account):
    return account("owner", panel=True)
