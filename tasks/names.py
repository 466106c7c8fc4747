"""The names of tasks, queues and message headers."""

APP = "stepwell"  # of stepwell's own Celery app

VISIT = "stepwell.visit"
WAKE = "stepwell.wake"
DELIVER = "stepwell.deliver"
SWEEP = "stepwell.sweep"
START, EMIT, SIGNAL = "stepwell.start", "stepwell.emit", "stepwell.signal"
PUBLIC = (START, EMIT, SIGNAL)  # which any producer may send
REPLY, ERRBACK = "stepwell.reply", "stepwell.errback"
WITH_DATA = (*PUBLIC, REPLY)  # whose arguments are the application's

SWEEP_QUEUE = "stepwell.sweep"

SENT_AT = "stepwell_sent_at"  # the header with the Unix time at which a message was sent

# Headers that a worker's main process adds for the process that runs the task.
WATCHED = "stepwell_watched"
RAW_BODY = "stepwell_body"


def visit_id(instance_id: str, node: str, visit: int) -> str:
    """A visit's task id, which is also its idempotency key."""
    return f"wf:{instance_id}:{node}:{visit}"
