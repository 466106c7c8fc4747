"""Checks on what callers say about an endpoint."""

from ...language.arguments import identifier
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...language.names import EVENT_KEY, IN_WORDS, spelled
from .step import MAX_EVENT_LENGTH, DeclaredEvents

MAX_SUBSCRIPTIONS = 200

_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


def new_name(given: object) -> str:
    name = identifier(given, "name")
    if not spelled(name, _NAME):
        raise StepwellError(
            "invalid_argument",
            f'{shown(name)} is not an endpoint\'s name; use up to 100 letters, digits, ".", "_"'
            ' and "-", starting with a letter or digit',
        )
    return name


def event_key(given: object) -> str:
    if not (spelled(given, EVENT_KEY) and len(given) <= MAX_EVENT_LENGTH):
        raise StepwellError(
            "invalid_event_type",
            f"{shown(given)} is not an event; use up to {MAX_EVENT_LENGTH} {IN_WORDS[EVENT_KEY]}",
        )
    return given


def subscriptions(given: object, declared: DeclaredEvents) -> list[str] | None:
    if given is None:
        return None
    if not (
        isinstance(given, list | tuple | set | frozenset) and 0 < len(given) <= MAX_SUBSCRIPTIONS
    ):
        message = f"events must be a list of 1 to {MAX_SUBSCRIPTIONS} events, or None for all"
        raise StepwellError("invalid_argument", message)
    events = sorted(set(map(event_key, given)))
    for event in events:
        if not declared.allow(event):
            message = f"the application sends no {event}{did_you_mean(event, declared.names)}"
            raise StepwellError("invalid_event_type", message)
    return events


def disabled_reason(enabled: object) -> str | None:
    if not isinstance(enabled, bool):
        message = f"enabled must be True or False, not {shown(enabled)}"
        raise StepwellError("invalid_argument", message)
    return None if enabled else "manual"
