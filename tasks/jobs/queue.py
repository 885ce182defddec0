"""The Celery app. A message holds a job's id and nothing else."""

import logging

from celery import Celery
from django.conf import settings

logger = logging.getLogger(__name__)

TASK = "patchbay.job"

app = Celery("patchbay", set_as_current=False, fixups=[])
app.conf.update(
    broker_url=(
        "memory://localhost" if settings.EMBEDDED else settings.BROKER_URL
    ),  # Kombu warns without a host
    broker_transport_options={"polling_interval": 0.02} if settings.EMBEDDED else {},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="patchbay",
    task_ignore_result=True,
    task_acks_late=False,  # a late acknowledgement can run a job twice; lost messages are sent again instead
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,  # no limit: with one, a burst stalls until the sleeping loop sends acknowledgements
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


def send(job_id: int) -> None:
    try:
        app.send_task(TASK, (job_id,))
    except Exception as error:
        logger.warning("job %s waits for the broker: %s", job_id, error)
