"""What a person needs beside an approval or a form in order to answer it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from stepwell.workflows.features.approvals.views import Asked
from stepwell.workflows.language.errors import StepwellError

from ...callers import Caller, Role
from ...problems import STATUS
from ...words import Fact, Shown, Words

MAX_NAMES = 200  # each is a call to the application's directory

Digest = Annotated[
    str | None,
    Field(description="That of the `context` which the user saw. A stale one is refused with 409."),
]


@dataclass(frozen=True, slots=True)
class RequestContext:
    """Plain text, in the graph's time zone. Values under secret-looking keys are hidden."""

    subject: str | None
    fields: list[Fact] | None  # None too once the subject is gone
    digest: str  # of `fields`, to send with the answer
    input: list[Fact]
    started_by: str | None
    names: dict[str, str]  # by user id


@dataclass(frozen=True, slots=True)
class AnswerRefusal:
    """Why the caller cannot answer now."""

    code: str
    detail: str


def context(
    caller: Caller, asked: Asked, shown: Shown, users: Iterable[str | None]
) -> RequestContext:
    runtime = caller.wf.runtime
    with runtime.transaction() as tx:
        words = Words(runtime, tx, asked.instance_id)
    with runtime.acting_for(asked.owner or ""):
        named = [user for user in dict.fromkeys([words.starter, *users]) if user]
        names = {user: words.name(user) for user in named[:MAX_NAMES]}
        return RequestContext(
            shown.subject, shown.fields, shown.digest, words.input(), words.starter, names
        )


def refusal(caller: Caller, check: Callable[[], object]) -> AnswerRefusal | None:
    try:
        caller.require(Role.approver)
        check()
    except StepwellError as error:
        if STATUS.get(error.code, 422) >= 500:
            raise
        return AnswerRefusal(error.code, error.message)
    return None
