"""A session of the application's, on an engine that logs its statements."""

from contextlib import contextmanager

from sqlalchemy import create_engine
from sqlalchemy.orm import Session
from sqlalchemy.pool import NullPool


@contextmanager
def logged_session(database_url, caplog):
    with (
        caplog.at_level("INFO", "sqlalchemy.engine"),
        Session(create_engine(database_url, poolclass=NullPool)) as session,
        session.begin(),
    ):
        yield session
