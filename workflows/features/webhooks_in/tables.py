"""The tables of incoming webhooks."""

from sqlalchemy import Column, PrimaryKeyConstraint, Table, Text

from ...db.sql import Confidential, Instant
from ...store.secrets import SHOWS_KEY
from ...store.tables import definitions, index, metadata, required

# An address belongs to a definition's key or to an endpoint; the other is "".
hooks = Table(
    "stepwell_hooks",
    metadata,
    required("owner"),
    required("definition"),
    required("endpoint"),
    required("id", Confidential),  # the digest of `address`; without that, the address itself
    required("verifier"),
    Column("secret", Confidential),
    Column("old_secret", Confidential),
    Column("old_until", Instant),
    Column("address", Confidential, info=SHOWS_KEY),
    PrimaryKeyConstraint("owner", "definition", "endpoint"),
)

receipts = Table(
    "stepwell_hook_receipts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("result_id", Text),  # an instance or an event
    Column("expires_at", Instant),
)
index("hooks_id", hooks.c.id, unique=True)
index("hook_receipts_expiry", receipts.c.expires_at)
index("definitions_owner", definitions.c.owner)
