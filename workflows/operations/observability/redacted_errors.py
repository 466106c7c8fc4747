"""Copies of exceptions that may go to an error tracker, a tracer or a log's handlers.

These read more than the message: causes, notes, the members of a group and, in Sentry's case,
every frame's local variables. The exception itself is left alone, as its frames may be running.
"""

import linecache
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from traceback import walk_tb
from types import FrameType, FunctionType, TracebackType
from typing import Any

from ...language.redaction import LONGEST, scrub, scrub_briefly, scrub_data, scrub_traceback

_DEEPEST = 50  # causes and groups within one another
_WIDEST = 100  # members of a group


class Redacted(Exception):
    """Under the name of a class whose exceptions cannot be copied without their secret."""

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return _named, (kind.__module__, kind.__qualname__, str(self)), vars(self)


def without_secrets(error: BaseException, secrets: Collection[str]) -> BaseException:
    """`error` itself if it is short and shows none, and its frames have no `secrets` to hold."""
    if not secrets and not scrub_traceback(error, secrets)[1]:
        return error
    copies: dict[int, BaseException] = {}

    def copy(error: BaseException, room: int) -> BaseException:
        if id(error) in copies:
            return copies[id(error)]
        if isinstance(error, BaseExceptionGroup) and room:
            members = [copy(each, room - 1) for each in error.exceptions[:_WIDEST]]
            made: BaseException = BaseExceptionGroup(scrub_briefly(error.message, secrets), members)
        else:
            made = _alike(error, secrets)
        copies[id(error)] = made
        if notes := getattr(error, "__notes__", None):
            made.__notes__ = [scrub_briefly("\n".join(map(str, notes)), secrets)]
        if room and error.__cause__:
            made.__cause__ = copy(error.__cause__, room - 1)
        elif room and error.__context__ and not error.__suppress_context__:
            made.__context__ = copy(error.__context__, room - 1)
        return made.with_traceback(_without_locals(error.__traceback__, secrets))

    return copy(error, _DEEPEST)


def _alike(error: BaseException, secrets: Collection[str]) -> BaseException:
    """Of the same class, unless its text then comes out wrong. Its `__init__` is not called."""
    kind, text = type(error), ""
    with suppress(Exception):
        text = scrub_briefly(whole := str(error), secrets)
        if len(whole) > LONGEST:  # well below that, or the log would cut it again
            text = f"{text[: LONGEST // 2]}… [the rest of {len(whole):,} characters is left out]"
            return _named(kind.__module__, kind.__qualname__, text)
        arguments = scrub_data(error.args, secrets)
        made = kind.__new__(kind, *arguments)
        made.args = arguments
        vars(made).update(scrub_data(vars(error), secrets))
        if str(made) == text and scrub(repr(made), secrets) == repr(made):
            return made
    return _named(kind.__module__, kind.__qualname__, text)


def _named(module: str, name: str, text: str) -> Redacted:
    return _class_named(module, name)(text)


@cache
def _class_named(module: str, name: str) -> type[Redacted]:
    return type(name.rpartition(".")[2], (Redacted,), {"__module__": module, "__qualname__": name})


def _without_locals(first: TracebackType | None, secrets: Collection[str]) -> TracebackType | None:
    made = None
    for frame, line in reversed(list(walk_tb(first))):
        made = TracebackType(made, _empty_frame(frame, line, secrets), -1, line)
    return made


def _empty_frame(frame: FrameType, line: int, secrets: Collection[str]) -> FrameType:
    """That of a generator that never starts, with the file and the names of `frame`."""
    code, file = frame.f_code, frame.f_code.co_filename
    source = linecache.getline(file, line)
    if scrub(source, secrets, is_code=True) != source:
        file = f"<{file}>"  # for which no source is shown
    named = _never_run.__code__.replace(
        co_filename=file, co_name=code.co_name, co_qualname=code.co_qualname, co_firstlineno=line
    )
    module = {name: frame.f_globals.get(name) for name in ("__name__", "__file__")}
    empty: FrameType = FunctionType(named, module)().gi_frame
    return empty


def _never_run() -> Iterator[None]:
    yield
