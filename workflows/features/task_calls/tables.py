"""The table of task calls."""

from sqlalchemy import Column, Integer, Table, Text

from ...db.sql import Instant, Json
from ...store.tables import index, instance_column, metadata, required

calls = Table(
    "stepwell_task_calls",
    metadata,
    Column("id", Text, primary_key=True),  # Celery's task id
    instance_column(),
    required("node"),
    required("visit", Integer),
    required("attempt", Integer),  # the one that waits for it
    required("retries", Integer),  # the instance's manual retries before it
    required("number", Integer),  # among the visit's calls since the last manual retry
    required("task"),
    Column("arguments", Json),  # while it is open
    required("timeout_at", Instant),
    required("status"),  # open, succeeded, or the code of its failure
    Column("ending", Json),  # the output, or the failure's message and details
)
index("task_calls_visit", calls.c.instance_id, calls.c.node, calls.c.visit, calls.c.attempt)
