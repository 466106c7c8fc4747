"""What a load balancer and Prometheus ask for."""

from fastapi import APIRouter, Request, Response

from stepwell.workflows.engine.runtime import Runtime

from ..callers import Viewer

router = APIRouter(include_in_schema=False)


@router.api_route("/healthz", methods=["GET", "HEAD"])
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.api_route("/readyz", methods=["GET", "HEAD"])
def ready(request: Request) -> dict[str, str]:
    runtime: Runtime = request.app.state.wf.runtime
    runtime.database.check()
    return {"status": "ok"}


@router.get("/metrics")
def metrics(request: Request, caller: Viewer) -> Response:
    caller.require_app_wide()
    return Response(request.app.state.wf.metrics(), media_type="text/plain; version=0.0.4")
