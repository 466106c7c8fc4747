"""The tables of outgoing webhooks."""

from sqlalchemy import Column, ForeignKey, Integer, PrimaryKeyConstraint, Table, Text

from ...db.sql import Confidential, Instant, Json
from ...store.secrets import SHOWS_KEY
from ...store.tables import index, metadata, required
from ..delivery.tables import index_waiting, progress_columns

endpoints = Table(
    "stepwell_endpoints",
    metadata,
    Column("id", Text, primary_key=True),
    required("owner"),
    required("name"),
    required("url", Confidential),
    Column("events", Json),  # null: every event
    Column("disabled_reason", Text),  # null: enabled
    Column("secret", Confidential, nullable=False, info=SHOWS_KEY),
    Column("old_secret", Confidential),
    Column("overlap_until", Instant),
    required("created_at", Instant),
)
index("endpoints_name", endpoints.c.owner, endpoints.c.name, unique=True)

# `instance_id` has no foreign key: a delivery may be retried long after its instance has ended.
deliveries = Table(
    "stepwell_webhook_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    required("endpoint_id", Text, ForeignKey(endpoints.c.id, ondelete="CASCADE")),
    required("owner"),
    required("instance_id"),
    required("node"),
    required("event"),
    required("body"),
    *progress_columns(),
    required("logged", Integer),  # attempts, through all resends
    required("created_at", Instant),
)
index_waiting(deliveries)
index("webhook_deliveries_endpoint", deliveries.c.endpoint_id, deliveries.c.id)
index("webhook_deliveries_owner", deliveries.c.owner, deliveries.c.id)
index("webhook_deliveries_instance", deliveries.c.instance_id, deliveries.c.id)
index("webhook_deliveries_status", deliveries.c.status, deliveries.c.id)

attempts = Table(
    "stepwell_webhook_attempts",
    metadata,
    required("delivery_id", Text, ForeignKey(deliveries.c.id, ondelete="CASCADE")),
    required("number", Integer),
    required("at", Instant),
    required("duration_ms", Integer),
    Column("status", Integer),
    Column("reply", Text),
    Column("error", Text),
    Column("message", Text),
    PrimaryKeyConstraint("delivery_id", "number"),
)
