"""Durable workflows on Celery and a SQL database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepwell.workflows.approvals.views import Approval as Approval
    from stepwell.workflows.calendars.opening_hours import OpeningHours as OpeningHours
    from stepwell.workflows.dry_runs.views import DryRun as DryRun
    from stepwell.workflows.engine.background.lifecycle import LifecycleEvent as LifecycleEvent
    from stepwell.workflows.engine.read.views import InstanceStatus as InstanceStatus
    from stepwell.workflows.engine.read.views import StepStatus as StepStatus
    from stepwell.workflows.fanout.results import ChildResult as ChildResult
    from stepwell.workflows.forms.views import Form as Form
    from stepwell.workflows.language.calendars import Calendar as Calendar
    from stepwell.workflows.language.errors import StepwellError as StepwellError
    from stepwell.workflows.language.fields import Field as Field
    from stepwell.workflows.language.validation import InvalidGraph as InvalidGraph
    from stepwell.workflows.lifecycles.machines import LifecycleAdapter as LifecycleAdapter
    from stepwell.workflows.lifecycles.machines import Move as Move
    from stepwell.workflows.notifications.channels import Message as Message
    from stepwell.workflows.notifications.channels import Undeliverable as Undeliverable
    from stepwell.workflows.people.directory import User as User
    from stepwell.workflows.steps.context import StepContext as StepContext
    from stepwell.workflows.subjects.sources import SubjectAdapter as SubjectAdapter
    from stepwell.workflows.tokens.identities import Identity as Identity
    from stepwell.workflows.webhooks_in.deliveries import Delivery as Delivery
    from stepwell.workflows.webhooks_in.deliveries import Verified as Verified
    from stepwell.workflows.webhooks_out.views import Endpoint as Endpoint

    from .api.workflows import Workflows as Workflows

_HOMES = {
    "Approval": "workflows.approvals.views",
    "Calendar": "workflows.language.calendars",
    "ChildResult": "workflows.fanout.results",
    "Delivery": "workflows.webhooks_in.deliveries",
    "DryRun": "workflows.dry_runs.views",
    "Endpoint": "workflows.webhooks_out.views",
    "Field": "workflows.language.fields",
    "Form": "workflows.forms.views",
    "Identity": "workflows.tokens.identities",
    "InstanceStatus": "workflows.engine.read.views",
    "InvalidGraph": "workflows.language.validation",
    "LifecycleAdapter": "workflows.lifecycles.machines",
    "LifecycleEvent": "workflows.engine.background.lifecycle",
    "Message": "workflows.notifications.channels",
    "Move": "workflows.lifecycles.machines",
    "OpeningHours": "workflows.calendars.opening_hours",
    "StepContext": "workflows.steps.context",
    "StepStatus": "workflows.engine.read.views",
    "StepwellError": "workflows.language.errors",
    "SubjectAdapter": "workflows.subjects.sources",
    "Undeliverable": "workflows.notifications.channels",
    "User": "workflows.people.directory",
    "Verified": "workflows.webhooks_in.deliveries",
    "Workflows": "api.workflows",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `stepwell --help` loads neither SQLAlchemy nor Celery."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stepwell' has no attribute {name!r}")
    return getattr(import_module(f"stepwell.{_HOMES[name]}"), name)
