"""Refuses a foreign Host header, by which another site's name could be pointed at this server."""

import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from fastapi import Request

from stepwell.workflows.engine.settings import Settings
from stepwell.workflows.language.errors import StepwellError

_LOOPBACK = ("localhost", "*.localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:([\w.-]{1,255}?)\.?|\[([0-9a-f:.]+)\])(?::\d{1,5})?", re.ASCII)


def check_host(settings: Settings, request: Request) -> None:
    allowed = [*_LOOPBACK, *(host.strip("[]") for host in settings.allowed_hosts)]
    if settings.public_url:
        allowed.append(urlsplit(settings.public_url).hostname or "")
    if server := request.scope.get("server"):  # the address at which the connection arrived
        allowed.append(server[0])
    parts = _HOST.fullmatch(request.headers.get("host", "").lower())
    if not (parts and any(fnmatchcase(parts[1] or parts[2], each) for each in allowed)):
        raise StepwellError(
            "invalid_host",
            "the Host header is not this server's; set STEPWELL_PUBLIC_URL or"
            " STEPWELL_ALLOWED_HOSTS",
        )
