"""A stored cluster and logged-in clients, for tests that need no running panel."""

import pytest

from cluster.network.layouts import standard_wiring

NODES = ("spark1", "spark2", "spark3")
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


@pytest.fixture
def owner(django_user_model, client):
    """A logged-in admin's client. No worker runs, so a job stays queued and reaches no node."""
    client.force_login(django_user_model.objects.create_superuser("owner"))
    return client


@pytest.fixture
def teammate(ring, django_user_model, client):
    """An operator of `lab`."""
    client.force_login(user := django_user_model.objects.create_user("teammate"))
    ring.memberships.create(user=user, role="operator")
    return client


@pytest.fixture
def ring(db):
    """The cluster `lab`, with its cables recorded."""
    from cluster.models.nodes import Cluster  # plugins load before Django does

    cluster = Cluster.objects.create(name="lab")
    for number, name in enumerate(NODES, 1):
        cluster.nodes.create(
            name=name,
            number=number,
            address="127.0.0.1",
            user="me",
            host_key=HOST_KEY,
            machine=name,
        )
    cluster.set_wiring(standard_wiring(NODES, "ring"))
    return cluster
