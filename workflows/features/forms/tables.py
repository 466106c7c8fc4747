"""The table of forms."""

from sqlalchemy import Column, ForeignKey, Table, Text

from ...db.sql import Instant, Json
from ...store.tables import metadata, required
from ..approvals.tables import approvals

forms = Table(
    "stepwell_forms",
    metadata,
    Column("id", Text, ForeignKey(approvals.c.id, ondelete="CASCADE"), primary_key=True),
    Column("name", Text),  # of a registered form
    required("schema", Json),
    required("prefilled", Json),
    Column("data", Json),
    Column("user_id", Text),
    Column("submitted_at", Instant),
)
