"""What a step with side effects would do, told from the effect that it asks for."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from ...engine.execute.effects import start_child
from ...features.approvals.roster import Roster
from ...features.approvals.visits import OpenRound, new_ballot
from ...features.fanout.visits import OpenFan, start_item
from ...features.lifecycles.moving import MakeTransition
from ...features.notifications.step import Notify
from ...features.people.directory import Directory
from ...features.webhooks_out.step import QueueWebhook
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...language.values import outputs_read
from ...steps.results import Complete, Described, Effect, Fail, SetField, StartChild, Wait
from .attempt import DryAttempt

_STARTS_CHECKED = 100


@dataclass(slots=True)
class Preview:
    """With no `result`, or a wait as its result, the outcome has to be assumed."""

    description: str
    details: dict[str, Any] = field(default_factory=dict)
    result: Complete | Wait | Fail | None = None
    simulated: bool = False
    knows_output: bool = False
    fault: StepwellError | None = None  # what a real run would fail with
    writes: dict[str, dict[str, Any]] = field(default_factory=dict)  # subject fields, by outcome


@singledispatch
def preview(effect: Effect, attempt: DryAttempt) -> Preview:
    told = effect.described() or Described(f"Runs {attempt.node.type}", {})
    return Preview(told.description, told.details, Wait(timeout_at=told.deadline))


@preview.register
def _set_field(effect: SetField, attempt: DryAttempt) -> Preview:
    return Preview(
        f"Sets {effect.name} to {shown(effect.output['value'])}",
        effect.output,
        Complete(output=effect.output),
        simulated=True,
        knows_output=True,
        writes={"next": {effect.name: effect.value}},
    )


@preview.register
def _start_child(effect: StartChild, attempt: DryAttempt) -> Preview:
    fault = None
    try:
        with attempt.runtime.transaction() as tx:
            start_child(attempt, tx, effect)
    except StepwellError as error:
        fault = error
    return Preview(
        f"Starts {effect.definition}" + (", and waits for its end" if effect.wait else ""),
        {"definition": effect.definition, "input": effect.input, "wait": effect.wait},
        None if effect.wait else Complete("started"),
        simulated=True,
        fault=fault,
    )


@preview.register
def _open_fan(effect: OpenFan, attempt: DryAttempt) -> Preview:
    """The starts of the first children are checked."""
    plan = effect.plan
    keys = [child.definition for child in plan.children]
    if plan.names:
        until = "the first" if plan.first_wins else "all"
        branches = dict(zip(plan.names, keys, strict=True))
        made = Preview(f"Starts {_names(keys)}, and waits for {until}", {"branches": branches})
    else:
        count = len(effect.items) if isinstance(effect.items, list) else None
        made = Preview(
            f"Starts {keys[0]} for each item, {plan.concurrency} at a time"
            + ("" if count is None else f" and {count} in all"),
            {"definition": keys[0], "input": plan.children[0].input, "count": count},
        )
        if effect.items is None and outputs_read(attempt.node.config["items"]):
            return made  # of a step that the dry run has not run
    try:
        with attempt.runtime.transaction() as tx:
            for index, item in enumerate(effect.checked_items()[:_STARTS_CHECKED]):
                start_item(attempt, tx, plan, index, item)
    except StepwellError as error:
        made.fault = error
    made.simulated = True
    return made


@preview.register
def _notify(effect: Notify, attempt: DryAttempt) -> Preview:
    directory = attempt.runtime.feature(Directory)
    users = [user.id for user in directory.resolve(attempt, effect.recipients)]
    return Preview(
        f"Sends {effect.notification} to {_names(users)}",
        {"notification": effect.notification, "recipients": users, "data": effect.data},
        Complete(output={"recipients": len(users)}),
        simulated=True,
        knows_output=True,
    )


@preview.register
def _open_round(effect: OpenRound, attempt: DryAttempt) -> Preview:
    ballot = new_ballot(attempt, Roster(attempt.runtime, attempt.origin.owner), effect.config)
    stages = [[seat.user for seat in stage.seats] for stage in ballot.stages]
    return Preview(
        f"Asks {', then '.join(map(_names, stages))}",
        {"approvers": stages, "expires_at": effect.expires_at},
        Wait(timeout_at=effect.expires_at),
    )


@preview.register
def _queue_webhook(effect: QueueWebhook, attempt: DryAttempt) -> Preview:
    details = {"endpoint": effect.endpoint, "event": effect.event, "payload": effect.payload}
    return Preview(f"Posts {effect.event} to the endpoint {effect.endpoint}", details)


@preview.register
def _transition(effect: MakeTransition, attempt: DryAttempt) -> Preview:
    """The states are checked. The application's guard is not asked, as it may write."""
    rule, name, output = effect.rule, effect.lifecycle.field, {"transition": effect.name}
    made = Preview(f"Makes the transition {effect.name}", output)
    if rule and name:
        made.writes = {"transitioned": {name: rule.target}}
        if denial := effect.wrong_state(attempt.subject):
            made.description = f"Is denied: {denial.message}"
            made.result = effect.result(denial)
        elif not effect.lifecycle.ask:
            made.result = effect.result(None)
        made.simulated = made.knows_output = made.result is not None
    return made


def _names(users: list[str]) -> str:
    more = f" and {len(users) - 5} more" if len(users) > 5 else ""
    return ", ".join(users[:5]) + more or "nobody"
