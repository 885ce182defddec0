"""Marks a verdict stale, and makes a new one once things have settled."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from cluster.history import staleness
from cluster.history.signs import Signs
from cluster.models import Cluster, Job
from cluster.models.history import Watching
from tasks import bell, pace
from tasks.history import unattended
from tasks.watcher.lookout import Look


class Revalidation:
    """For one cluster."""

    def __init__(self) -> None:
        self._unsettled_since = (
            timezone.now()
        )  # the first of a run of changes with no calm between them

    def attend(self, watching: Watching, looks: dict[str, Look], has_news: bool) -> None:
        """Note what has changed, and validate when it is due. `has_news` says that an alert depends on it.

        While a job is at work, links come and go by design. What lasts is seen afterwards.
        """
        if not watching.signs:  # not validated yet
            return
        seen = {
            name: look.signs
            for name, look in looks.items()
            if look.signs and look.at > watching.signs_at
        }
        known = {name: Signs(**values) for name, values in watching.signs.items()}
        now = known | {name: signs.after(known.get(name, signs)) for name, signs in seen.items()}
        if (now == known and not watching.reasons) or unattended.at_work(watching.cluster):
            return
        if now != known:
            if not watching.stale_at or _has_passed(pace.SETTLE, watching.stale_at):
                self._unsettled_since = timezone.now()
            _note(watching, known, now)
            watching.refresh_from_db(fields=["reasons", "stale_at"])
        # After a refusal, a validation would only try the same login again.
        if not any(look.refused for look in looks.values()) and self._is_due(
            watching, looks, has_news
        ):
            unattended.start(
                watching.cluster, "Revalidate: " + "; ".join(r.text for r in watching.as_reasons())
            )

    def _is_due(self, watching: Watching, looks: dict[str, Look], has_news: bool) -> bool:
        cluster, changed_at = watching.cluster, watching.stale_at
        if changed_at is None:
            return False
        settled = _has_settled(cluster, looks, changed_at)
        if not (settled or self._is_flapping(watching, looks)) or _was_tried(cluster, changed_at):
            return False
        return (settled and has_news) or _has_paused(cluster)

    def _is_flapping(self, watching: Watching, looks: dict[str, Look]) -> bool:
        """Say whether links alone have kept changing for so long that no calm can be waited for."""
        only_links = all(reason.topic == "link" for reason in watching.as_reasons())
        lasted = (watching.stale_at or self._unsettled_since) - self._unsettled_since
        return (
            only_links
            and lasted.total_seconds() >= pace.ALERT
            and not any(look.problem for look in looks.values())
        )


def _has_passed(seconds: float, since: datetime) -> bool:
    return timezone.now() - since >= timedelta(seconds=seconds)


def _note(watching: Watching, known: dict[str, Signs], now: dict[str, Signs]) -> None:
    cluster, before = watching.cluster, watching.as_reasons()
    wiring = cluster.known_wiring()
    news = staleness.reasons_after([], known, now, wiring)
    fields: dict[str, object] = {"signs": {name: signs.to_json() for name, signs in now.items()}}
    if news:
        fields |= {
            "reasons": staleness.reasons_after(before, known, now, wiring),
            "stale_at": timezone.now(),
        }
    with transaction.atomic():
        # A validation that has ended meanwhile knows better.
        if not (
            Watching.objects.filter(pk=watching.pk, signs_at=watching.signs_at).update(**fields)
            and news
        ):
            return
        _outdate(cluster)
    bell.ring()


def _outdate(cluster: Cluster) -> None:
    """Only once, since it also discards a preview."""
    last = cluster.last_validation()
    if last and (last.started_at or last.created_at) >= cluster.changed_at:
        cluster.mark_changed()


def _has_settled(cluster: Cluster, looks: dict[str, Look], changed_at: datetime) -> bool:
    """Say whether it has been calm for long enough. A node that has not answered since gets the time of a reboot.

    An earlier answer does not count: a look at a node that has lost power hangs, and leaves the last one standing.
    """
    answered = [name for name, look in looks.items() if not look.problem and look.at > changed_at]
    calm = pace.REBOOT if cluster.nodes.exclude(name__in=answered).exists() else pace.SETTLE
    return _has_passed(calm, changed_at)


def _was_tried(cluster: Cluster, changed_at: datetime) -> bool:
    """Say whether the change has had its one validation. One that died or gave way to another job does not count."""
    tried = cluster.jobs.filter(kind="validate", created_at__gt=changed_at).first()
    if tried is None or tried.state == Job.State.INTERRUPTED:
        return False
    return not (tried.cancel_requested and cluster.jobs.filter(pk__gt=tried.pk).exists())


def _has_paused(cluster: Cluster) -> bool:
    """Say whether the pause after the last automatic run is over."""
    hour_ago = timezone.now() - timedelta(hours=1)
    recent = list(
        unattended.runs_of(cluster)
        .filter(created_at__gt=hour_ago)
        .values_list("created_at", flat=True)
    )
    return not recent or _has_passed(staleness.pause_after(len(recent), pace.SETTLE), recent[0])
