"""The cookie that holds a browser's session."""

from fastapi import Request, Response

from stepwell.workflows.engine.settings import Settings

_NAME = "stepwell_session"


def read_cookie(request: Request) -> str | None:
    return request.cookies.get(_NAME)


def write_cookie(
    settings: Settings, request: Request, response: Response, secret: str, seconds: int
) -> None:
    """Without a Path, it goes to the prefix that the browser sees, whatever a proxy strips."""
    public = (settings.public_url or "").lower()
    behind_tls = f"{public}/".startswith(f"https://{request.url.netloc.lower()}/")
    response.set_cookie(
        _NAME,
        secret,
        max_age=seconds,
        path=None,
        secure=behind_tls or request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )
