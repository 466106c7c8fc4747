"""Stepwell's queue as a quorum queue that drops a message at its second rejection."""

from kombu import Queue

from stepwell import Workflows
from stepwell.tasks import requeue

QUEUE = Queue("stepwell", queue_arguments={"x-queue-type": "quorum", "x-delivery-limit": 1})

requeue._PATIENCE = 0
wf = Workflows()
wf.celery.conf.task_queues = [QUEUE]
