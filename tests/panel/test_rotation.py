from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.utils import timezone

from cluster import access, vault
from cluster.models.monitoring import Destination
from cluster.models.nodes import Cluster, Node
from cluster.models.recipes import Secret
from cluster.models.serving import Deployment
from cluster.models.team import Entry
from cluster.results import Problem
from tasks.panel import rotation


@pytest.fixture
def admin(db, tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    cluster = Cluster.objects.create(name="c")
    cluster.nodes.create(name="a", number=1, machine="a", sealed_password=vault.seal("node"))
    cluster.jobs.create(kind="enrol", sealed_secrets=vault.seal("job"))
    cluster.deployments.create(recipe="r", sealed_secrets=vault.seal("deployment"))
    Destination.objects.create(name="d", sealed_url=vault.seal("destination"))
    Secret.objects.create(name="S", sealed=vault.seal("secret"))
    return User.objects.create_superuser("admin")


def sealed():
    return [
        value
        for model in apps.get_app_config("cluster").get_models()
        for row in model.objects.values()
        for value in row.values()
        if isinstance(value, str) and value.startswith("gAAAA")
    ]


def opened():
    return sorted(map(vault.unseal, sealed()))


ALL = ["deployment", "destination", "job", "node", "secret"]


def test_the_old_key_opens_nothing_afterwards(admin, tmp_path):
    [old], in_hand = vault.key_ring(), Deployment.objects.get().sealed_secrets
    counts = rotation.rotate(admin)
    assert (counts.secrets, counts.under_older_keys, counts.unreadable) == (5, 0, [])
    assert opened() == ALL and not any(map(old.opens, sealed()))
    assert vault.unseal(in_hand) == "deployment"  # as a running job holds it
    assert (tmp_path / vault.KEY_FILE).stat().st_mode & 0o777 == 0o600
    assert Entry.objects.get(action="vault.rotate").who == "admin"


@pytest.mark.parametrize("done", [0, 2])
def test_an_interrupted_rotation_loses_nothing_and_the_next_finishes_it(admin, monkeypatch, done):
    real, left = vault.seal, iter(range(done))

    def seal_then_die(text):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vault, "seal", seal_then_die)
        rotation.rotate(admin)
    assert opened() == ALL and rotation.count_secrets(admin).under_older_keys == 5 - done
    assert rotation.rotate(admin).under_older_keys == 0 and opened() == ALL


def test_a_secret_saved_during_a_rotation_wins(admin, monkeypatch):
    real = vault.unseal

    def unseal_while_another_saves(text):
        if real(text) == "node":
            Node.objects.update(sealed_password=vault.seal("newer"))
        return real(text)

    monkeypatch.setattr(vault, "unseal", unseal_while_another_saves)
    rotation.rotate(admin)
    assert real(Node.objects.get().sealed_password) == "newer"


def test_a_retired_key_goes_once_no_job_can_need_it(admin, monkeypatch):
    [first] = vault.key_ring()
    rotation.rotate(admin)
    assert rotation.rotate(admin).retired_keys == 2
    later = timezone.now() + rotation.GRACE + timedelta(minutes=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert rotation.rotate(admin).retired_keys == 1
    assert first.text not in [key.text for key in vault.key_ring()] and opened() == ALL


def test_a_secret_under_a_lost_key_is_named_and_left_alone(admin):
    Node.objects.update(sealed_password="gAAAAlost")
    assert rotation.rotate(admin).unreadable == [f"node {Node.objects.get().pk}"]
    assert Node.objects.get().sealed_password == "gAAAAlost"


def test_only_an_admin_rotates_and_only_one_at_a_time(admin):
    with pytest.raises(access.Forbidden):
        rotation.rotate(User.objects.create_user("other"))
    with vault.changing_keys(), pytest.raises(Problem, match="already"):
        rotation.rotate(admin)
    assert len(vault.key_ring()) == 1


def test_a_key_file_may_have_been_through_an_editor_but_a_damaged_one_is_named(admin, tmp_path):
    file = tmp_path / vault.KEY_FILE
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().strip() + b" \r\n\r\n")
    assert opened() == ALL
    for damage in ("", "not a key"):
        file.write_text(damage)
        with pytest.raises(Problem, match="damaged"):
            rotation.rotate(admin)
        assert file.read_text() == damage
