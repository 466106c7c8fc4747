"""Alembic migrations, run by `wf.migrate()` and `stepwell migrate`."""
