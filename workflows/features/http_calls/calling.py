"""One attempt at a call: its secrets, its redirects, and what its reply means."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import encode, printable
from ...language.values import is_reference
from ...steps.context import StepContext
from ...steps.results import Complete, Fail
from ..webhooks_out.guard import Target, read_url
from ..webhooks_out.retries import retry_after
from ..webhooks_out.transport import Policy, Reply, Request, Unreachable, send
from .config import is_retried, outcome_for, timeout_of
from .echoes import Echoes
from .reply import body_of, headers_of
from .request import Parts
from .secrets import Secret, Secrets

_EXCERPT = 300
_NO_CREDENTIALS = ("accept", "content-type", "idempotency-key", "user-agent")
_SHARE_OF_THE_STEP = 0.9  # past the step's own timeout, the reply would be thrown away


class _Policy(Policy):
    needs_the_body = True

    def __init__(self, config: Mapping[str, Any], secrets: Sequence[Secret], most: int) -> None:
        super().__init__(most + 1)  # the byte that shows a reply to be too long
        self._config, self._secrets = config, secrets

    def follows(self, request: Request, status: int) -> bool:
        """After a 301 or 302, a write would have to be dropped or repeated on a guess."""
        moved = status in (301, 302) and request.method in ("GET", "HEAD")
        return (moved or status in (303, 307, 308)) and not outcome_for(self._config, status)

    def redirected(self, request: Request, status: int, origin: Target, target: Target) -> Request:
        for secret in self._secrets:
            try:
                secret.check_bound(target)
            except StepwellError as error:
                raise StepwellError(error.code, f"after a redirect, {error.message}") from None
        headers = dict(request.headers)
        if target.origin != origin.origin:  # a credential that came as data is bound to no host
            for name, written in (self._config.get("headers") or {}).items():
                if is_reference(written) and name.lower() not in _NO_CREDENTIALS:
                    headers.pop(name, None)
        if status == 303 and request.method != "HEAD":
            headers.pop("Content-Type", None)
            return Request("GET", request.url, headers, None)
        return replace(request, headers=headers)


def call(runtime: Runtime, ctx: StepContext) -> Complete | Fail:
    """Once a secret is known, errors are returned: a traceback's frames would hold it."""
    config, settings = ctx.graph_node.config, runtime.settings
    target = read_url(ctx.config["url"])
    secrets = runtime.feature(Secrets).named_in(config, "")  # `prepare` has checked whose they are
    for secret in secrets:
        secret.check_bound(target)
    values = {secret.name: secret.value(ctx.owner) for secret in secrets}
    echoes, parts, most = (
        Echoes(values.values()),
        Parts(ctx, values.__getitem__),
        settings.max_payload_bytes,
    )
    try:
        request = Request(
            config.get("method", "GET"), parts.url(), parts.headers(), parts.body(most)
        )
        reply = send(
            request,
            _Policy(config, secrets, most),
            allowed=settings.allowed_networks,
            timeout=min(timeout_of(config), settings.step_timeout * _SHARE_OF_THE_STEP),
        )
    except StepwellError as error:
        return Fail(error.code, echoes.hide(error.message), isinstance(error, Unreachable))

    status = reply.status
    answered, details = f"{target.host} answered {status}", {"status": status}
    if outcome := outcome_for(config, status):
        try:
            body = body_of(reply, echoes, most)
        except StepwellError as error:
            return Fail(error.code, echoes.hide(f"{answered}, but {error.message}"), False, details)
        return Complete(
            outcome, {"status": status, "headers": headers_of(reply, echoes), "body": body}
        )
    invited = "retry-after" in reply.headers
    may_pass = is_retried(config, status, invited=invited, repeat=ctx.attempt > 1)
    pause = timedelta(seconds=retry_after(str(reply.headers.get("retry-after", ""))))
    message = answered + _excerpt(reply, echoes, most)
    return Fail(f"bad_status:{status}", message, may_pass, details, runtime.clock.now() + pause)


def _excerpt(reply: Reply, echoes: Echoes, max_bytes: int) -> str:
    """Cut after the secrets are hidden, or half of one could be left."""
    with suppress(StepwellError):
        if body := body_of(reply, echoes, max_bytes):
            text = body if isinstance(body, str) else encode(body).decode()
            return ": " + printable(" ".join(text.split()), _EXCERPT)
    return ""
