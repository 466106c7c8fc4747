"""Python values as a document spells them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic import AliasChoices, BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic.fields import FieldInfo

from stepwell.workflows.language.durations import Unit
from stepwell.workflows.language.errors import StepwellError

_ANY = TypeAdapter[Any](Any)


@dataclass(frozen=True)
class Part:
    """A piece of a document."""

    json: dict[str, Any]

    def __str__(self) -> NoReturn:
        """Or its repr would be published in the place of the value that was meant."""
        what = self.json.get("ref") or f"this {type(self).__name__}"
        raise refusal(f"{what} has a value only in an instance, so it cannot be part of a text")

    def __format__(self, spec: str) -> NoReturn:
        self.__str__()


class Party(Part):
    """One or more people."""


class Amount(Part):
    """A duration in one unit."""


class Relative(Part):
    """The time at which a step runs, plus a duration."""


Duration = str | timedelta | Amount
"""ISO 8601 text such as "P2D", elapsed time, or `duration(2, "business_days")`."""


def duration(amount: int, unit: Unit, calendar: str | None = None) -> Amount:
    return Amount(given(amount=amount, unit=unit, calendar=calendar))


def relative(by: Duration) -> Relative:
    """Now plus a duration, which may be negative."""
    return Relative(given(relative=by))


def given(**keys: object) -> dict[str, Any]:
    """An object of the keys that are not None. `for_` gives "for"."""
    return {key.rstrip("_"): written(value) for key, value in keys.items() if value is not None}


def written(value: object) -> Any:
    match value:
        case None | bool() | float():
            return value
        case Part():
            return value.json
        case Decimal():
            return format(value, "f")
        case timedelta():
            return _elapsed(value)
        case Mapping():
            return {_ANY.dump_python(key, mode="json"): written(v) for key, v in value.items()}
        case list() | tuple():
            return [written(item) for item in value]
        case set() | frozenset():  # in one order, or each run would give another checksum
            return sorted(map(written, value), key=repr)
        case BaseModel():
            return _model(value)
        case Secret() | SecretStr() | SecretBytes():
            raise refusal("a graph is stored as plain text; pass a secret by a reference")
    if is_dataclass(value):
        return {field.name: written(getattr(value, field.name)) for field in fields(value)}
    try:
        return _ANY.dump_python(value, mode="json")
    except ValueError:
        raise refusal(f"a value of type {type(value).__name__} cannot be written as JSON") from None


def refusal(message: str) -> StepwellError:
    return StepwellError("invalid_flow", message)


def _elapsed(length: timedelta) -> str:
    """In hours, since a graph's day keeps the wall-clock time and so may last 23 or 25."""
    if length.microseconds:
        raise refusal(f"a duration is a whole number of seconds, not {length.total_seconds()}")
    minutes, seconds = divmod(abs(length) // timedelta(seconds=1), 60)
    amounts = zip((*divmod(minutes, 60), seconds), "HMS", strict=True)
    text = "".join(f"{amount}{unit}" for amount, unit in amounts if amount)
    return f"{'-' if length < timedelta() else ''}PT{text or '0S'}"


def _model(model: BaseModel) -> Any:
    """What the model would read back: the fields that were set, and a union's tags."""
    if model.__pydantic_root_model__:
        return written(dict(model)["root"])
    chosen = {
        _key(name, field): getattr(model, name)
        for name, field in type(model).model_fields.items()
        if name in model.model_fields_set or _is_tag(field) or _was_changed(model, name, field)
    }
    return written(chosen | (model.model_extra or {}))


def _is_tag(field: FieldInfo) -> bool:
    return get_origin(field.annotation) is Literal and len(get_args(field.annotation)) == 1


def _was_changed(model: BaseModel, name: str, field: FieldInfo) -> bool:
    """In place, as by `config.tags.append(...)`, which pydantic does not count as setting."""
    value = getattr(model, name, None)
    if not isinstance(value, list | dict | set | BaseModel):
        return False
    return bool(value != field.get_default(call_default_factory=True, validated_data=dict(model)))


def _key(name: str, field: FieldInfo) -> str:
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), name)
