"""Liquid with limits, and with no way to a file."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from liquid import Environment
from liquid.exceptions import LiquidError

from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import plain, printable, shown
from .arithmetic import FILTERS

MAX_SOURCE = 20_000  # characters
MAX_OUTPUT = 32_768  # bytes
MAX_ITERATIONS = 10_000
MAX_VALUE = 1_048_576  # what a template may hold in its variables, or a filter make


class _Sandbox(Environment):
    loop_iteration_limit = MAX_ITERATIONS
    output_stream_limit = MAX_OUTPUT
    local_namespace_limit = MAX_VALUE

    def setup_tags_and_filters(self, *, extra: bool = False) -> None:
        super().setup_tags_and_filters(extra=extra)
        del self.tags["include"], self.tags["render"]
        self.filters |= FILTERS
        self.filters = {name: _bounded(name, each) for name, each in self.filters.items()}


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Liquid's own limits do not see inside a chain of filters."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if _size(name, arguments) > MAX_VALUE:
            raise ValueError(f"the filter {name} would handle more than {MAX_VALUE} characters")
        result = function(*arguments, **keywords)
        if isinstance(result, int):  # else a loop could square it again and again
            plain(result, f"the result of {name}", "invalid_notification")
        return result

    return call


def _size(name: str, arguments: tuple[Any, ...]) -> int:
    size = sum(len(each) for each in arguments if isinstance(each, str | list | range))
    match name, arguments:
        case "replace", (text, old, new):
            return size + str(text).count(str(old)) * len(str(new))
        case "join", (list() | range() as items, separator):
            return size + len(items) * len(str(separator))
    return size


_SANDBOX = _Sandbox()


class Compiled:
    def __init__(self, source: str, where: str) -> None:
        self._where = where
        if len(source) > MAX_SOURCE:
            raise self._fault(f"it has {len(source)} characters; the limit is {MAX_SOURCE}")
        try:
            self._template = _SANDBOX.from_string(source)
            analysis = self._template.analyze(include_partials=False)
        except LiquidError as error:
            raise self._fault(_reason(error)) from None
        for name in analysis.filters.keys() - _SANDBOX.filters.keys():
            hint = did_you_mean(name, _SANDBOX.filters)
            raise self._fault(f"there is no filter {shown(name)}{hint}")
        self.variables = frozenset(analysis.variables)

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._template.render(variables)
        except Exception as error:  # filters let Python's own errors through
            raise self._fault(_reason(error)) from None

    def _fault(self, reason: str) -> StepwellError:
        return StepwellError("invalid_notification", f"{self._where}: {reason}")


def _reason(error: Exception) -> str:
    if not isinstance(error, LiquidError):
        return printable(str(error), 200)
    token = error.token
    placed = token is not None and token.start_index >= 0
    line = token.source.count("\n", 0, token.start_index) + 1 if token and placed else None
    return printable(str(error.message), 200) + (f" (line {line})" if line else "")
