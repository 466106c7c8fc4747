"""The table of the fleet's counters."""

from sqlalchemy import Table

from ...db.sql import Json
from ...store.tables import metadata, required, serial_column

counts = Table(
    "stepwell_counts",
    metadata,
    serial_column(),
    required("increments", Json),
    sqlite_autoincrement=True,
)
