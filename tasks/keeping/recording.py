"""Stores what a model's monitor has seen, and alerts when the model becomes unreachable or is back."""

from datetime import timedelta

from django.db import transaction

from cluster.models.running import Keeping
from cluster.serving import causes
from cluster.serving.secrets import masked
from tasks import bell, pace, restarts
from tasks.keeping.monitor import DeploymentMonitor
from tasks.notifications.deployments import tell


@transaction.atomic
def record(keeping: Keeping, monitor: DeploymentMonitor) -> None:
    deployment, nodes, seen_at = keeping.deployment, monitor.nodes, monitor.seen_at
    # A node that was away stays so until it has answered: a new monitor knows nothing yet.
    away = [
        name
        for name, node in nodes.items()
        if node.away or (name in keeping.away and not node.has_answered)
    ]
    trouble = causes.off(away) if away else monitor.doubt
    summary, fix = (
        (masked(trouble.summary, deployment.secrets), trouble.fix) if trouble else ("", "")
    )
    fields: dict[str, object] = {
        "gauges": {} if trouble else monitor.gauges,
        "away": away,
        "trouble": summary,
        "fix": fix,
        "boots": {name: node.boot for name, node in nodes.items() if node.boot} | keeping.boots,
    }
    if trouble:
        fields |= {"fresh_until": keeping.looked_at, "alerted": keeping.alerted or bool(away)}
    elif seen_at:
        fields |= {
            "looked_at": seen_at,
            "fresh_until": seen_at + timedelta(seconds=pace.FRESH),
            "alerted": False,
        }
    if monitor.pulse.served > restarts.FORGIVEN_AFTER_SECONDS:
        fields["restarts"] = 0
    if not Keeping.objects.filter(pk=keeping.pk, settled=False).update(
        **fields
    ):  # it is being stopped
        return
    if away and not keeping.alerted:
        tell(deployment, "fail", "is unreachable", summary, fix)
    elif seen_at and keeping.alerted and not trouble:
        tell(deployment, "pass", "is serving again", f"It answers at {deployment.endpoint}.")
    if summary != keeping.trouble:
        transaction.on_commit(bell.ring)
