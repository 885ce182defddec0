"""Sends an alert about one model to every destination."""

from cluster.models.serving import Deployment
from cluster.validation.history.alert_messages import Message, without_mentions
from tasks.notifications.announcing import broadcast, label_of


def alert(deployment: Deployment, tone: str, news: str, *lines: str) -> None:
    body = without_mentions("\n".join(filter(None, lines)))
    broadcast(Message(tone, f"{label_of(deployment.cluster)}: {deployment} {news}"[:200], body))
