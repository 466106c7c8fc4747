"""The `notify` node and the `notify` escalation action."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...language import words
from ...language.schemas import any_object, closed, integer, record, shared, text
from ...language.validation import NodeCheck
from ...steps.context import StepContext
from ...steps.contract import Configured, EscalationAction, StepType
from ...steps.results import Complete, Effect
from ..people.directory import Directory, User
from .sending import send
from .templates import MAX_NAME

_KEYS = {
    "notification": text(MAX_NAME),
    "recipients": shared("parties"),
    "data": {**any_object(), "additionalProperties": shared("value")},
    "actor": {"enum": ["triggered_by", None], "description": "Names the starter as the sender."},
}


@dataclass(slots=True)
class Notify(Effect):
    """Tell the parties once for this visit, then leave by `next` with their number."""

    notification: str
    recipients: list[dict[str, Any]]
    data: Any
    from_starter: bool


class _Notifying(Configured):
    key = "notify"
    label = "Notify"
    description = "Sends a registered notification to each recipient."
    config_help: Mapping[str, str] = {
        "notification": "The name of a registered notification.",
        "recipients": "Who is told.",
        "data": "Variables for its templates.",
    }

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        name = config["notification"]
        check.known("notification", name, "notification", code="unknown_notification_type")
        check.parties(config["recipients"], "recipients")
        check.value(config.get("data", {}), "data")

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> Notify:
        data = ctx.resolve(config.get("data"))
        return Notify(
            config["notification"],
            config["recipients"],
            {} if data == [] else data,
            config.get("actor") == "triggered_by",
        )


class NotifyStep(_Notifying, StepType):
    group = "people"
    icon = "bell"
    config_schema = closed(_KEYS, "notification", "recipients")
    output_schema = record({"recipients": integer(0)})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"notify {words.parties(config['recipients'])}"
        yield f"of {config['notification']}"

    def handle(self, ctx: StepContext) -> Notify:
        return self.effect(ctx.graph_node.config, ctx)


class NotifyAction(_Notifying, EscalationAction):
    config_schema = closed(
        {"type": {"const": "notify"}, **_KEYS}, "type", "notification", "recipients"
    )

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"notify {words.parties(config['recipients'])}"


class Reminders:
    """By step type: what gives each recipient of that step's escalations their own variables."""

    def __init__(self, runtime: Runtime) -> None:
        self.personal: dict[str, Callable[[Attempt, Transaction, User], Mapping[str, Any]]] = {}


def perform(attempt: Attempt, tx: Transaction, effect: Notify) -> Complete:
    runtime, origin = attempt.runtime, attempt.origin
    personal = runtime.feature(Reminders).personal.get(attempt.node.type)
    count = send(
        runtime,
        tx,
        effect.notification,
        runtime.feature(Directory).resolve(attempt, effect.recipients),
        owner=origin.owner,
        instance_id=attempt.state.id,
        data=effect.data,
        personal=personal and partial(personal, attempt, tx),
        sender=origin.starter if effect.from_starter else None,
    )
    return Complete(output={"recipients": count})
