"""A write to one of the subject's fields."""

from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Any

from ..language import words
from ..language.errors import StepwellError
from ..language.fields import Field, written_value
from ..language.jsondata import plain
from ..language.schemas import closed, of_type, record, shared
from ..language.validation import NodeCheck
from ..language.values import is_reference
from .context import StepContext
from .contract import StepType
from .results import Fail, Result, SetField

_SUBJECT = "subject."


class SetFieldStep(StepType):
    key = "set_field"
    label = "Set field"
    description = "Writes a value to a writable field of the subject."
    group = "action"
    icon = "pen-line"
    reads_only_config = True
    config_schema = closed({"field": shared("field"), "value": shared("value")}, "field", "value")
    config_help: Mapping[str, str] = {
        "field": "A writable field of the subject.",
        "value": "What to write.",
    }
    output_schema = record({"field": of_type("string"), "value": {}})

    def __init__(self) -> None:
        self.states: dict[tuple[str | None, str], str] = {}  # (subject type, field) to lifecycle

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"set {config['field']} to {words.value(config['value'])}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        path, value = config["field"], config["value"]
        check.value(value, "value")
        if not path.startswith(_SUBJECT):
            message = f"{path} cannot be written: only the subject's fields can"
            check.error("field_not_writable", message, "field", field=path)
            return
        field = check.field(path, "field")
        if field is None:
            return
        if refusal := self._refusal(check.graph.subject_type, path, field):
            check.error("field_not_writable", refusal, "field", field=path)
        elif not is_reference(value):
            if field.type in ("string", "text"):
                check.used_as_text(value, "value")
            try:
                written_value(path.removeprefix(_SUBJECT), field, value, UTC)
            except StepwellError as fault:
                check.error("invalid_value", fault.message, "value", field=path)
        elif "relative" in value and field.type not in ("date", "datetime", "string", "text"):
            message = f"{path} is of the type {field.type}, and a relative value is a time"
            check.error("invalid_value", message, "value", field=path)

    def handle(self, ctx: StepContext) -> Result:
        path, record = ctx.config["field"], ctx.scope.subject
        name = path.removeprefix(_SUBJECT)
        if record is None:
            return Fail("subject_missing", f"{path} cannot be written: there is no subject")
        # The application may have changed its fields since the graph was published.
        field = record.fields.get(name)
        if field is None:
            return Fail("field_write_refused", f"{path} is no longer a registered field")
        if refusal := self._refusal(ctx.subject_type, path, field):
            return Fail("field_write_refused", refusal)
        value = written_value(name, field, ctx.config["value"], ctx.timezone)
        return SetField(name, value, {"field": path, "value": plain(value, path, "invalid_value")})

    def _refusal(self, subject_type: str | None, path: str, field: Field) -> str | None:
        if lifecycle := self.states.get((subject_type, path.removeprefix(_SUBJECT))):
            return f'{path} is the state of the lifecycle "{lifecycle}"; use a transition node'
        if not field.writable:
            return f"{path} is read-only; declare it as Field({field.type!r}, writable=True)"
        if "." in (field.path or ""):
            return f"{path} is read through the relation {field.path}, so it cannot be written"
        return None
