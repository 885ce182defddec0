"""Gives a benchmark's panel its people and its past. It runs in that panel's Django shell."""

from copy import copy

from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.team import Entry, Membership


@transaction.atomic
def gather(people):
    """Returns a session for each person. The first two are the panel's admins."""
    cluster, sessions = Cluster.objects.get(), []
    for seat in range(people):
        user = User.objects.create_user(f"person{seat}", is_superuser=seat < 2)
        Membership.objects.create(user=user, cluster=cluster, role=("operator", "viewer")[seat % 2])
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        sessions.append(client.session.session_key)
    return sessions


@transaction.atomic
def grow_to(jobs, full_every=10):
    """Adds copies of the real full validation, most of them without the bandwidth test.

    Returns the number of jobs.
    """
    job = Job.objects.filter(kind="validate", validation_snapshot__speeds__isnull=False).last()
    for number in range(1, jobs - Job.objects.count() + 1):
        again, record = copy(job), copy(job.validation_snapshot)
        again.pk = record.pk = None
        if number % full_every:
            again.output = {key: value for key, value in job.output.items() if key != "bandwidth"}
            record.speeds = None
        again.save()
        record.job = again
        record.save()
        Entry.objects.create(who="owner", action="job.start", target=job.title, cluster=job.cluster)
    return Job.objects.count()
