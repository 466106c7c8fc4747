"""Verifiers by name, the host's among them, and the secrets that they take."""

import base64
import inspect
import logging
from collections.abc import Callable
from typing import Any

from ...engine.runtime import Runtime
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...language.names import IN_WORDS, NAME, spelled
from ..delivery.secrets import PREFIX
from . import signatures
from .deliveries import Delivery, Verified

log = logging.getLogger("stepwell")

HostVerifier = Callable[[Delivery], object]

STANDARD, UNSIGNED = "standard", "unsigned"
BUILT_IN = {
    STANDARD: signatures.standard,
    "github": signatures.github,
    "github_trusting_id": signatures.github_trusting_id,
    "stripe": signatures.stripe,
    UNSIGNED: signatures.unsigned,
}
_MAX_SECRET = 1000
_MIN_KEY_BYTES = 16


class Verifiers:
    def __init__(self, runtime: Runtime) -> None:
        self._window = runtime.settings.webhook_window
        self._hosts: dict[str, HostVerifier] = {}

    def add(self, name: str, function: HostVerifier) -> None:
        if not spelled(name, NAME):
            raise StepwellError(
                "invalid_argument", f"a verifier's name is {IN_WORDS[NAME]}, not {shown(name)}"
            )
        if name in BUILT_IN or name in self._hosts:
            raise StepwellError("invalid_argument", f'there is already a verifier "{name}"')
        check_function(function, "a verifier")
        self._hosts[name] = function

    def check_name(self, name: object) -> None:
        known = [*BUILT_IN, *self._hosts]
        if name not in known:
            hint = did_you_mean(name, known) or f"; known: {', '.join(known)}"
            raise StepwellError("unknown_verifier", f"there is no verifier {shown(name)}{hint}")

    def verify(self, verifier: str | HostVerifier, delivery: Delivery) -> Verified:
        if isinstance(verifier, str):
            self.check_name(verifier)
            if verifier in BUILT_IN:
                return BUILT_IN[verifier](delivery, self._window)
            verifier = self._hosts[verifier]
        try:
            result = verifier(delivery)
        except Exception as error:  # whose text may quote a secret or the expected signature
            log.warning("A webhook verifier raised %s", type(error).__name__)
            result = False
        if isinstance(result, Verified):
            return result
        if result is not True:
            raise StepwellError("invalid_signature", "the verifier refused the delivery")
        return Verified()


def delivery_id(
    verifier: object, verified: Verified, delivery: Delivery, payload: dict[str, Any]
) -> object:
    if verifier == "stripe":
        return payload.get("id")
    return verified.id or delivery.headers.get("webhook-id")


def check_function(function: object, what: str) -> None:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise StepwellError(
            "invalid_argument", f"{what} must be a plain function; it is called in a thread"
        )


def check_secret(verifier: object, secret: object) -> str:
    if not (isinstance(secret, str) and 0 < len(secret) <= _MAX_SECRET and secret.isprintable()):
        raise StepwellError(
            "invalid_secret", f"a secret must be text of 1 to {_MAX_SECRET} printable characters"
        )
    if verifier == STANDARD and len(_standard_key(secret)) < _MIN_KEY_BYTES:
        raise StepwellError(
            "invalid_secret",
            f'a Standard Webhooks secret is "{PREFIX}" and {_MIN_KEY_BYTES}+ bytes in base64',
        )
    return secret


def _standard_key(secret: str) -> bytes:
    """Strictly: the library would skip whatever is not base64, and use the rest as the key."""
    text = secret.removeprefix(PREFIX)
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""
