"""The database of a Django project: a transaction that Django has open is always joined."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import Error, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy
from sqlalchemy import URL, Connection, Engine, event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session

from stepwell.workflows.db import connect, migrating
from stepwell.workflows.db.clock import Clock
from stepwell.workflows.db.database import Database
from stepwell.workflows.db.transaction import Action, Transaction
from stepwell.workflows.language.errors import StepwellError

from . import commits, threads
from .lending import Lent
from .slots import SlotConnections


class _Joined(Transaction):
    def __init__(self, connection: Connection, clock: Clock, djangos: Any) -> None:
        super().__init__(connection, clock, [] if djangos.in_atomic_block else None, None)
        self._djangos = djangos

    def after_commit(self, action: Action) -> None:
        commits.after_commit(self._djangos, action)


class DjangoDatabase(Database):
    """Under the test runner all goes through Django's connection, which alone sees a test's rows.

    It also leaves no connection open to keep the test database from being dropped.
    """

    def __init__(self, plain: Database, alias: str, locate: Callable[[], URL]) -> None:
        super().__init__(plain.url, plain.tuning, embedded=False)
        self._alias, self._locate = alias, locate
        self._first = connections[alias]  # the one that the test runner uses
        self._name = self._first.settings_dict["NAME"]
        self._slots = SlotConnections()
        lent = Lent(self._djangos)
        self._borrowed = connect.borrow(self.url, lambda: lent)
        event.listen(self._borrowed, "handle_error", self._note_error)

    def engine(self, *, own: bool = True) -> Engine:
        """The host's sessions are on Django's connection, so they commit with its ORM's writes."""
        self._follow_settings()
        return super().engine() if own else self._borrowed

    def migrate(self) -> None:
        self._follow_settings()
        with self.explaining():
            if commits.under_test(connection := self._djangos()):
                connection.ensure_connection()
            migrating.migrate(self.url, connect.watching_driver(self.url, self.tuning.timeout))

    @contextmanager
    def explaining(self, *, host_code: bool = False) -> Iterator[None]:
        with super().explaining(host_code=host_code), self._explaining_orm(surely_ours=False):
            yield

    @contextmanager
    def _explaining_orm(self, *, surely_ours: bool) -> Iterator[None]:
        """Only the connection tells whether an error was its own, and only until it rolls back."""
        try:
            yield
        except Error as error:
            connection, cause = self._djangos(), error.__cause__
            if (surely_ours or connection.errors_occurred) and isinstance(cause, Exception):
                drivers = exc.DBAPIError.instance(None, None, cause, connection.Database.Error)
                if refusal := connect.explain(drivers, self.url):
                    raise refusal from error
            raise

    @contextmanager
    def open(self) -> Iterator[Transaction]:
        self._follow_settings()
        connection = self._djangos()
        connection.validate_no_broken_transaction()
        in_test = commits.under_test(connection)
        if not (in_test or threads.in_transaction(connection)):
            with super().open() as tx:
                yield tx
            return
        with self.explaining(), ExitStack() as stack:
            if in_test and connection is connections[self._alias]:
                stack.callback(self.visit())
                stack.enter_context(self.effect())
            yield self._join(stack.enter_context(self._borrowed.connect()))

    def join(self, caller: Any) -> Transaction:
        if isinstance(caller, Session) and caller.bind is self._borrowed:
            tx = self._join(caller.connection())
            tx.session = caller
            return tx
        if not isinstance(caller, BaseDatabaseWrapper | ConnectionProxy):
            return super().join(caller)
        if caller.alias != self._alias:
            raise StepwellError(
                "foreign_session",
                f'session is on the database "{caller.alias}" and stepwell on "{self._alias}",'
                " so the two cannot commit together",
            )
        if not threads.in_transaction(self._djangos()):
            raise StepwellError(
                "invalid_session", "Django has no transaction open; use transaction.atomic()"
            )
        return self._join(self._borrowed.connect())

    def open_block(self) -> str | None:
        connection = self._djangos()
        if not threads.in_transaction(connection) or commits.in_test_case_alone(connection):
            return None
        if connection.in_atomic_block:
            return "transaction.atomic(), or a view under ATOMIC_REQUESTS"
        return "the transaction that set_autocommit(False) began"

    @contextmanager
    def effect(self) -> Iterator[None]:
        connection = self._djangos()
        commits.settle(connection)
        connection.validate_no_broken_transaction()
        with ExitStack() as block:
            block.enter_context(transaction.atomic(self._alias))
            with self._explaining_orm(surely_ours=False):
                yield
            connection.validate_no_broken_transaction()  # or it would roll back without a word
            with self._explaining_orm(surely_ours=True):
                block.close()
        commits.settle(connection)

    def admit(self, patience: float) -> Action:
        return lambda: None  # each thread has a connection of Django's

    def lend(self) -> Action:
        give_back = self._slots.lend(self.tuning.timeout)
        if give_back and self._driver:
            self._driver.guests.add(connections[self._alias])
        return give_back or super().lend()

    def close(self) -> None:
        self._slots.close()
        super().close()

    def visit(self) -> Action:
        connection = connections[self._alias]
        if self._driver:
            self._driver.guests.add(connection)
        return threads.visit(connection, self.tuning.timeout)

    def in_thread(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            if commits.in_test_case(self._first):
                stack.enter_context(threads.sharing(self._first))
            stack.callback(self.visit())
            return call(*args, **kwargs)

    def _djangos(self) -> Any:
        return self._first if commits.in_test_case(self._first) else connections[self._alias]

    def _follow_settings(self) -> None:
        if (name := self._first.settings_dict["NAME"]) != self._name:
            self._name, self.url = name, connect.parse_url(self._locate())

    def _join(self, borrowed: Connection) -> Transaction:
        tx = _Joined(borrowed, self.clock, self._djangos())
        tx.reserve()
        return self._matching(tx)

    def _note_error(self, context: ExceptionContext) -> None:
        """As the ORM does. Otherwise a failed transaction would seem to commit."""
        connection = self._djangos()
        connection.errors_occurred = True
        has_savepoint = context.connection and context.connection.in_nested_transaction()
        if connection.in_atomic_block and not has_savepoint:
            connection.set_rollback(True)
