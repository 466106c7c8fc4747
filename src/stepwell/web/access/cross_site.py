"""Refuses changes that another site has made a signed-in browser ask for."""

from fastapi import Request

from stepwell.workflows.engine.settings import Settings
from stepwell.workflows.language.errors import StepwellError

_SAFE = ("GET", "HEAD", "OPTIONS")


def check_origin(settings: Settings, request: Request) -> None:
    """Browsers send Sec-Fetch-Site only over HTTPS and to loopback; elsewhere Origin decides."""
    if request.method in _SAFE:
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        ours = site in ("same-origin", "none")
    elif origin is not None:
        same_host = origin.partition("://")[2].lower() == request.headers.get("host", "").lower()
        ours = same_host or f"{settings.public_url}/".lower().startswith(f"{origin.lower()}/")
    else:
        ours = True
    if not ours:
        raise StepwellError("cross_site_request", "the request comes from another site's page")


def check_script(request: Request) -> None:
    """A form cannot set a header, and another site's script cannot without CORS."""
    if request.method not in _SAFE and request.headers.get("x-stepwell") != "1":
        raise StepwellError(
            "cross_site_request", "a change without a bearer token needs the header X-Stepwell: 1"
        )
