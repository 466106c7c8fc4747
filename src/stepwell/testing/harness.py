"""The real engine in the test's process, on a virtual clock and with no broker."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import copy
from datetime import UTC, datetime, timedelta
from secrets import token_hex
from typing import Any, Self

from stepwell.api.workflows import Workflows
from stepwell.workflows.authoring.definitions.files import Source
from stepwell.workflows.engine.background import schedules
from stepwell.workflows.engine.background.sweep import sweep
from stepwell.workflows.engine.keyring import Keyring
from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.features.approvals.views import Approval
from stepwell.workflows.features.forms.views import Form
from stepwell.workflows.features.notifications.channels import Channels
from stepwell.workflows.language import arguments
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.store import due, leases
from stepwell.workflows.store.rows import State
from stepwell.workflows.worker.inline import InlineDispatcher, LocalQueue

from .assertions import Assertions, Run, has_code
from .fakes import FakeStep
from .held import Held, SentMessage, SentWebhook

__tracebackhide__ = True

_KEY = token_hex(32)  # for every harness of this process


class Harness(Assertions):
    """A context manager around `wf`. It migrates and uses `database_url`, or else `wf`'s own.

    A step's exception fails or retries the step as it would in production. With `raise_errors`,
    the call that ran the step raises it as well. With `deliver=False`, no message or webhook
    leaves, and `sent_messages` and `sent_webhooks` give those that would have; a `stepwell.http`
    step fails unless it is faked.
    """

    def __init__(
        self,
        wf: Workflows,
        now: datetime | None = None,
        *,
        database_url: str | None = None,
        raise_errors: bool = False,
        deliver: bool = True,
    ) -> None:
        self.wf, self._runtime = wf, wf.runtime
        self._start = (
            arguments.instant(now, "now") if now else datetime.now(UTC).replace(microsecond=0)
        )
        self._database_url = database_url
        self._undo = ExitStack()
        self._raise_errors = raise_errors
        self._errors: list[Exception] = []
        self._fakes: list[FakeStep] = []
        self._held = None if deliver else Held(wf)
        inline = wf.settings.dispatch == "inline"
        self._queue = (InlineDispatcher if inline else LocalQueue)(wf.runtime, self._trace)

    def __enter__(self) -> Self:
        runtime = self._runtime
        with ExitStack() as undo:
            if self._database_url:
                undo.enter_context(runtime.on_database(self._database_url))
            keyring = runtime.feature(Keyring)
            # The embedded database outlasts the test, and has its own key beside it.
            if not self.wf.settings.secret_key and (self._database_url or not keyring.can_encrypt):
                undo.callback(setattr, keyring, "for_tests", keyring.for_tests)
                keyring.for_tests = _KEY
            self.wf.migrate()
            self._refuse_a_live_database()
            if self._held:
                undo.enter_context(self._held.installed())
            undo.callback(setattr, runtime, "dispatcher", runtime.dispatcher)
            undo.callback(runtime.clock.set, runtime.clock.virtual)
            runtime.dispatcher = self._queue
            runtime.clock.set(self._start)
            schedules.rewind(runtime)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._undo.close()
        if failure is None:  # under inline dispatch, steps run outside the harness's calls
            self._raise_first()

    def _refuse_a_live_database(self) -> None:
        with self._runtime.database.open() as tx:
            if leases.fleet_is_live(tx):
                raise StepwellError(
                    "database_in_use",
                    f"workers run on {self.wf.database_url}, and a virtual clock would fire"
                    " their timers; give the harness a database_url of its own",
                )

    @property
    def now(self) -> datetime:
        return self._runtime.clock.now()

    def sync(self, source: Source, owner: object = None) -> None:
        """Publish a template dict, file or folder. Raises `invalid_graph` with every fault."""
        self._check_entered()
        faults = [
            f"{issue.place_in(result.origin)}: {issue}"
            for result in self.wf.definitions.sync(source, publish=True, owner=owner)
            for issue in result.report.errors
        ]
        if faults:
            raise StepwellError("invalid_graph", "\n  ".join(["the flows have faults:", *faults]))

    def drain(self) -> None:
        """Run all that is ready at the present time."""
        self._settle()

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

    def fake_step(self, type: str, answer: object = None) -> FakeStep:
        """Replace a step type's handler until the harness ends.

        `answer` is an outcome, an output, a `Complete` or `Fail`, an exception, a function of
        `ctx`, or a list of these, one for each call. An exception given here is expected, so
        `raise_errors` passes it over.
        """
        self._check_entered()
        fake = FakeStep(self._runtime.catalogue, type, answer)
        self._undo.enter_context(fake.installed())
        self._fakes.append(fake)
        return fake

    def approve(self, run: Run, *, user: object, comment: str | None = None) -> Approval:
        """Approve the instance's pending approval, and run what follows."""
        return self._decide(run, user, "approve", comment)

    def reject(self, run: Run, *, user: object, comment: str | None = None) -> Approval:
        return self._decide(run, user, "reject", comment)

    def submit(self, run: Run, *, user: object, data: Mapping[str, Any]) -> Form:
        """Submit the instance's pending form, and run what follows."""
        asked = self.assert_pending_form(run, user=user)
        submitted = self.wf.forms.submit(asked.id, user=user, data=data)
        self.drain()
        return submitted

    def sent_messages(self, channel: str | None = None) -> list[SentMessage]:
        """What the channels, or one of them, would have sent, oldest first."""
        if channel is not None and self._runtime.feature(Channels).get(channel) is None:
            raise StepwellError("invalid_argument", f'the application has no channel "{channel}"')
        return [each for each in self._holding().messages if channel in (None, each.channel)]

    def sent_webhooks(self) -> list[SentWebhook]:
        """What would have been posted to endpoints, oldest first."""
        return list(self._holding().webhooks)

    def _holding(self) -> Held:
        if self._held is None:
            message = "this harness really sends; with deliver=False it keeps what it would send"
            raise StepwellError("invalid_argument", message)
        self.drain()
        return self._held

    def _decide(self, run: Run, user: object, decision: str, comment: str | None) -> Approval:
        asked = self.assert_pending_approval(run, user=user)
        decided = self.wf.approvals.decide(asked.id, user=user, decision=decision, comment=comment)
        self.drain()
        return decided

    def _check_entered(self) -> None:
        if self._runtime.dispatcher is not self._queue:
            raise StepwellError("harness_not_entered", "use it as `with Harness(wf) as harness:`")

    def _settle(self, expected_code: str | None = None) -> None:
        self._check_entered()
        while True:
            self._queue.drain()
            more = sweep(self._runtime)
            with self._runtime.database.open() as tx:  # such as starts from before the harness
                ready = due.ready(tx)
            self._queue.send(ready)
            if not (more or ready or self._queue.messages):
                break
        self._raise_first(expected_code)

    def _raise_first(self, expected_code: str | None = None) -> None:
        errors, self._errors = self._errors, []
        for error in errors:
            if not (isinstance(error, StepwellError) and has_code(error.code, expected_code)):
                raise error

    def _target(self, to: timedelta | datetime) -> datetime:
        target = self.now + to if isinstance(to, timedelta) else arguments.instant(to, "to")
        if target < self.now:
            raise StepwellError("invalid_argument", f"the clock cannot go back from {self.now}")
        return target

    def _trace(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        return self.wf.fleet.trace(state, lambda: self._keep_error(state, execute()))

    def _keep_error(self, state: State, outcome: c.Outcome) -> c.Outcome:
        """Celery does not get an error that is to be raised: it would clear the frames' locals."""
        if not (self._raise_errors and isinstance(outcome, c.Failed) and outcome.exception):
            return outcome
        error = outcome.exception
        if any(fake.was_told_to_raise(error) for fake in self._fakes):
            return outcome
        error.add_note(
            f"Raised by attempt {state.attempt} of {state.node} ({state.step_type}) in {state.id}."
            " With raise_errors=False it is only recorded, as in production."
        )
        self._errors.append(error)
        outcome = copy(outcome)
        outcome.exception = None
        return outcome
