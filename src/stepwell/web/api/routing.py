"""What every route of the API does around its own work."""

from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.datastructures import DefaultPlaceholder
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from stepwell.workflows.language import jsontext
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import plain, shown

from ..bodies import read_body
from ..callers import Caller
from .shapes import shape

MAX_BODY_BYTES = 8 * 1024 * 1024
READS = {"x-changes-nothing": True}
"""As `openapi_extra`, for a POST that is one only because it needs a body."""

_request: ContextVar["_Request"] = ContextVar("request")


class _Request(Request):
    """FastAPI reads a body before it asks who calls, so a fault in it waits until then."""

    fault: StepwellError | None = None
    _read: bytes | None = None

    async def body(self) -> bytes:
        if self._read is None:
            try:
                self._read = await read_body(self, MAX_BODY_BYTES)
            except StepwellError as error:
                self.fault, self._read = error, b""
        return self._read

    async def json(self) -> Any:
        try:
            value = jsontext.parse(await self.body(), "the body")
            _check_text(value)
        except StepwellError as error:
            self.fault, value = error, None
        return value


def _check_text(body: Any) -> None:
    """Member by member, so that each may be nested as deep as the interface allows."""
    for name, value in body.items() if isinstance(body, dict) else [("the body", body)]:
        plain(value, plain(name, "a name in the body", "invalid_argument"), "invalid_argument")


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

    def _around(self, endpoint: Callable[..., Any]) -> Callable[..., Any]:
        """What is done here follows the checks of the caller and of the arguments' types."""

        @wraps(endpoint)
        async def awaited(**arguments: Any) -> Any:
            self._check(_request.get())
            return await endpoint(**arguments)

        @wraps(endpoint)
        def threaded(**arguments: Any) -> Any:
            self._check(_request.get())
            caller = next(each for each in arguments.values() if isinstance(each, Caller))
            return caller.wf.runtime.database.in_thread(endpoint, **arguments)

        return awaited if iscoroutinefunction(endpoint) else threaded

    def _check(self, request: _Request) -> None:
        if request.fault:
            raise request.fault
        for name in request.query_params.keys() - self._parameters:
            message = f"there is no parameter {shown(name)}{did_you_mean(name, self._parameters)}"
            raise StepwellError("invalid_argument", message)
        _check_text({**request.query_params, **request.path_params})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(given: Request) -> Response:
            request = _Request(given.scope, given.receive)
            token = _request.set(request)
            try:
                return await handle(request)
            except RequestValidationError as error:
                raise request.fault or error from None
            finally:
                _request.reset(token)

        return handler


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (each.alias for each in dependant.query_params)
    for each in dependant.dependencies:
        yield from _query_names(each)


def api_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route)
