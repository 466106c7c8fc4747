"""Endpoints, their deliveries, and the addresses of hooks. Even a URL may be a secret."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from stepwell.workflows.features.webhooks_in.addresses import Hook
from stepwell.workflows.features.webhooks_out.views import (
    DeliveryStatus,
    Endpoint,
    EndpointWithSecret,
    WebhookDelivery,
)

from ..callers import Operator
from .bodies import Body
from .paging import Page, Paging
from .routing import api_router

router = api_router("webhooks")


class NewEndpoint(Body):
    """Without `events`, it takes every event."""

    name: str
    url: str
    events: list[str] | None = None
    enabled: bool = True


class EndpointChange(Body):
    """What is left out stays."""

    url: str = ""
    events: list[str] | None = None
    enabled: bool = True


class Rotation(Body):
    """The old secret stays good for `overlap_seconds`."""

    overlap_seconds: Annotated[int, Field(ge=0, le=10**9)] = 86_400

    @property
    def overlap(self) -> timedelta:
        return timedelta(seconds=self.overlap_seconds)


class HookRotation(Rotation):
    secret: str | None = None


class HookSetup(Body):
    verify: str
    secret: str | None = None


_ROTATION, _HOOK_ROTATION = Rotation(), HookRotation()


@router.get("/endpoints")
def list_endpoints(caller: Operator, paging: Paging, owner: str | None = None) -> Page[Endpoint]:
    found = caller.wf.endpoints.list(owner=owner, after=paging.cursor, limit=paging.size)
    return paging.page(found, lambda each: each.name)


@router.post("/endpoints", status_code=201)
def create_endpoint(
    caller: Operator, body: NewEndpoint, owner: str | None = None
) -> EndpointWithSecret:
    return caller.wf.endpoints.create(owner=owner, **dict(body))


@router.get("/endpoints/{name:path}")
def get_endpoint(caller: Operator, name: str, owner: str | None = None) -> Endpoint:
    return caller.wf.endpoints.get(name, owner=owner)


@router.patch("/endpoints/{name:path}")
def update_endpoint(
    caller: Operator, name: str, body: EndpointChange, owner: str | None = None
) -> Endpoint:
    return caller.wf.endpoints.update(name, owner=owner, **body.model_dump(exclude_unset=True))


@router.delete("/endpoints/{name:path}")
def delete_endpoint(caller: Operator, name: str, owner: str | None = None) -> None:
    caller.wf.endpoints.delete(name, owner=owner)


@router.post("/endpoints/{name:path}/rotate")
def rotate_endpoint(
    caller: Operator, name: str, body: Rotation = _ROTATION, owner: str | None = None
) -> EndpointWithSecret:
    return caller.wf.endpoints.rotate(name, overlap=body.overlap, owner=owner)


@router.get("/webhook-deliveries")
def list_webhook_deliveries(
    caller: Operator,
    paging: Paging,
    endpoint: str | None = None,
    status: DeliveryStatus | None = None,
    instance: str | None = None,
    owner: str | None = None,
) -> Page[WebhookDelivery]:
    found = caller.wf.endpoints.deliveries(
        endpoint,
        status=status,
        instance=instance,
        owner=owner,
        before=paging.cursor,
        limit=paging.size,
    )
    return paging.page(found, lambda each: each.id)


@router.get("/webhook-deliveries/{id}")
def get_webhook_delivery(caller: Operator, id: str) -> WebhookDelivery:
    return caller.wf.endpoints.delivery(id)


@router.post("/webhook-deliveries/{id}/resend")
def resend_webhook_delivery(caller: Operator, id: str) -> None:
    caller.wf.endpoints.resend(id)


@router.get("/definitions/{key}/hook")
def get_hook(caller: Operator, key: str, owner: str | None = None) -> Hook:
    """The address and its secret, both made on first use."""
    return caller.wf.hooks.get(key, owner)


@router.put("/definitions/{key}/hook")
def configure_hook(caller: Operator, key: str, body: HookSetup, owner: str | None = None) -> Hook:
    return caller.wf.hooks.configure(key, owner, **dict(body))


@router.post("/definitions/{key}/hook/rotate-secret")
def rotate_hook_secret(
    caller: Operator, key: str, body: HookRotation = _HOOK_ROTATION, owner: str | None = None
) -> Hook:
    return caller.wf.hooks.rotate_secret(key, owner, secret=body.secret, overlap=body.overlap)


@router.post("/definitions/{key}/hook/rotate-address")
def rotate_hook_address(caller: Operator, key: str, owner: str | None = None) -> Hook:
    return caller.wf.hooks.rotate_address(key, owner)
