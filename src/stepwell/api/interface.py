"""The calls that the whole application and each single owner have alike."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stepwell.workflows.authoring.definitions.lookup import Validator
from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.start import calls
from stepwell.workflows.engine.start.emits import Emitted
from stepwell.workflows.engine.start.starts import Started
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown
from stepwell.workflows.language.validation import Report
from stepwell.workflows.subjects.sources import missing

from .aio import Awaitables
from .approvals import Approvals
from .audit import Audit
from .calendars import Calendars
from .catalogue import StepTypes
from .definitions import Definitions
from .dry_runs import DryRuns
from .forms import Forms
from .instances import Instances
from .notifications import Notifications
from .overview import Overviews
from .pictures import Pictures
from .records import Owners, Subjects
from .refused import Refused
from .schedules import Schedules
from .schemas import Schemas
from .tokens import Tokens
from .upkeep import Upkeep
from .webhooks_in import Hooks
from .webhooks_out import Endpoints


class Interface(DryRuns, Overviews, Pictures, Upkeep):
    """Every write takes `session`, and then commits or rolls back with that transaction."""

    def __init__(self, runtime: Runtime, tenant: str | None) -> None:
        super().__init__(runtime, tenant)
        self.definitions = Definitions(runtime, tenant)
        self.forms = Forms(runtime, tenant)
        self.audit = Audit(runtime, tenant)
        self.instances = Instances(runtime, tenant)
        self.subjects = Subjects(runtime, tenant)
        self.owners = Owners(runtime, tenant)
        self.refused = Refused(runtime, tenant)
        self.schema = Schemas(runtime, tenant)
        self.schedules = Schedules(runtime, tenant)
        self.catalogue = StepTypes(runtime, tenant)
        self.approvals = Approvals(runtime, tenant)
        self.notifications = Notifications(runtime, tenant)
        self.calendars = Calendars(runtime, tenant)
        self.endpoints = Endpoints(runtime, tenant)
        self.hooks = Hooks(runtime, tenant)
        self.tokens = Tokens(runtime, tenant)

    @property
    def aio(self) -> Any:
        """The same calls, awaitable, taking an `AsyncSession` or `AsyncConnection`."""
        return Awaitables(self)

    def start(
        self,
        definition: str,
        subject: object = None,
        input: Mapping[str, Any] | None = None,
        key: object = None,
        user: object = None,
        owner: object = None,
        session: Caller = None,
    ) -> Started:
        """Start an instance. A repeated `key` gives the first one, with `created` false."""
        with self._transaction(session) as tx:
            return calls.start(
                self.runtime, definition, subject, input, key, user, self._given(owner), tx=tx
            )

    def start_many(
        self, starts: Iterable[Mapping[str, Any]], *, session: Caller = None
    ) -> list[Started]:
        """Each item holds the keywords of `start`. They commit together, or none does."""
        if not isinstance(starts, Iterable):
            raise StepwellError("invalid_argument", f"starts must be a list, not {shown(starts)}")
        batch = list(starts)
        with self._transaction(session) as tx:
            tx.atomic()
            if not tx.own:  # where a refusal halfway could not be rolled back
                self._start_each(tx, batch, check_only=True)
            return self._start_each(tx, batch, check_only=False)

    def _start_each(
        self, tx: Transaction, batch: list[Mapping[str, Any]], *, check_only: bool
    ) -> list[Started]:
        results = []
        for index, item in enumerate(batch):
            try:
                arguments = calls.bind(calls.start, [], item)
                arguments["owner"] = self._given(arguments.get("owner"))
                results.append(calls.start(self.runtime, **arguments, tx=tx, check_only=check_only))
            except StepwellError as error:
                error.message = f"starts[{index}]: {error.message}"
                raise
        return results

    def emit(
        self,
        event: str,
        payload: Mapping[str, Any] | None = None,
        subject: object = None,
        key: object = None,
        user: object = None,
        owner: object = None,
        session: Caller = None,
    ) -> Emitted:
        """Start the definitions with this trigger, and resume the waits for this event."""
        with self._transaction(session) as tx:
            return calls.emit(
                self.runtime, event, payload, subject, key, user, self._given(owner), tx=tx
            )

    def signal(
        self,
        instance_id: str,
        event: str,
        payload: Mapping[str, Any] | None = None,
        key: object = None,
        owner: object = None,
        session: Caller = None,
    ) -> Emitted:
        """An event for one instance, kept until one of its waits takes it."""
        with self._transaction(session) as tx:
            return calls.signal(
                self.runtime, instance_id, event, payload, key, self._given(owner), tx=tx
            )

    def touch(self, subject: object, *, session: Caller = None) -> None:
        """Have condition waits look again, after a change that stepwell could not see."""
        with self._transaction(session) as tx:
            calls.touch(self.runtime, subject, self._tenant, tx=tx)

    def validate(
        self,
        graph: Any,
        subject_type: str | None = None,
        *,
        owner: object = None,
        portable: bool = False,
    ) -> Report:
        """Everything that publishing checks. A bad graph gives a report and never raises."""
        validator = Validator(
            self.runtime, self._owner(owner), self.runtime.transaction, portable=portable
        )
        return validator.validate(graph, subject_type, None)

    @contextmanager
    def _transaction(self, session: Caller) -> Iterator[Transaction]:
        """To a tenant, another's subject does not exist."""
        try:
            with self.runtime.transaction(session) as tx:
                yield tx
        except StepwellError as error:
            if self._tenant and error.code == "subject_owner_mismatch":
                raise missing(*error.details["subject"]) from None
            raise

    def _given(self, owner: object) -> str | None:
        return self._owner(owner) or None
