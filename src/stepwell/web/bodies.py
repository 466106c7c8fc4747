"""Reading a request's body within a limit, and its type."""

from fastapi import Request
from starlette.requests import ClientDisconnect

from stepwell.workflows.language.errors import StepwellError


async def read_body(request: Request, limit: int) -> bytes:
    """Raises `payload_too_large` at the declared length, or at the chunk that passes `limit`."""
    too_large = StepwellError(
        "payload_too_large", f"the body is over the limit of {limit} bytes", {"max_bytes": limit}
    )
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit:  # int() refuses very long numbers
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            if len(body) + len(chunk) > limit:
                raise too_large
            body += chunk
    except ClientDisconnect:
        raise StepwellError("invalid_payload", "the sender left before the body ended") from None
    return bytes(body)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()
