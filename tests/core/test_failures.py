"""A request that loses a race with a deletion, or waits too long for the database, is no bug."""

from contextlib import closing

import pytest
from django.contrib.auth.models import User
from django.db import connection

from cluster.models.nodes import Cluster


@pytest.fixture
def admin(transactional_db, client):
    client.force_login(User.objects.create_superuser("ann"))
    client.raise_request_exception = False
    client.defaults["HTTP_HOST"] = "localhost"
    Cluster.objects.create(name="lab")
    return client


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("patch", "/api/v1/clusters/lab", {"description": "new"}),
        ("post", "/api/v1/clusters/lab/status-links", {}),
        ("post", "/api/v1/jobs", {"cluster": "lab", "kind": "validate"}),
        ("post", "/clusters/lab/describe", {}),
    ],
)
def test_a_cluster_that_is_deleted_under_a_request_gives_a_conflict(
    admin, monkeypatch, method, path, body
):
    set_autocommit = connection.set_autocommit

    def delete_before_the_first_transaction(*args, **kwargs):
        monkeypatch.undo()
        Cluster.objects.all().delete()
        set_autocommit(*args, **kwargs)

    monkeypatch.setattr(connection, "set_autocommit", delete_before_the_first_transaction)
    answer = getattr(admin, method)(path, body, content_type="application/json")
    assert answer.status_code == 409 and "deleted at the same moment" in answer.text


def test_a_write_that_waits_in_vain_is_told_to_try_again(admin, monkeypatch):
    if connection.vendor == "sqlite":
        monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0)
    monkeypatch.setattr("cluster.postgres.base.WAIT_SECONDS", 0.01)
    with closing(connection.copy()) as other:
        other.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
        connection.close()
        answer = admin.delete("/api/v1/clusters/lab")
    connection.close()
    assert (answer.status_code, answer.json()["results"][0]["check"]) == (503, "panel.busy")
