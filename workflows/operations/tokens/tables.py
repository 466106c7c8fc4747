"""The table of tokens."""

from sqlalchemy import Boolean, Column, Table, Text

from ...db.sql import Confidential, Instant
from ...store.tables import index, metadata, required

tokens = Table(
    "stepwell_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    required("digest", Confidential),
    required("kind"),
    Column("parent_id", Text),  # the token with which a session was opened
    required("user_id"),
    required("owner"),
    required("role"),
    Column("label", Text),
    required("created_at", Instant),
    Column("expires_at", Instant),
    # True once @wf.users has known the user. Null if the token is older than this column.
    Column("in_directory", Boolean),
)
index("tokens_digest", tokens.c.digest, unique=True)
index("tokens_owner", tokens.c.owner)
