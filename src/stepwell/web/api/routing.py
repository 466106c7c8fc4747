"""What every route of the API does around its own work."""

import re
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import DefaultPlaceholder
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from stepwell.workflows.language import jsontext
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import plain, shown

from ..bodies import media_type
from ..callers import Caller
from . import repeats
from .bodies import KEY_HEADER
from .shapes import shape

_SMALL = 16 * 1024  # a body that is parsed without leaving the event loop
# The members whose values have declared types, and so may be decimals that keep their scale.
_TYPED = ("input", "starts", "fields", "data")
READS = {"x-changes-nothing": True}
"""As `openapi_extra`, for a POST that is one only because it needs a body."""

_request: ContextVar["_Request"] = ContextVar("request")


class _Request(Request):
    """FastAPI parses a body before it checks the role, so a fault in it waits until then."""

    fault: StepwellError | None = None
    claim: repeats.Claim | None = None
    content = b""

    async def body(self) -> bytes:
        """The guard has limited its size."""
        self.content = await super().body()
        return self.content

    async def json(self) -> Any:
        try:
            content = await self.body()
            if len(content) > _SMALL:
                return await run_in_threadpool(_parsed, content)
            return _parsed(content)
        except StepwellError as error:
            self.fault = error
            return None

    def wrong_type(self) -> StepwellError | None:
        if not self.content or re.fullmatch(r"application/(.*\+)?json", media_type(self)):
            return None
        return StepwellError("unsupported_media_type", "send Content-Type: application/json")


def _parsed(content: bytes) -> Any:
    body = jsontext.parse(content, "the body", numerals=True)
    if not isinstance(body, dict):
        return plain(body, "the body", "invalid_argument")
    return _plain_members(body) | {name: body[name] for name in _TYPED if name in body}


def _plain_members(body: dict[str, Any]) -> dict[str, Any]:
    """Member by member, so that each may be nested as deep as the interface allows."""
    return {
        name: plain(
            value, plain(name, "a name in the body", "invalid_argument"), "invalid_argument"
        )
        for name, value in body.items()
    }


class Route(APIRoute):
    """Its response model is derived from the return annotation, and its id is its name."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        returns = get_type_hints(endpoint)["return"]
        if returns is type(None):
            options |= {"status_code": 204, "response_model": None}
        elif isinstance(returns, type) and issubclass(returns, Response):
            options["response_model"] = None
        elif isinstance(options["response_model"], DefaultPlaceholder):
            options["response_model"] = shape(returns)
        options["operation_id"] = options.get("operation_id") or endpoint.__name__
        super().__init__(path, self._around(endpoint), **options)
        self._parameters = set(_query_names(self.dependant))
        extra = self.openapi_extra or {}
        keyed = any(each.alias == KEY_HEADER for each in self.dependant.header_params)
        self._keeps_answers = self.methods == {"POST"} and not (keyed or READS.keys() & extra)
        if self._keeps_answers:
            self.openapi_extra = extra | {"parameters": [repeats.PARAMETER]}

    def _around(self, endpoint: Callable[..., Any]) -> Callable[..., Any]:
        """What is done here follows the checks of the caller and of the arguments' types."""

        @wraps(endpoint)
        async def awaited(**arguments: Any) -> Any:
            self._check(_request.get())
            return await endpoint(**arguments)

        @wraps(endpoint)
        def threaded(**arguments: Any) -> Any:
            self._check(request := _request.get())
            caller = next(each for each in arguments.values() if isinstance(each, Caller))
            call = partial(caller.wf.runtime.database.in_thread, endpoint, **arguments)
            keyed = self._keeps_answers and KEY_HEADER in request.headers
            return _once(caller, request, call) if keyed else call()

        return awaited if iscoroutinefunction(endpoint) else threaded

    def _check(self, request: _Request) -> None:
        if request.fault:
            raise request.fault
        for name in request.query_params.keys() - self._parameters:
            message = f"there is no parameter {shown(name)}{did_you_mean(name, self._parameters)}"
            raise StepwellError("invalid_argument", message)
        _plain_members({**request.query_params, **request.path_params})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(given: Request) -> Response:
            request = _Request(given.scope, given.receive)
            token = _request.set(request)
            try:
                response = await handle(request)
            except RequestValidationError as error:
                raise request.fault or request.wrong_type() or error from None
            finally:
                _request.reset(token)
            if request.claim:
                await run_in_threadpool(request.claim.keep, response)
            return response

        return handler


def _once(caller: Caller, request: _Request, call: Callable[[], Any]) -> Any:
    claim = repeats.claim(caller, request, request.content)
    if isinstance(claim, Response):
        return claim
    request.claim = claim
    try:
        return call()
    except StepwellError as error:
        claim.refused(error)
        raise


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (each.alias for each in dependant.query_params)
    for each in dependant.dependencies:
        yield from _query_names(each)


def api_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route)
