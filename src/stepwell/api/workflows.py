"""`Workflows`: one application's engine, and where it registers what graphs may use."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from inspect import isgeneratorfunction
from typing import TYPE_CHECKING, Any

from celery import Celery
from sqlalchemy import URL

from stepwell.tasks.app import create_app
from stepwell.tasks.fleet import Fleet
from stepwell.workflows.engine.background import lifecycle
from stepwell.workflows.engine.background.sweep import sweep
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import read_settings
from stepwell.workflows.engine.state import changes
from stepwell.workflows.language.arguments import identifier
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.fields import Field
from stepwell.workflows.operations.upkeep import encryption
from stepwell.workflows.steps.host import host_step
from stepwell.workflows.steps.host_options import Config, check_key
from stepwell.workflows.subjects.registry import OWNER_TYPE, make_source
from stepwell.workflows.subjects.sources import MappedSource

from .approvals import ApprovalSetup
from .calendars import CalendarSetup
from .encryption import Encryption
from .features import install
from .http_calls import SecretSetup
from .interface import Interface
from .lifecycles import LifecycleSetup
from .notifications import NotificationSetup
from .observability import Observability
from .people import PeopleSetup
from .refused import Outbox
from .task_calls import TaskSetup
from .tenancy import F
from .tokens import SignInSetup
from .webhooks_in import HookSetup
from .webhooks_out import EndpointSetup

if TYPE_CHECKING:
    from fastapi import FastAPI


class Workflows(
    Interface,
    PeopleSetup,
    ApprovalSetup,
    NotificationSetup,
    CalendarSetup,
    LifecycleSetup,
    EndpointSetup,
    HookSetup,
    TaskSetup,
    SecretSetup,
    Encryption,
    SignInSetup,
    Observability,
):
    """Reads STEPWELL_* variables; keywords override them. Nothing connects until it is used.

    With `celery`, stepwell joins that app and uses its broker. With `django`, True or a database
    alias, it uses that database of the Django project and joins its transactions.
    """

    def __init__(
        self, *, celery: Celery | None = None, django: bool | str = False, **settings: Any
    ) -> None:
        self.django = None
        if django:
            from stepwell.django.project import Project

            if settings.get("database_url"):
                raise StepwellError("invalid_setting", "give django= or database_url=, not both")
            self.django = Project("default" if django is True else django)
            settings["database_url"] = self.django.url
        if isinstance(url := settings.get("database_url"), URL):
            settings["database_url"] = url.render_as_string(hide_password=False)
        self.settings = read_settings(settings)
        if celery is not None and settings.get("broker_url"):
            raise StepwellError("invalid_setting", "give celery= or broker_url=, not both")
        runtime = Runtime(self.settings)
        self._watches: list[Callable[[], object]] = []
        if self.django:
            self._watches.append(self.django.attach(runtime))
        install(runtime)
        super().__init__(runtime, None)
        self.celery = create_app(self.settings) if celery is None else celery
        self.fleet = Fleet(runtime, self.celery)
        self.outbox = Outbox(runtime)

    @property
    def database_url(self) -> URL:
        """For an engine of the application's own on the same database."""
        return self.runtime.database.url

    def migrate(self) -> None:
        """Create or upgrade the tables. It is safe to run again, and from several processes."""
        self.runtime.database.migrate()
        encryption.after_migrating(self.runtime)

    def for_owner(self, owner: object) -> Interface:
        """The interface for one tenant. Another's instances and definitions are not found."""
        return Interface(self.runtime, identifier(owner, "owner"))

    def sweep(self) -> None:
        """What beat asks for, done here and now: for `inline` dispatch, where no beat runs."""
        while sweep(self.runtime):
            pass

    def asgi(self) -> "FastAPI":
        """The web app, to serve alone or to mount under any prefix."""
        from stepwell.web import app

        return app.create_app(self)

    def close(self) -> None:
        """Close the connections, and stop watching mapped classes."""
        while self._watches:
            self._watches.pop()()
        self.fleet.publisher.close()
        self.runtime.database.close()

    def step(
        self,
        type: str,
        *,
        config: Config | None = None,
        outcomes: Iterable[str] | None = None,
        queue: str | None = None,
        timeout: float | timedelta | None = None,
        retry: Mapping[str, Any] | None = None,
        concurrency: int | Mapping[str, Any] | None = None,
        rate: int | Mapping[str, Any] | None = None,
        priority: int | None = None,
        exclusive: bool = False,
    ) -> Callable[[F], F]:
        """Register a function, an async function or a class as the step type `type`."""
        check_key(type)  # now, or a bare `@wf.step` would pass

        def register(target: F) -> F:
            self.runtime.catalogue.add(
                host_step(
                    type,
                    target,
                    config=config,
                    outcomes=outcomes,
                    queue=queue,
                    timeout=timeout,
                    retry=retry,
                    concurrency=concurrency,
                    rate=rate,
                    priority=priority,
                    exclusive=exclusive,
                )
            )
            return target

        return register

    def subject(
        self,
        type: str,
        model: Any = None,
        fields: Mapping[str, str | Field] | None = None,
        owner: str | None = None,
        *,
        shared: bool = False,
    ) -> None:
        """Register a subject type: a model class, an adapter, or records that stepwell keeps.

        Graphs can read only `fields`. `owner` is the attribute that holds a record's owner.
        Without one, only the application may use the records, or with `shared` every owner too.
        """
        self._check_project(model)
        source = make_source(type, model, fields or {}, owner, self.settings.timezone)
        self.runtime.subjects.add(source, shared=shared)
        if isinstance(source, MappedSource):
            self._watches.append(changes.watch(self.runtime, source))

    def owner(self, model: Any = None, fields: Mapping[str, str | Field] | None = None) -> None:
        """Declare the fields behind `owner.*`, and where the owners' records are."""
        self._check_project(model)
        source = make_source(OWNER_TYPE, model, fields or {}, None, self.settings.timezone)
        self.runtime.subjects.owners = source

    def _check_project(self, model: Any) -> None:
        models = sys.modules.get("django.db.models")
        if models and isinstance(model, models.base.ModelBase):
            if self.django is None:
                raise StepwellError(
                    "invalid_subject_type",
                    f"{model.__name__} is a Django model; write Workflows(django=True)",
                )
            self.django.check(model)

    def owner_context(self, function: F) -> F:
        """Register `function(owner)`, a context manager or generator, around an owner's code."""
        manager: Callable[[str], AbstractContextManager[object]] = function
        self.runtime.owner_context = (
            contextmanager(function) if isgeneratorfunction(function) else manager
        )
        return function

    def on(self, event: str) -> Callable[[F], F]:
        """Register a listener. A worker calls it after the commit, at least once."""

        def register(listener: F) -> F:
            lifecycle.listen(self.runtime, event, listener)
            return listener

        return register
