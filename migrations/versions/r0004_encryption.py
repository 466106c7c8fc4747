"""Keep hooks' addresses, and notifications that hold a link, encrypted."""

from alembic import op

from stepwell.migrations.first.parts import optional

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("stepwell_hooks", optional("address"))
    op.add_column("stepwell_notifications", optional("encrypted"))
