"""The features that every runtime has. The engine itself names none of them."""

from stepwell.workflows.engine.background import lifecycle, schedules
from stepwell.workflows.engine.execute import effects, emit_step
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.state import pauses
from stepwell.workflows.features.approvals import feature as approvals
from stepwell.workflows.features.calendars import feature as calendars
from stepwell.workflows.features.fanout import feature as fanout
from stepwell.workflows.features.flow_control import feature as flow_control
from stepwell.workflows.features.forms import feature as forms
from stepwell.workflows.features.http_calls import feature as http_calls
from stepwell.workflows.features.lifecycles import feature as lifecycles
from stepwell.workflows.features.notifications import feature as notifications
from stepwell.workflows.features.people import authority
from stepwell.workflows.features.task_calls import feature as task_calls
from stepwell.workflows.features.webhooks_in import feature as webhooks_in
from stepwell.workflows.features.webhooks_out import feature as webhooks_out
from stepwell.workflows.operations.observability import feature as observability
from stepwell.workflows.operations.upkeep import feature as upkeep


def install(runtime: Runtime) -> None:
    runtime.deliveries |= {
        "lifecycle": lifecycle.tell_listeners,
        "cancel_hook": lifecycle.call_cancel_hook,
        "slot": schedules.start_slot,
        "resume": pauses.wake,
    }
    for feature in (
        effects,
        emit_step,
        authority,
        calendars,
        lifecycles,
        notifications,
        approvals,
        webhooks_out,
        webhooks_in,
        fanout,
        flow_control,
        http_calls,
        task_calls,
        forms,
        upkeep,
        observability,
    ):
        feature.install(runtime)
