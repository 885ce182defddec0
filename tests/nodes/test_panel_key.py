"""A rotation of the panel's SSH key, while the watcher looks for nodes that lack the new one."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from cluster import panel_keys
from cluster.models.nodes import Cluster
from tasks.nodes import panel_key


@pytest.mark.django_db(transaction=True)
def test_a_rotation_gets_its_job_although_the_watcher_sees_the_new_key_first(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    cluster = Cluster.objects.create(name="c")
    cluster.nodes.create(name="a", number=1, machine="a")
    admin = User.objects.create_superuser("admin")
    real_replace = panel_keys.replace
    rounds = []

    def watcher_round():
        try:
            panel_key.retry_install(cluster, {"a": timezone.now()})
        finally:
            connection.close()

    def replace_then_let_the_watcher_try():
        key = real_replace()
        rounds.append(watcher.submit(watcher_round))
        wait(rounds, timeout=0.5)  # it has to wait for the rotation, so this runs out
        return key

    monkeypatch.setattr(panel_keys, "replace", replace_then_let_the_watcher_try)
    with ThreadPoolExecutor() as watcher:
        started = panel_key.rotate(admin)
    rounds[0].result()

    job = cluster.jobs.get()
    assert started.jobs == [job.pk]
    assert job.started_by == admin
