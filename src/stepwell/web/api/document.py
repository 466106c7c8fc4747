"""The OpenAPI document."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from ..problems import MEDIA_TYPE, Problem

_REFUSAL = {
    "description": "A refusal",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def describe_problems(app: FastAPI) -> None:
    """In place of the errors that FastAPI assumes."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        for methods in document["paths"].values():
            for operation in methods.values():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = _REFUSAL
        schemas = document["components"]["schemas"]
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        schemas["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def serve_document(request: Request) -> JSONResponse:
    """In a thread. FastAPI's own route would hold up the host's event loop, for any stranger."""
    prefix = request.scope.get("root_path", "").rstrip("/")
    return JSONResponse(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))
