"""A constructor for each kind of trigger."""

from collections.abc import Sequence
from typing import Literal, Unpack

from .conditions import Condition
from .document import Document, Options
from .nodes import Step
from .parts import Input, Preset
from .values import given

Next = Step[Literal["next"]]


class Triggers(Document):
    """With `condition`, a start is skipped unless it holds."""

    def on_start(
        self,
        id: str,
        *,
        inputs: Sequence[Input] | None = None,
        form: str | None = None,
        condition: Condition | None = None,
        **options: Unpack[Options],
    ) -> Next:
        """The manual trigger: `wf.start` or a parent starts an instance."""
        config = given(trigger="manual", inputs=inputs, form=form, condition=condition)
        return self._step(id, "trigger", config, options)

    def on_event(
        self, id: str, event: str, *, condition: Condition | None = None, **options: Unpack[Options]
    ) -> Next:
        config = given(trigger="event", event=event, condition=condition)
        return self._step(id, "trigger", config, options)

    def on_schedule(
        self,
        id: str,
        when: str | Preset,
        *,
        timezone: str | None = None,
        missed: Literal["latest", "all", "none"] | None = None,
        for_each: Condition | Literal["all"] | None = None,
        limit: int | None = None,
        condition: Condition | None = None,
        **options: Unpack[Options],
    ) -> Next:
        """`when` is cron text or `every(...)`. `for_each` and `limit` choose the subjects."""
        config = given(trigger="schedule", **{"cron" if isinstance(when, str) else "preset": when})
        config |= given(timezone=timezone, missed=missed, condition=condition)
        if for_each is not None or limit is not None:
            config["for_each"] = given(where=None if for_each == "all" else for_each, limit=limit)
        return self._step(id, "trigger", config, options)

    def on_webhook(
        self,
        id: str,
        *,
        idempotency: str | None = None,
        subject: tuple[str, str] | None = None,
        endpoint: str | int | None = None,
        condition: Condition | None = None,
        **options: Unpack[Options],
    ) -> Next:
        """`idempotency` is "header:<Name>" or "payload:<path>".

        `subject` is a field and where its value is: `("number", "payload.order.number")`.
        """
        config = given(
            trigger="webhook",
            idempotency=given(from_=idempotency) or None,
            subject=subject and {"lookup": subject[0], "value": {"ref": subject[1]}},
            endpoint=endpoint,
            condition=condition,
        )
        return self._step(id, "trigger", config, options)
