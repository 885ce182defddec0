"""Ends what a person has made or holds, when they lose a role or their access is revoked.

Each function runs in that change's transaction. It deletes, so a role given back revives nothing.
"""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import Job
from cluster.models.monitoring import Schedule
from cluster.models.team import Invitation, PasswordReset, StatusLink
from tasks.jobs import claims, registry
from tasks.notifications import notices
from tasks.team import reservations, unstarted_jobs
from tasks.team.people import invitations, status_links, tokens

By = access.Person | str


def revoke_credentials(by: By, person: User) -> None:
    """Revoke the person's tokens and links, and cancel their jobs that still wait."""
    tokens.destroy(by, person.tokens.all())
    _delete_links(by, person, Invitation.objects.all(), StatusLink.objects.all())
    PasswordReset.objects.filter(Q(user=person) | Q(created_by=person)).delete()
    unstarted_jobs.cancel(
        by, unstarted_jobs.jobs().filter(started_by=person), f"{person}'s access was revoked"
    )


def revoke_beyond_roles(by: By, person: User) -> None:
    """Remove all that the person's present roles would not allow them to make."""
    # Read it afresh, without the roles or the token that this request began with.
    person = User.objects.get(pk=person.pk)
    visible = access.clusters_of(person, "viewer")
    operated = access.clusters_of(person, "operator")
    administered = access.clusters_of(person, "admin")
    tokens.destroy(by, person.tokens.exclude(cluster=None).exclude(cluster__in=visible))
    keys = person.tokens.filter(inference=True, expires_at__gt=timezone.now())
    if access.may(person, "user"):
        keys = keys.exclude(cluster=None).exclude(cluster__in=access.clusters_of(person, "user"))
    tokens.destroy(by, keys)
    invited = Invitation.objects.exclude(pk__in=invitations.working())
    _delete_links(by, person, invited, StatusLink.objects.exclude(cluster__in=administered))
    if not access.may(person, "admin"):
        PasswordReset.objects.filter(created_by=person).delete()
    for held in claims.reservations_now().filter(holder=person).exclude(cluster__in=operated):
        notice = f"Your reservation of {held} in {held.cluster} ended with your role there."
        notices.add(person, notice)
        reservations.remove(by, held)
    for schedule in Schedule.objects.filter(owner=person).exclude(cluster__in=operated):
        cluster = schedule.cluster
        notices.add(person, f"Your schedule “{schedule}” in {cluster} ended with your role there.")
        audit.record(by, "schedule.remove", schedule, cluster)
        schedule.delete()
    waiting = unstarted_jobs.jobs().filter(started_by=person)
    forbidden = [job for job in waiting if not _may_start(person, job)]
    unstarted_jobs.cancel(by, forbidden, f"{person} no longer has the role that it needs")


def _may_start(person: User, job: Job) -> bool:
    try:
        registry.params_of(job).authorize(person, job.cluster, {})
    except (access.Forbidden, access.Hidden):
        return False
    return True


def _delete_links(
    by: By, person: User, invited: QuerySet[Invitation], shown: QuerySet[StatusLink]
) -> None:
    for invitation in invited.filter(created_by=person):
        invitations.remove(by, invitation)
    for link in shown.filter(created_by=person):
        status_links.remove(by, link)
