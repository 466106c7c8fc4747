"""What a person needs beside an approval or a form in order to answer it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from stepwell.workflows.approvals.views import Asked
from stepwell.workflows.language.errors import StepwellError

from ...callers import Caller, Role
from ...problems import STATUS
from ...words import Fact, Words

MAX_NAMES = 200  # each is a call to the application's directory


@dataclass(frozen=True, slots=True)
class RequestContext:
    """Plain text, in the graph's time zone. Values under secret-looking keys are hidden."""

    subject: str | None
    fields: list[Fact] | None  # None too once the subject is gone
    input: list[Fact]
    started_by: str | None
    names: dict[str, str]  # by user id


@dataclass(frozen=True, slots=True)
class AnswerRefusal:
    """Why the caller cannot answer now."""

    code: str
    detail: str


def context(caller: Caller, asked: Asked, users: Iterable[str | None]) -> RequestContext:
    runtime = caller.wf.runtime
    with runtime.acting_for(asked.owner or ""):
        words = Words(runtime, asked)
        named = [user for user in dict.fromkeys([words.starter, *users]) if user]
        names = {user: words.name(user) for user in named[:MAX_NAMES]}
        return RequestContext(words.subject(), words.fields(), words.input(), words.starter, names)


def refusal(caller: Caller, check: Callable[[], object]) -> AnswerRefusal | None:
    try:
        caller.require(Role.approver)
        check()
    except StepwellError as error:
        if STATUS.get(error.code, 422) >= 500:
            raise
        return AnswerRefusal(error.code, error.message)
    return None
