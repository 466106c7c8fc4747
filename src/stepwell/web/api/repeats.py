"""`Idempotency-Key` where the engine has no key: a repeat gets the first answer."""

import hashlib
from dataclasses import dataclass

from fastapi import Request, Response

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.engine.keyring import Keyring
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.language.arguments import identifier
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.store import answers, keys

from ..callers import Caller
from .bodies import KEY_HEADER

PARAMETER = {
    "name": KEY_HEADER,
    "in": "header",
    "required": False,
    "description": "For 24 hours, a repeat is not carried out and gets the first answer.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


@dataclass(frozen=True)
class Claim:
    """A key that this request holds. If its process dies, the key stays taken."""

    runtime: Runtime
    digest: str

    def keep(self, response: Response) -> None:
        """An answer may hold a new secret, which no process without a key can make."""
        keyring, body = self.runtime.feature(Keyring), bytes(response.body).decode()
        kept = keyring.encrypt(body) if body and keyring.can_encrypt else body
        with self.runtime.transaction() as tx:
            answers.keep(tx, self.digest, response.status_code, kept)

    def refused(self, error: StepwellError) -> None:
        """A refusal frees the key, but for an outage, which may have cut off a commit's reply."""
        if not isinstance(error, DatabaseUnavailable):
            with self.runtime.transaction() as tx:
                answers.release(tx, self.digest)


def claim(caller: Caller, request: Request, body: bytes) -> Claim | Response:
    """The key, or else the answer to the request that had it first."""
    key, owner = identifier(request.headers[KEY_HEADER], KEY_HEADER), caller.owner or ""
    digest = keys.digest(owner, caller.user, key)
    target = repr((request.scope["path"], request.scope["query_string"]))
    asked = keys.digest(target, hashlib.sha256(body).hexdigest())
    with caller.wf.runtime.transaction() as tx:
        first = answers.claim(tx, digest, asked, owner)
    if first is None:
        return Claim(caller.wf.runtime, digest)
    if first.request != asked:
        message = f"this {KEY_HEADER} was used for another request"
        raise StepwellError("idempotency_key_reused", message)
    if first.status is None:
        message = f"the first request with this {KEY_HEADER} is still running, or was cut off"
        raise StepwellError("request_unfinished", message)
    if first.body is None:
        message = f"the first request with this {KEY_HEADER} succeeded; its answer has been erased"
        raise StepwellError("answer_erased", message)
    answer = caller.wf.runtime.feature(Keyring).decrypt(first.body)
    media_type = "application/json" if answer else None
    return Response(answer, first.status, {"Idempotent-Replayed": "true"}, media_type)
