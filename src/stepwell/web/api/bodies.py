"""What requests are made of."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import Header
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StrictInt,
    StrictStr,
    TypeAdapter,
)
from pydantic_core import PydanticCustomError

from stepwell.workflows.language.errors import StepwellError

_YEARS = range(1970, 3000)


def _in_range(instant: datetime) -> datetime:
    if instant.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
    return instant


def _pair(subject: object) -> object:
    if not (isinstance(subject, list | tuple) and len(subject) == 2):
        raise PydanticCustomError("subject", 'a subject is ["type", "id"], such as ["expense", 1]')
    return subject


# Always an object, never text, which some calls of the interface would take for a file's name.
Object = dict[str, Any]
Id = StrictStr | StrictInt
Subject = Annotated[tuple[str, Id], BeforeValidator(_pair)]
Instant = Annotated[AwareDatetime, AfterValidator(_in_range)]
_INSTANT = TypeAdapter[datetime](Instant)
Which = int | Literal["draft"]

KEY_HEADER = "Idempotency-Key"
EngineKey = Annotated[str | None, Header(alias=KEY_HEADER)]
"""A route that takes this passes it on as the engine's `key`, and no answer is kept for it."""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Reason(Body):
    reason: str | None = None


NO_REASON = Reason()


def read_instant(text: str) -> datetime:
    return _INSTANT.validate_python(text)


def instant_text(instant: datetime) -> str:
    """Without a plus sign, which a query would read as a space."""
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def one_of(body: Body, *names: str) -> Any:
    """The value of the only one of these fields that is given."""
    given = [value for name in names if (value := getattr(body, name)) is not None]
    if len(given) != 1:
        raise StepwellError("invalid_argument", f"give exactly one of {', '.join(names)}")
    return given[0]
