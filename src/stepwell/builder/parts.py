"""What nodes are configured with: parties, inputs, stages, retries and escalations."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .conditions import Ref
from .values import Duration, Part, Party, given

InputType = Literal[
    "string", "text", "integer", "decimal", "boolean", "date", "datetime", "enum", "party", "list"
]
Rule = Literal["any", "unanimous", "quorum", "weighted"]
Values = Mapping[str, object]


Parties = Party | Ref | Sequence[Party | Ref]
"""A reference stands for the user in that field."""


def user(id: str | int) -> Party:
    return Party(given(kind="user", id=id))


def role(name: str) -> Party:
    return Party(given(kind="role", role=name))


def triggered_by() -> Party:
    """The user who started the instance."""
    return Party({"kind": "triggered_by"})


def listed(parties: Parties | None) -> list[object] | None:
    if parties is None:
        return None
    if isinstance(parties, Part | str):  # text is wrong, and validation should see it whole
        return listed([parties])
    return [{"kind": "field", "field": p.path} if isinstance(p, Ref) else p for p in parties]


class Input(Part):
    """One input of a manual trigger. Rules are "min:N", "max:N", "email" and "url"."""

    def __init__(
        self,
        name: str,
        type: InputType,
        *,
        required: bool | None = None,
        label: str | None = None,
        options: Sequence[str | int] | None = None,
        rules: Sequence[str] | None = None,
    ) -> None:
        super().__init__(
            given(
                name=name, type=type, required=required, label=label, options=options, rules=rules
            )
        )


class Stage(Part):
    """One stage of an approval."""

    def __init__(
        self,
        approvers: Parties,
        *,
        name: str | None = None,
        rule: Rule | None = None,
        quorum: int | None = None,
        required: int | None = None,
    ) -> None:
        counting = given(name=name, rule=rule, quorum=quorum, required=required)
        super().__init__(given(approvers=listed(approvers)) | counting)


class Retry(Part):
    """`backoff` holds the seconds before the second attempt, the third and so on."""

    def __init__(
        self, max_attempts: int | None = None, backoff: Sequence[int] | None = None
    ) -> None:
        super().__init__(given(max_attempts=max_attempts, backoff=backoff))


class Preset(Part):
    """A schedule without cron."""


def every(
    period: Literal["minutes", "hour", "day", "weekday", "week", "month"],
    *,
    at: str | None = None,
    day: int | None = None,
    interval: int | None = None,
) -> Preset:
    return Preset(given(every=period, at=at, day=day, interval=interval))


class Action(Part):
    """What an escalation does."""


class Escalation(Part):
    """One level of a node's escalations."""


def after(delay: Duration, action: Action, *more: Action) -> Escalation:
    """Counted from the start of the visit, or from when the level before fired."""
    return Escalation(given(after=delay, actions=[action, *more]))


def notify(
    notification: str,
    recipients: Parties,
    data: Values | None = None,
    *,
    actor: Literal["triggered_by"] | None = None,
) -> Action:
    return Action({"type": "notify", **notify_config(notification, recipients, data, actor)})


def reassign(to: Parties) -> Action:
    return Action(given(type="reassign", to=listed(to)))


def start_workflow(definition: str) -> Action:
    return Action(given(type="start_workflow", definition=definition))


def notify_config(
    notification: str, recipients: Parties, data: Values | None, actor: str | None
) -> dict[str, Any]:
    return given(notification=notification, recipients=listed(recipients), data=data, actor=actor)
