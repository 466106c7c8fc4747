"""Give the database an id, by which its workers are told from another's on a broker."""

from stepwell.migrations.first.parts import Table, required

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    Table("identity", required("name"), required("id"), key="name")
