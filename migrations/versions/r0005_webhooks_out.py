"""Create the tables for webhooks out."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
