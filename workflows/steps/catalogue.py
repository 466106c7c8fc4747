"""The step types and escalation actions that graphs may use."""

from collections.abc import Callable, Iterator
from typing import Any

from ..language.errors import StepwellError
from ..language.jsondata import clone
from ..language.limits import Limits
from ..language.schemas import standalone
from .branch import Branch
from .condition import Condition
from .contract import Configured, EscalationAction, StepType
from .delay import Delay
from .emit import Emit
from .end import EndStep
from .events import Events
from .loop import Loop
from .set_field import SetFieldStep
from .start_workflow import StartWorkflow, StartWorkflowAction
from .transition import Transition
from .trigger import Trigger
from .wait import WaitStep


class Catalogue:
    """Starts with the core types; features and the host add theirs."""

    def __init__(self, limits: Limits) -> None:
        core = (
            Trigger(),
            EndStep(),
            Condition(),
            Branch(),
            Loop(limits),
            Delay(),
            WaitStep(),
            SetFieldStep(),
            StartWorkflow(),
            Transition(),
            Events(),
            Emit(limits),
        )
        self._types: dict[str, StepType] = {step.key: step for step in core}
        self.actions: dict[str, EscalationAction] = {}
        self.add_action(StartWorkflowAction())

    def __iter__(self) -> Iterator[StepType]:
        return iter(self._types.values())

    def get(self, key: str) -> StepType | None:
        return self._types.get(key)

    def add(self, step_type: StepType) -> None:
        if step_type.key in self._types:
            message = f'the step type "{step_type.key}" is already registered'
            raise StepwellError("step_type_taken", message)
        self._types[step_type.key] = step_type

    def action(self, type: str) -> EscalationAction:
        if type not in self.actions:
            message = f'the escalation action "{type}" is not registered'
            raise StepwellError("unknown_escalation_action", message)
        return self.actions[type]

    def add_action(self, action: EscalationAction) -> None:
        if action.key in self.actions:
            message = f'the escalation action "{action.key}" is already registered'
            raise StepwellError("escalation_action_taken", message)
        self.actions[action.key] = action

    def allowed_actions(self, allows: Callable[[str], bool]) -> list[EscalationAction]:
        """One that belongs to some step types is allowed if any of them is."""
        own = {name for step in self if allows(step.key) for name in step.own_actions}
        return [
            action
            for action in self.actions.values()
            if action.key in own or allows(action.only_on or action.key)
        ]

    def export(self, allows: Callable[[str], bool] = lambda step_type: True) -> dict[str, Any]:
        """All that an editor needs, as JSON. Each config schema stands alone."""
        return {
            "types": [
                {
                    **_described(step),
                    "group": step.group,
                    "icon": step.icon,
                    "takes_references": step.shape.references_fit,
                    "output_schema": clone(dict(step.output_schema)),
                    "outcomes": list(step.all_outcomes),
                    "optional_outcomes": list(step.optional_outcomes),
                    "outcomes_vary": step.outcomes_vary,
                    "takes_error_edge": step.can_fail,
                    "takes_escalations": step.takes_escalations,
                    "side_effects": not step.pure,
                    "available": step.missing_adapter is None,
                    "missing_adapter": step.missing_adapter,
                }
                for step in self
                if allows(step.key)
            ],
            "escalation_actions": [_described(action) for action in self.allowed_actions(allows)],
        }


def _described(entry: Configured) -> dict[str, Any]:
    return {
        "key": entry.key,
        "label": entry.label,
        "description": entry.description,
        "config_schema": standalone(entry.config_schema),
        "config_help": dict(entry.config_help),
    }
