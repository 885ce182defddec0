import pytest
from django.contrib.auth.models import User

from cluster.fabric.layouts import standard_wiring
from cluster.models import Cluster

NODES = ("spark1", "spark2", "spark3")
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


@pytest.fixture
def owner(db, client):
    """A logged-in admin's client. No worker runs, so a job stays queued and reaches no node."""
    client.force_login(User.objects.create_superuser("owner"))
    return client


@pytest.fixture
def teammate(ring, client):
    """An operator of `lab`."""
    client.force_login(user := User.objects.create_user("teammate"))
    ring.memberships.create(user=user, role="operator")
    return client


@pytest.fixture
def ring(db):
    """The cluster `lab`, with its cables recorded."""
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
