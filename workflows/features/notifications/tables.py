"""The tables of notifications."""

from sqlalchemy import Column, ForeignKey, Table, Text, literal_column

from ...db.sql import Confidential, ConfidentialJson, Instant
from ...store.tables import index, instance_column, metadata, required
from ..delivery.tables import index_waiting, progress_columns

notifications = Table(
    "stepwell_notifications",
    metadata,
    Column("id", Text, primary_key=True),
    instance_column(),
    required("owner"),
    required("recipient"),
    Column("sender", Text),
    required("name"),
    required("title", Confidential),
    required("body", Confidential),
    required("data", ConfidentialJson),
    required("created_at", Instant),
    Column("read_at", Instant),
    Column("encrypted", Confidential),  # the title, body and data, which are then blank
)
UNREAD = notifications.c.read_at.is_(None)
index("notifications_instance", notifications.c.instance_id)
index("notifications_recipient", notifications.c.recipient, notifications.c.id)
index("notifications_unread", notifications.c.recipient, notifications.c.id, where=UNREAD)

deliveries = Table(
    "stepwell_notification_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    required("notification_id", Text, ForeignKey(notifications.c.id, ondelete="CASCADE")),
    required("owner"),
    required("channel"),
    Column("shared_title", Text),  # the wording for a channel that others read too
    Column("shared_body", Text),
    required("key"),
    *progress_columns(),
    Column("error", Text),
    required("updated_at", Instant),
)
UNDELIVERED = deliveries.c.status != literal_column("'delivered'")
index("notification_deliveries_notification", deliveries.c.notification_id)
index("notification_deliveries_owner", deliveries.c.owner, deliveries.c.id)
index(
    "notification_deliveries_undelivered", deliveries.c.status, deliveries.c.id, where=UNDELIVERED
)
index_waiting(deliveries)
