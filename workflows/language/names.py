"""The spelling of names and keys. The patterns are JSON Schema's; match them with `spelled`."""

import re
from typing import TypeGuard

from .errors import StepwellError
from .jsondata import shown

NAME = r"^[a-z][a-z0-9_]{0,63}$"
OWN_PREFIX = "stepwell."  # of the built-in step types that v1 lacks
ERROR = "error"  # the outcome of a step that has failed for good
OUTCOME = r"^[a-z][a-z0-9_]{0,31}$"
HOST_TYPE = r"^[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+$"
EVENT_KEY = r"^[a-z0-9_]+(\.[a-z0-9_]+)*$"
DEFINITION_KEY = r"^[a-z0-9][a-z0-9._-]{0,99}$"
FIELD_PATH = (
    r"^(now|(subject|owner|input|trigger)\.[a-z0-9_.]+"
    r"|steps\.[a-z][a-z0-9_]*\.output(\.[A-Za-z0-9_.]+)?)$"
)
MAX_EVENT_KEY = 191

IN_WORDS = {
    NAME: "a lowercase letter, then up to 63 lowercase letters, digits or underscores",
    OUTCOME: "a lowercase letter, then up to 31 lowercase letters, digits or underscores",
    EVENT_KEY: 'lowercase letters, digits and underscores, joined by dots, as in "order.paid"',
    DEFINITION_KEY: 'up to 100 of a-z, 0-9, ".", "_" and "-", starting with a letter or digit',
}


def spelled(name: object, pattern: str) -> TypeGuard[str]:
    # With `match` or `search`, Python's `$` would let a trailing newline through.
    return isinstance(name, str) and re.fullmatch(pattern, name) is not None


def check_event_key(name: object) -> None:
    if not (isinstance(name, str) and len(name) <= MAX_EVENT_KEY and spelled(name, EVENT_KEY)):
        raise StepwellError(
            "invalid_event_key",
            f"{shown(name)} is not an event key; use up to {MAX_EVENT_KEY} {IN_WORDS[EVENT_KEY]}",
        )


def check_definition_key(key: object) -> None:
    if not spelled(key, DEFINITION_KEY):
        raise StepwellError(
            "invalid_definition_key",
            f"{shown(key)} is not a definition key; use {IN_WORDS[DEFINITION_KEY]}",
        )
