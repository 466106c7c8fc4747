"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from ..notifications.step import Reminders
from . import asking, visits
from .step import ApprovalStep, ReassignAction


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(ApprovalStep(runtime))
    runtime.catalogue.add_action(ReassignAction())
    runtime.performers |= {
        visits.OpenRound: visits.open_round,
        visits.Reassign: visits.reassign,
        visits.CloseRound: visits.close_round,
    }
    asking.register_template(runtime)
    runtime.feature(Reminders).personal[ApprovalStep.key] = visits.reminder_variables
