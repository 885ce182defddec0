"""Marks a verdict stale, and makes a new one once things have settled."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from cluster.models.jobs import Job, last_validation
from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster
from cluster.monitoring import staleness
from cluster.validation.history.watched_facts import WatchedFacts
from tasks import pace, pubsub
from tasks.monitoring.node_poller import Look
from tasks.validation import unattended


class Revalidation:
    """For one cluster."""

    def __init__(self) -> None:
        self._unsettled_since = (
            timezone.now()
        )  # the first of a run of changes with no calm between them

    def attend(self, watcher_state: WatcherState, looks: dict[str, Look], has_news: bool) -> None:
        """Note what has changed, and validate when it is due. `has_news` says that an alert depends on it.

        While a job is at work, links come and go by design. What lasts is seen afterwards.
        """
        if not watcher_state.signs:  # not validated yet
            return
        seen = {
            name: look.signs
            for name, look in looks.items()
            if look.signs and look.at > watcher_state.signs_at
        }
        known = {name: WatchedFacts(**values) for name, values in watcher_state.signs.items()}
        now = known | {name: signs.after(known.get(name, signs)) for name, signs in seen.items()}
        if (now == known and not watcher_state.reasons) or unattended.at_work(
            watcher_state.cluster
        ):
            return
        if now != known:
            if not watcher_state.stale_at or _has_passed(pace.SETTLE, watcher_state.stale_at):
                self._unsettled_since = timezone.now()
            _note(watcher_state, known, now)
            watcher_state.refresh_from_db(fields=["reasons", "stale_at"])
        # After a refusal, a validation would only try the same login again.
        if not any(look.refused for look in looks.values()) and self._is_due(
            watcher_state, looks, has_news
        ):
            unattended.start(
                watcher_state.cluster,
                "Revalidate: " + "; ".join(r.text for r in watcher_state.as_reasons()),
            )

    def _is_due(self, watcher_state: WatcherState, looks: dict[str, Look], has_news: bool) -> bool:
        cluster, changed_at = watcher_state.cluster, watcher_state.stale_at
        if changed_at is None:
            return False
        settled = _has_settled(cluster, looks, changed_at)
        if not (settled or self._is_flapping(watcher_state, looks)) or _was_tried(
            cluster, changed_at
        ):
            return False
        return (settled and has_news) or _has_paused(cluster)

    def _is_flapping(self, watcher_state: WatcherState, looks: dict[str, Look]) -> bool:
        """Say whether links alone have kept changing for so long that no calm can be waited for."""
        only_links = all(reason.topic == "link" for reason in watcher_state.as_reasons())
        lasted = (watcher_state.stale_at or self._unsettled_since) - self._unsettled_since
        return (
            only_links
            and lasted.total_seconds() >= pace.ALERT
            and not any(look.problem for look in looks.values())
        )


def _has_passed(seconds: float, since: datetime) -> bool:
    return timezone.now() - since >= timedelta(seconds=seconds)


def _note(
    watcher_state: WatcherState, known: dict[str, WatchedFacts], now: dict[str, WatchedFacts]
) -> None:
    cluster, before = watcher_state.cluster, watcher_state.as_reasons()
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
            WatcherState.objects.filter(
                pk=watcher_state.pk, signs_at=watcher_state.signs_at
            ).update(**fields)
            and news
        ):
            return
        _outdate(cluster)
    pubsub.publish()


def _outdate(cluster: Cluster) -> None:
    """Only once, since it also discards a preview."""
    last = last_validation(cluster)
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
