"""The table of lifecycles."""

from sqlalchemy import Column, Table, Text

from ...store.tables import metadata, required

# An adapter's write does not roll back with the visit. So the visit that is about to write is
# noted first, and a later attempt of it can tell its own move from another visit's.
moves = Table(
    "stepwell_moves", metadata, Column("state", Text, primary_key=True), required("mover")
)
