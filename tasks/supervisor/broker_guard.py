"""Keeping a worker off a broker whose queues another database's workers serve.

It would take their start, emit and signal messages, and carry them out in the wrong application.
The supervisor finds out, since it may wait for the database and the broker. The worker's main
process consumes the queue `stepwell` only while the supervisor says that it may.

A refused worker stays up and idle. If it ended, a process manager would start it again and again,
until it took the broker while the rightful workers were restarting.
"""

import logging
import mmap
import random
import time
from collections.abc import Callable
from contextlib import closing
from enum import IntEnum
from typing import Any

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.store import identity

from .. import names
from ..brokers import announcements, connections

log = logging.getLogger("stepwell")

SHARED = "workers of another database serve stepwell's queues on this broker"

_TIMEOUT = 3.0
_HEAD_START = 2.0  # seconds that workers which were there before an outage get after it
_READ_EVERY = 5.0
_PATIENCE = 5.0  # for the supervisor's first word


class State(IntEnum):
    UNKNOWN = 0
    WAITING = 1  # for the database
    ADMITTED = 2
    DISPLACED = 3  # after it was admitted; it comes back when the others have gone
    REFUSED = 4  # for good, or it would take the queues when the others next restart


class BrokerGuard:
    """Made before the supervisor forks, which then repeats `learn` and `hold`."""

    def __init__(self, app: Any, runtime: Runtime) -> None:
        self._app, self._runtime = app, runtime
        self._shared = mmap.mmap(-1, 1)
        self._database: str | None = None
        self._read_at = 0.0
        self._has_missed_the_broker = False
        self._withheld: list[Any] = []  # queues, in the worker's main process

    @property
    def state(self) -> State:
        return State(self._shared[0])

    @property
    def is_turned_away(self) -> bool:
        return self.state in (State.DISPLACED, State.REFUSED)

    def learn(self) -> None:
        """Again and again, as the database may be replaced under running workers."""
        if self._database and time.monotonic() - self._read_at < _READ_EVERY:
            return
        try:
            with self._runtime.database.open() as tx:
                found = identity.establish(tx)
            self._database, self._read_at = found, time.monotonic()
        except DatabaseUnavailable:  # which the supervisor's other duties report
            if self.state is State.UNKNOWN:
                self._shared[0] = State.WAITING

    def hold(self, is_wanted: Callable[[], bool]) -> None:
        while self._database is None and is_wanted():
            time.sleep(0.02)
        while is_wanted() and self._database and self.state is not State.REFUSED:
            if not self._try(self._database, is_wanted):
                return
            time.sleep(random.uniform(0, 0.2))

    def _try(self, database: str, is_wanted: Callable[[], bool]) -> bool:
        """Whether to try again. Two that announce at once both withdraw, and one then wins."""
        is_late, self._has_missed_the_broker = self._has_missed_the_broker, True
        with closing(connections.connect(self._app, _TIMEOUT, listening=True)) as connection:
            self._has_missed_the_broker = False
            if is_late and self.state < State.ADMITTED:
                time.sleep(_HEAD_START)
            here = announcements.of(connection, database)
            try:
                if here.has_rivals():
                    self._turn_away(here)
                    return False
                if not here.announce() or here.has_rivals():
                    return True
            except here.refusals as error:
                log.warning(
                    "The broker will not say if another database's workers use it: %s", error
                )
                here = announcements.Announcement(connection, database)
            if self.state is State.DISPLACED:
                log.warning("The other database's workers have gone, so workflows run again")
            self._shared[0] = State.ADMITTED
            while is_wanted() and self._database == database:
                here.stay(0.5)
        return True

    def _turn_away(self, here: announcements.Announcement) -> None:
        if not self.is_turned_away:
            log.error(
                "broker_shared: %s, so this worker does not take the queue %s. %s",
                *(SHARED, QUEUE, announcements.advice(here)),
            )
            self._shared[0] = State.DISPLACED if self.state is State.ADMITTED else State.REFUSED

    # The worker's main process calls these with its consumer.

    def connected(self, parent: Any) -> None:
        """After each connection to the broker, before anything is consumed."""
        give_up = time.monotonic() + _PATIENCE
        while self.state is State.UNKNOWN and time.monotonic() < give_up:
            time.sleep(0.01)
        self._withheld = []
        self._follow(parent)

    def tick(self, parent: Any) -> None:
        if self._withheld or self.state is not State.ADMITTED:
            parent.call_soon(self._follow, parent)

    def _follow(self, parent: Any) -> None:
        consumer = parent.task_consumer
        if self.state is not State.ADMITTED:
            # A host's own app goes on with its other tasks.
            takes_none = self.is_turned_away and self._app.main == names.APP
            for queue in [each for each in consumer.queues if takes_none or each.name == QUEUE]:
                self._withheld.append(queue)
                consumer.cancel_by_queue(queue.name)
        elif self._withheld:
            while self._withheld:
                consumer.add_queue(self._withheld.pop())
            consumer.consume()
