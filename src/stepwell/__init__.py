"""Durable workflows on Celery and a SQL database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepwell.workflows.authoring.dry_runs.views import DryRun as DryRun
    from stepwell.workflows.engine.background.lifecycle import LifecycleEvent as LifecycleEvent
    from stepwell.workflows.engine.read.views import InstanceStatus as InstanceStatus
    from stepwell.workflows.engine.read.views import StepStatus as StepStatus
    from stepwell.workflows.features.approvals.views import Approval as Approval
    from stepwell.workflows.features.calendars.opening_hours import OpeningHours as OpeningHours
    from stepwell.workflows.features.fanout.results import ChildResult as ChildResult
    from stepwell.workflows.features.forms.views import Form as Form
    from stepwell.workflows.features.lifecycles.machines import LifecycleAdapter as LifecycleAdapter
    from stepwell.workflows.features.lifecycles.machines import Move as Move
    from stepwell.workflows.features.notifications.channels import Message as Message
    from stepwell.workflows.features.notifications.channels import Undeliverable as Undeliverable
    from stepwell.workflows.features.people.directory import User as User
    from stepwell.workflows.features.webhooks_in.deliveries import Delivery as Delivery
    from stepwell.workflows.features.webhooks_in.deliveries import Verified as Verified
    from stepwell.workflows.features.webhooks_out.views import Endpoint as Endpoint
    from stepwell.workflows.language.calendars import Calendar as Calendar
    from stepwell.workflows.language.errors import StepwellError as StepwellError
    from stepwell.workflows.language.fields import Field as Field
    from stepwell.workflows.language.validation import InvalidGraph as InvalidGraph
    from stepwell.workflows.operations.tokens.identities import Identity as Identity
    from stepwell.workflows.steps.context import StepContext as StepContext
    from stepwell.workflows.subjects.sources import SubjectAdapter as SubjectAdapter

    from .api.workflows import Workflows as Workflows

_HOMES = {
    "Approval": "workflows.features.approvals.views",
    "Calendar": "workflows.language.calendars",
    "ChildResult": "workflows.features.fanout.results",
    "Delivery": "workflows.features.webhooks_in.deliveries",
    "DryRun": "workflows.authoring.dry_runs.views",
    "Endpoint": "workflows.features.webhooks_out.views",
    "Field": "workflows.language.fields",
    "Form": "workflows.features.forms.views",
    "Identity": "workflows.operations.tokens.identities",
    "InstanceStatus": "workflows.engine.read.views",
    "InvalidGraph": "workflows.language.validation",
    "LifecycleAdapter": "workflows.features.lifecycles.machines",
    "LifecycleEvent": "workflows.engine.background.lifecycle",
    "Message": "workflows.features.notifications.channels",
    "Move": "workflows.features.lifecycles.machines",
    "OpeningHours": "workflows.features.calendars.opening_hours",
    "StepContext": "workflows.steps.context",
    "StepStatus": "workflows.engine.read.views",
    "StepwellError": "workflows.language.errors",
    "SubjectAdapter": "workflows.subjects.sources",
    "Undeliverable": "workflows.features.notifications.channels",
    "User": "workflows.features.people.directory",
    "Verified": "workflows.features.webhooks_in.deliveries",
    "Workflows": "api.workflows",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `stepwell --help` loads neither SQLAlchemy nor Celery."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stepwell' has no attribute {name!r}")
    return getattr(import_module(f"stepwell.{_HOMES[name]}"), name)
