"""The tables of approvals."""

from sqlalchemy import Column, ForeignKey, Integer, PrimaryKeyConstraint, Table, Text

from ...db.sql import Instant, Json
from ...store.tables import index, instance_column, metadata, required, serial_column

approvals = Table(
    "stepwell_approvals",
    metadata,
    Column("id", Text, primary_key=True),
    instance_column(),
    required("node"),
    required("visit", Integer),
    required("number", Integer),  # a reassignment may open a further round in the same visit
    required("owner"),
    required("title"),
    required("status"),
    required("ballot", Json),
    required("created_at", Instant),
    Column("expires_at", Instant),
)
_a = approvals.c
index("approvals_visit", _a.instance_id, _a.node, _a.visit, _a.number, unique=True)

# What finds a user's pending approvals. Only open stages have rows, made from their ballots.
asks = Table(
    "stepwell_approval_asks",
    metadata,
    required("approval_id", Text, ForeignKey(_a.id, ondelete="CASCADE")),
    required("party"),
    required("owner"),
    PrimaryKeyConstraint("approval_id", "party"),
)
index("approval_asks_party", asks.c.party, asks.c.approval_id)
index("approval_asks_owner", asks.c.owner, asks.c.party, asks.c.approval_id)

# Every role that has been asked, since the application can only list a role's members.
asked_roles = Table(
    "stepwell_approval_roles",
    metadata,
    required("owner"),
    required("role"),
    PrimaryKeyConstraint("owner", "role"),
)

history = Table(
    "stepwell_approval_history",
    metadata,
    serial_column(),
    required("approval_id", Text, ForeignKey(_a.id, ondelete="CASCADE")),
    Column("user_id", Text),
    required("action"),
    Column("comment", Text),
    required("at", Instant),
    required("stage_number", Integer),
    required("recipients", Json),
)
index("approval_history_approval", history.c.approval_id, history.c.id)
