"""The real engine in the test's process, on a virtual clock and with no broker."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Self

from stepwell.api.workflows import Workflows
from stepwell.workflows.engine import commands as c
from stepwell.workflows.engine import schedules
from stepwell.workflows.engine.inline import InlineDispatcher, LocalQueue
from stepwell.workflows.engine.sweep import sweep
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.store import due, leases
from stepwell.workflows.store.rows import State


class Harness:
    """A context manager around `wf`. It migrates and uses `database_url`, or else `wf`'s own.

    A step's exception fails or retries the step as it would in production. With `raise_errors`,
    `drain` and `travel` raise it as well.
    """

    def __init__(
        self,
        wf: Workflows,
        now: datetime | None = None,
        *,
        database_url: str | None = None,
        raise_errors: bool = False,
    ) -> None:
        self._wf, self._runtime = wf, wf.runtime
        self._start = _aware(now) if now else datetime.now(UTC).replace(microsecond=0)
        self._database_url = database_url
        self._undo = ExitStack()
        self._raise_errors = raise_errors
        self._errors: list[Exception] = []
        inline = wf.settings.dispatch == "inline"
        self._queue = (InlineDispatcher if inline else LocalQueue)(wf.runtime, self._trace)

    def __enter__(self) -> Self:
        runtime = self._runtime
        with ExitStack() as undo:
            if self._database_url:
                undo.enter_context(runtime.on_database(self._database_url))
            self._wf.migrate()
            self._refuse_a_live_database()
            undo.callback(setattr, runtime, "dispatcher", runtime.dispatcher)
            undo.callback(runtime.clock.set, runtime.clock.virtual)
            runtime.dispatcher = self._queue
            runtime.clock.set(self._start)
            schedules.rewind(runtime)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _refuse_a_live_database(self) -> None:
        with self._runtime.database.open() as tx:
            if leases.fleet_is_live(tx):
                raise StepwellError(
                    "database_in_use",
                    f"workers run on {self._wf.database_url}, and a virtual clock would fire"
                    " their timers; give the harness a database_url of its own",
                )

    @property
    def now(self) -> datetime:
        return self._runtime.clock.now()

    def drain(self) -> None:
        """Run all that is ready at the present time."""
        if self._runtime.dispatcher is not self._queue:
            raise StepwellError("harness_not_entered", "use it as `with Harness(wf) as harness:`")
        while True:
            self._queue.drain()
            more = sweep(self._runtime)
            with self._runtime.database.open() as tx:  # such as starts from before the harness
                ready = due.ready(tx)
            self._queue.send(ready)
            if not (more or ready or self._queue.messages):
                break
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]

    def travel(self, to: timedelta | datetime) -> None:
        """Move the clock forward, running what falls due on the way at its own time."""
        target = self._target(to)
        self.drain()
        while self.now < target:
            with self._runtime.database.open() as tx:
                stop = due.next_due(tx)
            self._runtime.clock.set(min(stop or target, target))
            self.drain()

    def jump(self, to: timedelta | datetime) -> None:
        """Move the clock forward and run nothing, as though the whole fleet were down."""
        self._runtime.clock.set(self._target(to))

    def _target(self, to: timedelta | datetime) -> datetime:
        target = self.now + to if isinstance(to, timedelta) else _aware(to)
        if target < self.now:
            raise StepwellError("invalid_argument", f"the clock cannot go back from {self.now}")
        return target

    def _trace(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        outcome = self._wf.fleet.trace(state, execute)
        if self._raise_errors and isinstance(outcome, c.Failed) and outcome.exception:
            self._errors.append(outcome.exception)
        return outcome


def _aware(instant: datetime) -> datetime:
    if not isinstance(instant, datetime) or instant.utcoffset() is None:
        raise StepwellError(
            "invalid_argument",
            f"{instant!r} is neither a timedelta nor a datetime with a time zone",
        )
    return instant.astimezone(UTC)
