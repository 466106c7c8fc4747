"""Verified deliveries from other systems."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.features.webhooks_in import addresses
from stepwell.workflows.features.webhooks_in.addresses import Hook
from stepwell.workflows.features.webhooks_in.emitting import ToEvent, Webhooks
from stepwell.workflows.features.webhooks_in.queries import StoredHook
from stepwell.workflows.features.webhooks_in.verifiers import STANDARD, HostVerifier, Verifiers

from .tenancy import F, Scoped


class Hooks(Scoped):
    """The addresses of definitions with a webhook trigger. Each owner has its own."""

    def get(self, key: str, owner: object = None, *, session: Caller = None) -> Hook:
        """The address and its secret, both made on first use."""
        return self._change(key, owner, session, lambda tx, row: row)

    def configure(
        self,
        key: str,
        owner: object = None,
        *,
        verify: str,
        secret: str | None = None,
        session: Caller = None,
    ) -> Hook:
        """Choose the verifier by name, with the sender's secret or a new one. It holds at once."""
        return self._change(
            key,
            owner,
            session,
            lambda tx, row: addresses.configure(self.runtime, tx, row, verify, secret),
        )

    def rotate_secret(
        self,
        key: str,
        owner: object = None,
        *,
        secret: str | None = None,
        overlap: timedelta = timedelta(days=1),
        session: Caller = None,
    ) -> Hook:
        """Use `secret`, or a new one. The one before it stays good for `overlap`."""
        return self._change(
            key,
            owner,
            session,
            lambda tx, row: addresses.rotate_secret(self.runtime, tx, row, secret, overlap),
        )

    def rotate_address(self, key: str, owner: object = None, *, session: Caller = None) -> Hook:
        """The old address stops at once. The secret stays, and repeats are still known."""
        return self._change(key, owner, session, partial(addresses.rotate_address, self.runtime))

    def _change(
        self,
        key: str,
        owner: object,
        session: Caller,
        change: Callable[[Transaction, StoredHook], StoredHook],
    ) -> Hook:
        with self.runtime.transaction(session) as tx:
            row = addresses.find(self.runtime, tx, key, self._owner(owner))
            return addresses.view(self.runtime, key, change(tx, row))


class HookSetup(Scoped):
    def webhook(
        self,
        name: str,
        *,
        verify: str | HostVerifier = STANDARD,
        to_event: ToEvent,
        secret: str | Sequence[str] | None = None,
    ) -> None:
        """Take deliveries at `POST /webhooks/<name>`, and emit an event for each.

        `verify` is a verifier's name or a function. `to_event(delivery)` gives the keywords of
        `emit`, or None to ignore the delivery. During a rotation, `secret` is a list.
        """
        self.runtime.feature(Webhooks).add(name, verify, to_event, secret)

    def verifier(self, name: str) -> Callable[[F], F]:
        """Register `function(delivery)`, which gives True or a `Verified` for a genuine one."""

        def register(function: F) -> F:
            self.runtime.feature(Verifiers).add(name, function)
            return function

        return register
