"""The `stepwell.form` step type: a round of one stage that a submission closes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...language import words
from ...language.errors import StepwellError
from ...language.jsondata import plain, plain_object, shown
from ...language.schemas import Schema, any_object, closed, of_type, record, shared, text
from ...language.validation import NodeCheck
from ...steps.context import StepContext
from ...steps.results import Complete, Described, Effect, Fail, Result, Wait
from ..approvals import queries as approvals
from ..approvals import visits
from ..approvals.config import Parties, check_expiry
from ..approvals.kinds import FORM
from ..approvals.step import RoundStep
from ..people.directory import User
from . import queries

_SCHEMA = closed(
    {
        "assignees": {**shared("parties"), "description": "Any one of them may submit."},
        "schema": {"type": "object", "description": "The JSON Schema of the data."},
        "form": {**text(100), "description": "A registered form, in place of schema."},
        "title": {**text(200), "description": "By default the definition's name."},
        "expires_in": {**shared("duration"), "description": "Leaves by expired after this long."},
        "values": {
            **any_object(),
            "additionalProperties": shared("value"),
            "description": "What the fields hold when they are first shown.",
        },
    },
    "assignees",
)


def _output_with(questions: Iterable[str]) -> Schema:
    """`data` and `user` are null if the form expired."""
    return record(
        {
            "data": {"type": ["object", "null"], "properties": {name: {} for name in questions}},
            "user": of_type("string", "null"),
            "form_id": of_type("string"),
            "expires_at": {"type": ["string", "null"], "format": "date-time"},
        }
    )


@dataclass(slots=True)
class OpenForm(Effect):
    assignees: Parties
    name: str | None
    schema: dict[str, Any]
    values: dict[str, Any]
    expires_at: datetime | None

    def described(self) -> Described:
        fields = list(self.schema.get("properties", ()))
        details = {
            "assignees": self.assignees,
            "form": self.name,
            "fields": fields,
            "values": self.values,
            "expires_at": self.expires_at,
        }
        wanted = ", ".join(fields[:5]) + (" and more" if fields[5:] else "") or "data"
        return Described(f"Asks for {wanted}", details, self.expires_at)


class FormStep(RoundStep):
    key = "stepwell.form"
    label = "Form"
    description = "Asks people for data that fits a JSON Schema."
    group = "people"
    icon = "clipboard-list"
    symbol = "people"
    all_outcomes = ("submitted", "expired")
    outcomes_vary = True
    own_actions = ("reassign",)
    config_schema = _SCHEMA
    output_schema = _output_with(())

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"form for {words.parties(config['assignees'])}"

    def output_schema_for(self, config: Mapping[str, Any]) -> Schema:
        return _output_with(self._schema_of(config).get("properties", ()))

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        return self.all_outcomes if "expires_in" in config else ("submitted",)

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        from .inline import inline_fault  # jsonschema is slow to import

        check.parties(config["assignees"], "assignees")
        check.exactly_one(config, "schema", "form")
        check.value(config.get("values", {}), "values")
        check_expiry(config, check)
        if "form" in config:
            check.known("form", config["form"], "form")
        if "schema" in config and (fault := inline_fault(config["schema"])):
            check.error("invalid_form", fault, "schema")

    def handle(self, ctx: StepContext) -> OpenForm:
        config, limit = ctx.graph_node.config, self._runtime.settings.max_output_bytes
        name, schema = config.get("form"), self._schema_of(config)
        resolved = ctx.resolve(config.get("values") or {})
        values = plain_object(resolved, "values", "invalid_config", limit)
        return OpenForm(config["assignees"], name, schema, values, self.expiry(ctx))

    def resume(self, ctx: StepContext) -> Result:
        round = visits.settled(self._runtime, ctx)
        if round is None:
            return visits.missing(FORM)
        row = round.row
        if row.status == "pending":
            return visits.wait(round)
        if row.status == "cancelled":
            return Fail("form_closed", f"{round.name} was cancelled")
        if row.status == "expired" and row.expires_at is None:
            return Fail("no_assignees", f"nobody has been left to submit {round.name} for a week")
        with self._runtime.database.open() as tx:
            stored = queries.get(tx, row.id)
        return Complete(
            row.status, {"form_id": row.id, "data": stored.data, "user": stored.user_id}
        )

    def _schema_of(self, config: Mapping[str, Any]) -> Schema:
        if not (name := config.get("form")):
            inline: Schema = config["schema"]
            return inline
        if name not in self._runtime.forms:
            raise StepwellError("unknown_form", f"this process has no form {shown(name)}")
        from ..lifecycles.forms import Forms  # loaded by the registration

        return self._runtime.feature(Forms).schemas[name]


def open_form(attempt: Attempt, tx: Transaction, effect: OpenForm) -> Wait:
    """The schema is stored with the form, so people are held to the one that they were shown."""
    staged = {"stages": [{"approvers": effect.assignees}]}
    round = visits.begin(attempt, tx, FORM, staged, effect.expires_at)
    queries.add(
        tx, id=round.row.id, name=effect.name, schema=effect.schema, prefilled=effect.values
    )
    waiting = visits.wait(round)
    expires_at = plain(round.row.expires_at, "expires_at", "invalid_output")
    waiting.output = {"form_id": round.row.id, "expires_at": expires_at}
    return waiting


def reminder_variables(attempt: Attempt, tx: Transaction, user: User) -> dict[str, Any]:
    ids = approvals.of_visit(tx, attempt.state.id, attempt.key_node, attempt.state.visit)
    return {"form_id": ids[-1]} if ids else {}
