"""Messages for one person, which every page shows until they dismiss them."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from cluster import access
from cluster.models.team import Notice

MAX_NOTICES = 20  # for each person; older ones are dropped


def add(person: User, text: str) -> None:
    Notice.objects.create(user=person, text=text)
    older = Notice.objects.filter(user=person).values_list("pk", flat=True)[MAX_NOTICES:]
    Notice.objects.filter(pk__in=list(older)).delete()


def of(user: access.Person) -> QuerySet[Notice]:
    """Return the user's notices, newest first."""
    token = access.token_of(user)
    if token and token.cluster_id:  # a notice may name another cluster
        return Notice.objects.none()
    return Notice.objects.filter(user=user.pk)


def dismiss(user: access.Person, number: int) -> None:
    of(user).filter(pk=number).delete()
