"""The console's page and its bundle."""

import gzip
import hashlib
import re
from functools import lru_cache
from mimetypes import guess_type
from pathlib import Path

from fastapi import APIRouter, Request, Response

from stepwell.workflows.language.errors import StepwellError

FOLDER = Path(__file__).parent.parent / "static"

# Some systems' tables call a script plain text, which a browser then refuses to run.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_NAME = re.compile(r"[\w-][\w.-]{0,200}", re.ASCII)

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def page(request: Request) -> Response:
    return _serve(request, FOLDER, "index.html")


@router.api_route("/favicon.svg", methods=["GET", "HEAD"])
def icon(request: Request) -> Response:
    return _serve(request, FOLDER, "favicon.svg")


@router.api_route("/assets/{name}", methods=["GET", "HEAD"])
def asset(request: Request, name: str) -> Response:
    return _serve(request, FOLDER / "assets", name)


def _serve(request: Request, folder: Path, name: str) -> Response:
    """Names stay the same from release to release, so a browser must always check its copy."""
    path = folder / name
    if not (_NAME.fullmatch(name) and path.is_file()):
        raise StepwellError("not_found", "the console has no such file")
    plain, packed, tag = _read(path, path.stat().st_mtime_ns)
    headers = {"ETag": f"W/{tag}", "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    media_type = _TYPES.get(path.suffix) or guess_type(name)[0]
    if len(packed) < len(plain) and _takes_gzip(request):
        return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(plain, 200, headers, media_type)


@lru_cache(maxsize=128)
def _read(path: Path, modified: int) -> tuple[bytes, bytes, str]:
    plain = path.read_bytes()
    return plain, gzip.compress(plain, mtime=0), f'"{hashlib.sha256(plain).hexdigest()[:32]}"'


def _takes_gzip(request: Request) -> bool:
    offers = request.headers.get("accept-encoding", "").replace(" ", "").lower().split(",")
    return any(re.fullmatch(r"gzip(;q=(1|0\.0*[1-9]).*)?", offer) for offer in offers)
