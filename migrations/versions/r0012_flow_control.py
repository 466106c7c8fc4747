"""Create the tables of flow_control."""

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    pass
