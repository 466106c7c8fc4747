"""A fake for testing code that only calls stepwell."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Self
from unittest.mock import patch

from stepwell.api.tenancy import Scoped
from stepwell.api.workflows import Workflows
from stepwell.workflows.engine.start import calls
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import clone
from stepwell.workflows.language.names import check_definition_key, check_event_key

from . import writes
from .counting import miscount

__tracebackhide__ = True


@dataclass
class Call:
    """`arguments` has every parameter by name, with ids as text and a subject as `(type, id)`."""

    operation: str
    arguments: dict[str, Any]
    result: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        return _spelled(self.operation, given)


Where = Callable[[Call], object] | None


class Recorder:
    """A context manager in which `wf`'s writes are recorded and, unless `passthrough`, not run.

    It changes `wf` in place, so it sees every reference to it, and `for_owner` and `aio` too.
    An assertion takes the call's own keywords, `times`, and `where`, a function of the `Call`.
    """

    def __init__(self, wf: Workflows, *, passthrough: bool = False) -> None:
        self.wf, self.passthrough = wf, passthrough
        self.calls: list[Call] = []
        self._writes: dict[str, writes.Write] = {}
        self._answers: dict[str, object] = {}
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._writes = {write.name: write for write in writes.writes_of(self.wf)}
        for name, write in self._writes.items():
            method = name.rpartition(".")[2]
            self._undo.enter_context(patch.object(write.holder, method, self._stand_in(write)))
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def answer(self, operation: str, result: object) -> None:
        """Have an operation give `result`, or raise it if it is an exception or its class."""
        self._answers[self._write(operation).name] = result

    def assert_called(
        self, operation: str, /, *, times: int | None = None, where: Where = None, **arguments: Any
    ) -> list[Call]:
        """For any write, by its name on `wf`, such as "subjects.put". Gives the matching calls."""
        wanted = self._wanted(operation, arguments)
        matching = [
            call
            for call in self.calls
            if call.operation == operation
            and all(call.arguments.get(name) == value for name, value in wanted.items())
            and (where is None or where(call))
        ]
        if fault := miscount(len(matching), times):
            raise AssertionError(f"{_spelled(operation, wanted)}: {fault}\n\n{self._listing()}")
        return matching

    def assert_not_called(self, operation: str, /, **expected: Any) -> None:
        self.assert_called(operation, times=0, **expected)

    def assert_nothing_recorded(self) -> None:
        self._check_entered()
        if self.calls:
            raise AssertionError(f"expected no calls\n\n{self._listing()}")

    def assert_started(self, definition: str | None = None, **expected: Any) -> list[Call]:
        """Each item of a `start_many` counts as a start."""
        return self._assert("start", expected, definition=definition)

    def assert_not_started(self, definition: str | None = None, **expected: Any) -> None:
        self.assert_started(definition, times=0, **expected)

    def assert_emitted(self, event: str | None = None, **expected: Any) -> list[Call]:
        return self._assert("emit", expected, event=event)

    def assert_not_emitted(self, event: str | None = None, **expected: Any) -> None:
        self.assert_emitted(event, times=0, **expected)

    def assert_signalled(
        self, instance_id: str | None = None, event: str | None = None, **expected: Any
    ) -> list[Call]:
        return self._assert("signal", expected, instance_id=instance_id, event=event)

    def assert_not_signalled(
        self, instance_id: str | None = None, event: str | None = None, **expected: Any
    ) -> None:
        self.assert_signalled(instance_id, event, times=0, **expected)

    def assert_touched(self, subject: object = None, **expected: Any) -> list[Call]:
        return self._assert("touch", expected, subject=subject)

    def assert_not_touched(self, subject: object = None, **expected: Any) -> None:
        self.assert_touched(subject, times=0, **expected)

    def assert_cancelled(self, instance_id: str | None = None, **expected: Any) -> list[Call]:
        return self._assert("instances.cancel", expected, instance_id=instance_id)

    def assert_not_cancelled(self, instance_id: str | None = None, **expected: Any) -> None:
        self.assert_cancelled(instance_id, times=0, **expected)

    def assert_retried(self, instance_id: str | None = None, **expected: Any) -> list[Call]:
        return self._assert("instances.retry", expected, instance_id=instance_id)

    def assert_not_retried(self, instance_id: str | None = None, **expected: Any) -> None:
        self.assert_retried(instance_id, times=0, **expected)

    def assert_decided(self, approval_id: str | None = None, **expected: Any) -> list[Call]:
        return self._assert("approvals.decide", expected, approval_id=approval_id)

    def assert_not_decided(self, approval_id: str | None = None, **expected: Any) -> None:
        self.assert_decided(approval_id, times=0, **expected)

    def _assert(self, operation: str, expected: dict[str, Any], **leading: Any) -> list[Call]:
        given = {name: value for name, value in leading.items() if value is not None}
        return self.assert_called(operation, **given, **expected)

    def _check_entered(self) -> None:
        if not self._writes:
            message = "use it as `with Recorder(wf) as recorder:`"
            raise StepwellError("recorder_not_entered", message)

    def _write(self, operation: str) -> writes.Write:
        self._check_entered()
        if operation not in self._writes:
            hint = did_you_mean(operation, self._writes)
            raise StepwellError("invalid_argument", f'"{operation}" is no call that writes{hint}')
        return self._writes[operation]

    def _wanted(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A keyword or a key that no call can have is refused, or a negative would always pass."""
        _, *parameters = inspect.signature(self._write(operation).function).parameters.values()
        known = {"owner", *(each.name for each in parameters)}
        if not any(each.kind == each.VAR_KEYWORD for each in parameters):
            for name in arguments.keys() - known:
                message = f'{operation} takes no "{name}"{did_you_mean(name, known)}'
                raise StepwellError("invalid_argument", message)
        for name, check in (("event", check_event_key), ("definition", check_definition_key)):
            if isinstance(arguments.get(name), str):
                check(arguments[name])
        return self._comparable(arguments)

    def _comparable(self, arguments: dict[str, Any]) -> dict[str, Any]:
        kept: dict[str, Any] = clone(arguments)
        for name in kept.keys() & writes.IDENTIFIERS:
            kept[name] = None if kept[name] is None else str(kept[name])
        if kept.get("subject") is not None:
            kept["subject"] = writes.subject_name(self.wf.runtime, kept["subject"])
        return kept

    def _listing(self) -> str:
        lines = [f"  {number}. {call}" for number, call in enumerate(self.calls, 1)]
        return "\n".join(["Recorded:", *lines]) if lines else "Nothing was recorded."

    def _stand_in(self, write: writes.Write) -> Callable[..., Any]:
        """It goes on the class, since `for_owner` makes its objects anew."""

        @wraps(write.function)
        def method(part: Scoped, /, *args: Any, **kwargs: Any) -> Any:
            if part.runtime is not self.wf.runtime or kwargs.get("dry"):
                return write.function(part, *args, **kwargs)
            bound = _bind(write, part, args, kwargs)
            call, starts = self._describe(write.name, part, bound), []
            if write.name == "start_many":
                bound.arguments["starts"] = batch = list(bound.arguments["starts"])
                call.arguments["starts"] = clone(batch)
                starts = [self._start_of(part, item, call.arguments["session"]) for item in batch]
            self.calls += [call, *starts]
            if write.name in self._answers:
                call.result = self._answer(write.name)
            elif self.passthrough:
                call.result = write.function(*bound.args, **bound.kwargs)
            elif write.name == "start_many":
                call.result = [self._answer("start") for _ in starts]
            else:
                call.result = self._answer(write.name)
            for start, result in zip(starts, call.result if starts else (), strict=False):
                start.result = result
            return call.result

        return method

    def _answer(self, operation: str) -> Any:
        answer: Any = self._answers.get(operation, writes.made_up_result(operation))
        if issubclass(answer if isinstance(answer, type) else type(answer), BaseException):
            raise answer
        return answer

    def _start_of(self, part: Scoped, item: object, session: object) -> Call:
        keywords = calls.bind(calls.start, [], item) | {"session": session}
        return self._describe("start", part, _bind(self._writes["start"], part, (), keywords))

    def _describe(self, operation: str, part: Scoped, bound: inspect.BoundArguments) -> Call:
        arguments: dict[str, Any] = {}
        for name, parameter in list(bound.signature.parameters.items())[1:]:
            value = bound.arguments[name]
            arguments |= value if parameter.kind == parameter.VAR_KEYWORD else {name: value}
        writes.check(part.runtime, operation, arguments)
        arguments["owner"] = part._owner(arguments.get("owner")) or None
        return Call(operation, self._comparable(arguments))


def _bind(
    write: writes.Write, part: Scoped, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    signature = inspect.signature(write.function)
    try:
        bound = signature.bind(part, *args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{write.name}(): {error}") from None
    bound.apply_defaults()
    return bound


def _spelled(operation: str, arguments: dict[str, Any]) -> str:
    listed = (f"{name}={value!r}" for name, value in arguments.items() if name != "session")
    return f"{operation}({', '.join(listed)})"
