"""The arguments of `@wf.step`, checked as the application is imported."""

import inspect
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import isodate
from pydantic import BaseModel

from ..language.errors import StepwellError
from ..language.jsondata import dotted, plain, shown
from ..language.limits import Limits
from ..language.names import HOST_TYPE, IN_WORDS, OUTCOME, OWN_PREFIX, spelled
from ..language.validation.controls import step_problems
from ..language.validation.policies import retry_faults
from .config_model import model_schema

CODE = "invalid_step_type"
Config = Mapping[str, Any] | type[BaseModel]
Limited = int | Mapping[str, Any]
MAX_KEY = 64
MAX_TIMEOUT = 366 * 86_400

# The application's own cap on attempts is applied when a step runs.
_UNCAPPED = Limits(max_attempts_cap=1_000_000)


def check_key(key: object) -> None:
    if not (spelled(key, HOST_TYPE) and len(key) <= MAX_KEY):
        raise StepwellError(
            CODE,
            f"{shown(key)} is not a step type's key; use up to {MAX_KEY} characters of lowercase "
            'words joined by dots, as in @wf.step("shop.charge")',
        )
    if key.startswith(OWN_PREFIX):
        raise StepwellError(CODE, f'{key} begins with "{OWN_PREFIX}", which built-in types use')


def check_callable(target: Any, name: str, *arguments: str) -> None:
    if not callable(target):
        raise StepwellError(CODE, f"{name} must be a function or a class, not {shown(target)}")
    try:
        # A decorator may supply arguments of the function that it wraps.
        inspect.signature(target, follow_wrapped=False).bind(*arguments)
    except TypeError:
        wanted = f"({', '.join(arguments)})" if arguments else "no arguments"
        raise StepwellError(CODE, f"{name} must be callable with {wanted}") from None


def config_model(given: object) -> type[BaseModel] | None:
    return given if isinstance(given, type) and issubclass(given, BaseModel) else None


def config_schema(given: object) -> dict[str, Any]:
    if given is None:
        return {"type": "object"}
    if model := config_model(given):
        given = model_schema(model)
    if not isinstance(given, Mapping):
        wanted = "a JSON Schema as a dict, or a pydantic model's class"
        raise StepwellError(CODE, f"config must be {wanted}, not {shown(given)}")
    from ..language.dialect import schema_fault

    schema: dict[str, Any] = plain(given, "config", CODE)
    if fault := schema_fault(schema):
        raise StepwellError(CODE, fault)
    return schema


def outcomes(given: object) -> tuple[str, ...]:
    if given is None:
        return ("next",)
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise StepwellError(CODE, f"outcomes must be a list of names, not {shown(given)}")
    names = tuple(plain(list(given), "outcomes", CODE))
    for name in names:
        if not spelled(name, OUTCOME):
            raise StepwellError(CODE, f"{shown(name)} is not an outcome; use {IN_WORDS[OUTCOME]}")
    if not names or len(set(names)) < len(names):
        raise StepwellError(
            CODE, f"outcomes must be one or more distinct names, not {shown(names)}"
        )
    return names


def queue(given: object) -> str | None:
    if given is None:
        return None
    if spelled(given, r"[^\s,/\\\x00]{1,200}"):
        return given
    message = f"queue must be a name without spaces, commas or slashes, not {shown(given)}"
    raise StepwellError(CODE, message)


def timeout(given: object) -> float | None:
    if given is None:
        return None
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if isinstance(seconds, int | float) and seconds is not True and 0 < seconds <= MAX_TIMEOUT:
        return float(seconds)
    message = f"timeout must be seconds or a timedelta, above zero and up to a year, not {given!r}"
    raise StepwellError(CODE, message)


def exclusive(given: object) -> bool:
    if isinstance(given, bool):
        return given
    raise StepwellError(CODE, f"exclusive must be True or False, not {shown(given)}")


def retry(given: object) -> dict[str, Any]:
    if given is None:
        return {}
    policy = plain(given, "retry", CODE)
    if faults := retry_faults(policy, _UNCAPPED):
        messages = (f"{dotted(fault.place, 'retry')}: {fault.message}" for fault in faults)
        raise StepwellError(CODE, "; ".join(messages))
    return policy or {}


def controls(**given: object) -> dict[str, Any]:
    rate = given.get("rate")
    if isinstance(rate, Mapping) and isinstance(rate.get("per"), timedelta):
        given["rate"] = {**rate, "per": isodate.duration_isoformat(rate["per"])}
    options = {name: plain(each, name, CODE) for name, each in given.items() if each is not None}
    if options and (problems := step_problems(options)):
        messages = (f"{dotted(place[1:], str(place[0]))}: {text}" for place, text in problems)
        raise StepwellError(CODE, "; ".join(messages))
    return options
