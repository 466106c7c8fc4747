"""Taking a submission, under its round's lock. It refuses before it writes anything."""

from typing import Any

from ...language.errors import StepwellError
from ...language.jsondata import plain, plain_object, shown
from ...language.values import as_plain_number
from ..approvals.rounds import Round
from . import queries

_INVALID = "invalid_form_data"


def require_assignee(round: Round, user: str) -> None:
    round.require_pending()
    if round.roster.seat(round.ballot, user) is None:
        raise StepwellError("not_an_assignee", f"{shown(user)} may not submit {round.name} now")


def submit(round: Round, user: str, given: object) -> None:
    from ..lifecycles.form_schema import FormShape  # jsonschema is slow to import
    from .inline import InlineShape

    require_assignee(round, user)
    if given is None:
        raise StepwellError(_INVALID, "data must be an object, not null")
    limit = round.runtime.settings.max_output_bytes
    typed = plain_object(given, "data", _INVALID, limit, decimals=True)
    data = plain({"data": typed}, "output", _INVALID)["data"]  # the output nests it one deeper
    stored = queries.get(round.tx, round.row.id)
    (FormShape if stored.name else InlineShape)(stored.schema).require(
        _as_offered(typed, stored.prefilled), "data", _INVALID
    )
    queries.fill(round.tx, stored.id, data, user, round.row.now)
    round.close("submitted")
    round.wake()


def _as_offered(given: Any, prefilled: Any) -> Any:
    """A decimal is prefilled as text, and is still a number if it comes back unchanged."""
    if isinstance(given, dict) and isinstance(prefilled, dict):
        return {key: _as_offered(item, prefilled.get(key)) for key, item in given.items()}
    if isinstance(given, list) and isinstance(prefilled, list):
        return [*map(_as_offered, given, prefilled), *given[len(prefilled) :]]
    number = as_plain_number(given) if isinstance(given, str) and given == prefilled else None
    return given if number is None else number
