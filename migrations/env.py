"""Alembic's entry point. The caller brings the connection, already in a transaction."""

from alembic import context

from stepwell.workflows.db.schema import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
