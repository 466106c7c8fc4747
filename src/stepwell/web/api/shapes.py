"""Response models, derived from the dataclasses and structs that the interface gives."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, ForwardRef, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
from pydantic import BaseModel, ConfigDict, Field, create_model

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.validation import Report

T = TypeVar("T")


@dataclass
class Fault:
    """A refusal that is one part of an answer."""

    code: str
    message: str
    details: dict[str, Any]


_PROPERTIES: dict[type, tuple[str, ...]] = {Report: ("valid", "errors", "warnings")}
_models: dict[Any, Any] = {}


def showing(*properties: str) -> Callable[[type[T]], type[T]]:
    """Have an answer hold these properties of a dataclass beside its fields."""

    def note(kind: type[T]) -> type[T]:
        _PROPERTIES[kind] = properties
        return kind

    return note


def shape(annotation: Any) -> Any:
    """The type with a model, which reads attributes, in place of each dataclass and struct."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    kind = origin or annotation
    if kind is StepwellError:
        return shape(Fault)
    if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, msgspec.Struct)):
        return _models.get(annotation) or _model(annotation, kind, arguments)
    if origin in (Union, UnionType):
        return Union[tuple(map(shape, arguments))]  # noqa: UP007 - built from a tuple
    if origin in (list, dict, tuple):
        return origin[tuple(map(shape, arguments))]
    return annotation


def _model(annotation: Any, kind: Any, arguments: tuple[Any, ...]) -> Any:
    name = "".join(each.__name__ for each in (*arguments, kind))
    _models[annotation] = ForwardRef(name)  # for a type that holds itself
    hints, members = get_type_hints(kind), dict[str, Any]()
    for attribute, written in _names(kind).items():
        hint = hints.get(attribute) or _returned(getattr(kind, attribute))
        if arguments and getattr(hint, "__parameters__", ()):
            hint = hint[arguments]
        if not attribute.startswith("_") and Path not in get_args(hint):  # no file is served
            member = f"{attribute}_" if hasattr(BaseModel, attribute) else attribute  # as `schema`
            aliased = Field(validation_alias=attribute, serialization_alias=written)
            members[member] = (shape(hint), aliased)
    described = kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}(")
    model = _models[annotation] = create_model(
        name,
        __config__=ConfigDict(from_attributes=True),
        __doc__=kind.__doc__ if described else None,
        __module__=kind.__module__,
        **members,
    )
    return model


def _names(kind: Any) -> dict[str, str]:
    """Each attribute, with its name in JSON."""
    if issubclass(kind, msgspec.Struct):
        return {each.name: each.encode_name for each in msgspec.structs.fields(kind)}
    names = [each.name for each in fields(kind)]
    return {name: name for name in (*names, *_PROPERTIES.get(kind, ()))}


def _returned(member: Any) -> Any:
    return get_type_hints(member.fget if isinstance(member, property) else member.func)["return"]
