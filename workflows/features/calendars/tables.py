"""The table of calendars."""

from sqlalchemy import PrimaryKeyConstraint, Table

from ...db.sql import Instant, Json
from ...store.tables import index, metadata, required

calendars = Table(
    "stepwell_calendars",
    metadata,
    required("owner"),
    required("name"),
    required("rules", Json),
    required("updated_at", Instant),
    PrimaryKeyConstraint("owner", "name"),
)
index("calendars_name", calendars.c.name)
