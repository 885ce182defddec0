from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.models.team import Token
from tasks.team.people import auth_version


def test_every_loss_of_rights_gives_a_new_digest(db, client, monkeypatch):
    now, user = timezone.now(), User.objects.create(username="ada", is_superuser=True)
    cluster = Cluster.objects.create(name="lab")
    cluster.memberships.create(user=user, role="admin")
    for days in (1, 2):
        Token.objects.create(user=user, digest=str(days), expires_at=now + timedelta(days))
    client.force_login(user)
    seen = [auth_version.digest()]
    cluster.jobs.create(kind="validate")
    Token.objects.update(used_at=now)
    assert [auth_version.digest()] == seen
    for change in (
        lambda: User.objects.update(is_superuser=False),
        lambda: User.objects.update(password="another"),
        lambda: User.objects.update(is_active=False),
        lambda: cluster.memberships.update(role="viewer"),
        lambda: cluster.memberships.all().delete(),
        lambda: monkeypatch.setattr(timezone, "now", lambda: now + timedelta(days=1)),
        lambda: Token.objects.all().delete(),
        lambda: monkeypatch.setattr(timezone, "now", lambda: Session.objects.get().expire_date),
        cluster.delete,
    ):
        change()
        seen.append(auth_version.digest())
    assert len(set(seen)) == len(seen)
