"""The Celery app that carries job ids from the web server to the workers."""

import logging

from celery import Celery
from django.conf import settings

logger = logging.getLogger(__name__)

TASK = "patchbay.job"

app = Celery("patchbay", set_as_current=False, fixups=[])
app.conf.update(
    # Kombu warns if the URL has no host.
    broker_url="memory://localhost" if settings.EMBEDDED else settings.BROKER_URL,
    broker_transport_options={"polling_interval": 0.02} if settings.EMBEDDED else {},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="patchbay",
    task_ignore_result=True,
    # A late acknowledgement can run a job twice. Lost messages are sent again instead.
    task_acks_late=False,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    # No limit. With one, a burst stalls until the sleeping loop sends its acknowledgements.
    worker_prefetch_multiplier=0,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


def send(job_id: int) -> None:
    try:
        app.send_task(TASK, (job_id,))
    except Exception as error:
        logger.warning("job %s waits for the broker: %s", job_id, error)
