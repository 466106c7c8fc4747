"""A call's arguments, which must reach its task as the data that they are."""

from typing import Any

from ...language.errors import StepwellError
from ...language.jsondata import Place, dotted, plain_object, shown

_CODE = "invalid_task_arguments"


def read_arguments(config: dict[str, Any], max_bytes: int) -> dict[str, Any]:
    given = {"args": config.get("args", []), "kwargs": config.get("kwargs", {})}
    arguments = plain_object(given, "config", _CODE, max_bytes)
    if arguments["kwargs"] == []:
        arguments["kwargs"] = {}
    for key, kind, words in (("args", list, "a list"), ("kwargs", dict, "an object")):
        if not isinstance(arguments[key], kind):
            raise StepwellError(_CODE, f"{key} must be {words}, not {shown(arguments[key])}")
    _refuse_tags(arguments, ())
    return arguments


def _refuse_tags(value: object, place: Place) -> None:
    """kombu has no escape for these: a worker would build an object, or drop the message."""
    if isinstance(value, dict) and value.keys() == {"__type__", "__value__"}:
        message = "has just the keys __type__ and __value__, so Celery would not pass it as data"
        raise StepwellError(_CODE, f"{dotted(place)} {message}")
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_tags(item, (*place, key))
