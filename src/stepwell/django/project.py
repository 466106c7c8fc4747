"""One database of a Django project, as stepwell's."""

from functools import partial
from pathlib import Path
from typing import Any

from django.db import connections, router
from django.db.models.signals import post_migrate
from psycopg import pq
from sqlalchemy import URL

from stepwell.workflows.db.transaction import Action
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.language.errors import StepwellError, did_you_mean

from . import subjects
from .database import DjangoDatabase

_LIBPQ_OPTIONS = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}


class Project:
    def __init__(self, alias: str) -> None:
        if alias not in connections.settings:
            hint = did_you_mean(alias, connections.settings)
            raise StepwellError("invalid_setting", f'DATABASES has no "{alias}"{hint}')
        self._alias = alias
        connection = connections[alias]
        driver = getattr(getattr(connection, "Database", None), "__name__", None)
        if driver not in ("psycopg", "sqlite3.dbapi2"):
            engine = connection.settings_dict["ENGINE"]
            raise self._refusal(f"must be PostgreSQL through psycopg 3, or SQLite, not {engine}")
        if not connection.settings_dict["AUTOCOMMIT"]:
            raise self._refusal("must have AUTOCOMMIT on, or nothing would commit a worker's steps")

    @property
    def url(self) -> URL:
        """By the settings as they are now: the test runner changes them."""
        connection = connections[self._alias]
        settings = connection.settings_dict
        if connection.vendor == "sqlite":
            name = str(settings["NAME"])
            if name == ":memory:" or name.startswith("file:"):
                path, _, query = name.removeprefix("file:").partition("?")
                url = URL.create("sqlite", database=f"file:{path}")
                return url.update_query_string(f"{query}&uri=true")
            return URL.create("sqlite", database=str(Path(name).resolve()))
        options = settings["OPTIONS"]
        given = {key: str(options[key]) for key in options.keys() & _LIBPQ_OPTIONS}
        if role := options.get("assume_role"):
            escaped = role.replace("\\", "\\\\").replace(" ", r"\ ")
            given["options"] = f"{given.get('options', '')} -c role={escaped}"
        given |= {key.lower(): str(settings[key]) for key in ("HOST", "PORT") if settings[key]}
        user, password = given.pop("user", None), given.pop("password", None)
        plain = not any(mark in given.get("host", "/") + given.get("port", "") for mark in "/,@")
        return URL.create(  # a socket's folder, or a list of hosts, stays in the query
            "postgresql+psycopg",
            username=settings["USER"] or user or "",
            password=settings["PASSWORD"] or password,
            host=given.pop("host") if plain else None,
            port=int(given.pop("port")) if plain and "port" in given else None,
            database=settings["NAME"] or None,
            query=given,
        )

    def attach(self, runtime: Runtime) -> Action:
        """Have `manage.py migrate` bring stepwell's tables along. Gives the undoing."""
        subjects.register()
        database = DjangoDatabase(runtime.database, self._alias, lambda: self.url)
        runtime.database, runtime.clock = database, database.clock

        def migrate(using: str, **_: object) -> None:
            if using == self._alias:
                database.migrate()

        post_migrate.connect(migrate, weak=False)
        return partial(post_migrate.disconnect, migrate)

    def check(self, model: Any) -> None:
        if (alias := router.db_for_write(model)) != self._alias:
            raise StepwellError(
                "foreign_session",
                f'{model.__name__} is in the database "{alias}" and stepwell in "{self._alias}",'
                " so the two cannot commit together; register an adapter for it",
            )

    def _refusal(self, reason: str) -> StepwellError:
        return StepwellError("invalid_setting", f'DATABASES["{self._alias}"] {reason}')
