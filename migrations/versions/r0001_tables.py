"""Create the tables."""

from stepwell.migrations.first import bookkeeping, definitions, engine, instances, people, webhooks

revision = "0001"
down_revision = None


def upgrade() -> None:
    for area in (definitions, instances, engine, people, webhooks, bookkeeping):
        area.create()
