"""Everything that tasks and features need of one configured engine."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from sqlalchemy import URL
from sqlalchemy.orm import Session

from ..db.connect import Tuning
from ..db.database import Caller, Database
from ..db.transaction import Transaction
from ..language.calendars import Calendar
from ..language.controls import Limit
from ..language.errors import StepwellError
from ..language.graph import Graph, Input, compile_graph
from ..language.scope import Scope
from ..steps.catalogue import Catalogue
from ..steps.context import StepContext
from ..steps.results import Complete, Fail, Signal, Wait
from ..store import definitions
from ..store.rows import Ancestor, Hint, Permits, Tenure
from ..subjects.registry import Subjects
from ..subjects.sources import Reader, Subject
from .observer import Observer
from .settings import QUEUE, Settings
from .state.program import Program

T = TypeVar("T")

Opener = Callable[[], AbstractContextManager[Transaction]]
# For validation: the names of one kind that an owner's graphs may use, or None for no adapter.
Names = Callable[[Opener, str], Collection[str] | None]
# The rest of a delivery, which waits for another system and runs none of the application's code.
Waiting = Callable[[], None]

_PROGRAMS_KEPT = 2000


class Dispatcher(Protocol):
    """Tells workers of committed work. A lost or repeated message changes only the delay."""

    def send(self, hints: Sequence[Hint]) -> None: ...

    def send_outbox(self) -> None: ...


class Limiter(Protocol):
    """Keeps the limits of definitions and step types, across the fleet."""

    def ask(self, attempt: Any, tenure: Tenure, limits: Sequence[Limit]) -> Permits | None:
        """Take permits, or queue for them. None if the instance is locked or has moved on."""

    def free(self, tx: Transaction, instance_id: str, tenures: Sequence[Tenure]) -> None: ...


class Form(Protocol):
    """Checks a manual start's input in place of the trigger's `inputs`, and gives what to store."""

    typed: dict[str, Input]

    def __call__(self, given: dict[str, Any], /) -> dict[str, Any]: ...


class UnreadableVersion(StepwellError):
    """Such as one that a later release published, or whose time zone this machine lacks."""


class Cause(NamedTuple):
    """The handler or listener that the current code runs for."""

    runtime: "Runtime | None" = None
    chain: int = -1
    instance_id: str | None = None  # of a handler
    ancestor: Ancestor | None = None  # that instance, or the one that a listener is told of
    session: Session | None = None  # inside `once()`


CAUSE: ContextVar[Cause] = ContextVar("stepwell_cause", default=Cause())  # noqa: B039


class Runtime:
    dispatcher: Dispatcher
    limiter: Limiter

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        embedded = URL.create("sqlite", database=str(settings.home / "stepwell.db"))
        self._tuning = tuning = Tuning(
            settings.max_connections,
            max(settings.lease, 10),
            settings.pgbouncer,
            settings.database_timeout,
        )
        self.database = Database(
            settings.database_url or embedded, tuning, embedded=settings.database_url is None
        )
        self.clock = self.database.clock
        self.catalogue = Catalogue(settings)
        self.subjects = Subjects()
        self.listeners: dict[str, list[Callable[[Any], object]]] = {}
        self.deliveries: dict[str, Callable[[Runtime, dict[str, Any]], Waiting | None]] = {}
        # For each kind that may give a `Waiting`: how many of one owner's a process overlaps.
        self.deliveries_at_once: dict[str, int] = {}
        # What features add. A performer is called as (attempt, transaction, effect), and gives
        # Complete, Wait or Fail; a guard as (attempt, ability, ctx), and refuses by raising.
        self.performers: dict[type, Callable[[Any, Transaction, Any], Complete | Wait | Fail]] = {}
        self.watchers: dict[str, Callable[[Any], Signal | None]] = {}  # given the attempt
        self.guards: list[Callable[[Any, str, StepContext], None]] = []
        self.duties: list[Callable[[Runtime], bool | None]] = []  # of the sweep
        self.observer = Observer()
        self.names: dict[str, Names] = {}
        self.forms: dict[str, Form] = {}
        self.find_calendar: Callable[[Reader, str, str], Calendar | None] | None = None
        self.knows_user: Callable[[str, str], bool] = lambda user, owner: True
        self.allows_step: Callable[[str, str], object] | None = None
        self._features: dict[object, Any] = {}
        self.owner_context: Callable[[str], AbstractContextManager[object]] | None = None
        self._programs: dict[str, Program] = {}
        self._locals: dict[tuple[int, object], Any] = {}

    @contextmanager
    def transaction(self, session: Caller = None) -> Iterator[Transaction]:
        """The caller's transaction, else that of the `once()` around the call, else a new one."""
        cause = CAUSE.get()
        if session is None and cause.runtime is self:
            session = cause.session
        if session is not None:
            yield self.database.join(session)
        else:
            with self.database.open() as tx:
                yield tx

    @contextmanager
    def on_database(self, url: str) -> Iterator[None]:
        """For tests: the same registrations over another database, for a while."""
        before = self.database, self.clock, self._locals
        self.database = Database(url, self._tuning, embedded=False)
        self.clock, self._locals = self.database.clock, {}
        try:
            yield
        finally:
            self.database.close()
            self.database, self.clock, self._locals = before

    def program(self, tx: Transaction, version_id: str) -> Program:
        """A published version never changes, so each process compiles it once."""
        program = self._programs.get(version_id)
        if program is None:
            version = definitions.version(tx, version_id)
            try:
                program = self.compile(version.graph, version.owner)
            except Exception as error:
                message = f"this process cannot read version {version.number}: {error!r}"
                raise UnreadableVersion("unreadable_version", message) from error
            if len(self._programs) >= _PROGRAMS_KEPT:
                self._programs.clear()
            self._programs[version_id] = program
        return program

    def compile(self, document: dict[str, Any], owner: str) -> Program:
        graph = compile_graph(document, self.settings.timezone)
        if form := self.forms.get(graph.trigger.config.get("form", "")):
            graph.inputs.update(form.typed | graph.inputs)
        return Program(graph, owner, self.catalogue, self.settings, self.listeners)

    def scope(self, graph: Graph, now: datetime, reader: Reader, owner: str, **data: Any) -> Scope:
        """A `Scope` that can reach the owner's fields and calendars."""

        def load_owner() -> Subject | None:
            with self.database.explaining(host_code=True):
                return self.subjects.load_owner(reader, owner)

        calendars = self.find_calendar and partial(self.find_calendar, reader, owner)
        return Scope(graph, now, owner=load_owner, calendars=calendars, **data)

    def longest_timeout(self) -> float:
        """Of any step type, in seconds."""
        return max(self.settings.step_timeout, *(step.timeout or 0 for step in self.catalogue))

    def queues(self) -> set[str]:
        """Those on which this process's step types run."""
        return {QUEUE, *(step.queue for step in self.catalogue if step.queue)}

    def feature(self, kind: Callable[["Runtime"], T]) -> T:
        """This runtime's one `kind(runtime)`, in which a feature keeps what the host registers."""
        made: T = self._features.get(kind) or self._features.setdefault(kind, kind(self))
        return made

    def acting_for(self, owner: str) -> AbstractContextManager[object]:
        return self.owner_context(owner) if owner and self.owner_context else nullcontext()

    def local(self, kind: Callable[["Runtime"], T]) -> T:
        """This process's one `kind(runtime)`; a forked child makes its own."""
        key = (os.getpid(), kind)
        made: T = self._locals.get(key) or self._locals.setdefault(key, kind(self))
        return made
