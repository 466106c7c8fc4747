"""Starts, events and signals."""

from typing import Annotated

from fastapi import Response
from pydantic import Field

from stepwell.workflows.engine.start.emits import Emitted
from stepwell.workflows.engine.start.starts import Started
from stepwell.workflows.language.errors import StepwellError

from ..callers import Author
from .bodies import KEY_HEADER, Body, EngineKey, Id, Object, Subject
from .routing import api_router
from .shapes import shape

router = api_router("starts")
MAX_STARTS = 1000


class Keyed(Body):
    key: Id | None = None

    def keywords(self, header: str | None) -> Object:
        if None not in (header, self.key) and header != str(self.key):
            raise StepwellError("invalid_argument", f"key differs from the {KEY_HEADER} header")
        return dict(self) | {"key": self.key if header is None else header}


class StartRequest(Keyed):
    definition: str
    subject: Subject | None = None
    input: Object | None = None
    owner: Id | None = None


class StartBatch(Body):
    starts: Annotated[list[StartRequest], Field(max_length=MAX_STARTS)]


class SignalRequest(Keyed):
    event: str
    payload: Object | None = None


class EmitRequest(SignalRequest):
    subject: Subject | None = None
    owner: Id | None = None


@router.post("/instances", status_code=201, responses={200: {"model": shape(Started)}})
def start(caller: Author, body: StartRequest, response: Response, key: EngineKey = None) -> Started:
    """Answers 200 if nothing was created: the key was known, or the start was skipped."""
    caller.require_subject(body.subject)
    started = caller.wf.start(user=caller.user, **body.keywords(key))
    response.status_code = 201 if started.created else 200
    return started


@router.post("/bulk/start")
def start_many(caller: Author, body: StartBatch) -> list[Started]:
    """They commit together, or none does."""
    for each in body.starts:
        caller.require_subject(each.subject)
    return caller.wf.start_many(dict(each, user=caller.user) for each in body.starts)


@router.post("/events")
def emit(caller: Author, body: EmitRequest, key: EngineKey = None) -> Emitted:
    caller.require_subject(body.subject)
    return caller.wf.emit(user=caller.user, **body.keywords(key))


@router.post("/instances/{id}/signals")
def signal(caller: Author, id: str, body: SignalRequest, key: EngineKey = None) -> Emitted:
    return caller.wf.signal(id, **body.keywords(key))
