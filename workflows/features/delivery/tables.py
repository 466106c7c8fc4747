"""The table of destinations, and the columns that every table of deliveries has."""

from typing import Any

from sqlalchemy import (
    Column,
    Integer,
    Table,
    Text,
)

from ...db.sql import Instant
from ...store.tables import index, metadata, required

destinations = Table(
    "stepwell_destinations",
    metadata,
    Column("name", Text, primary_key=True),
    Column("claim", Text),  # the attempt in flight
    Column("claimed_until", Instant),
    Column("rests_until", Instant),  # null unless the latest attempt was slow
)


def progress_columns() -> list[Column[Any]]:
    return [
        required("status"),
        required("turn", Integer),  # only the outbox entry with this number may send it
        required("attempts", Integer),  # since it was queued or resent
        Column("next_attempt_at", Instant),
        Column("waits_for", Text),  # a destination
    ]


def index_waiting(table: Table) -> None:
    d, name = table.c, table.name.removeprefix("stepwell_")
    index(f"{name}_waiting", d.waits_for, d.id, where=d.waits_for.is_not(None))
