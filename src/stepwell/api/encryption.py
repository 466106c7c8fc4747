"""The key under which secrets are stored, and withdrawing approval links."""

from stepwell.workflows.db.database import Caller
from stepwell.workflows.engine.audit import By
from stepwell.workflows.features.approvals import links
from stepwell.workflows.operations.upkeep import encryption
from stepwell.workflows.operations.upkeep.encryption import Encrypted

from .tenancy import Scoped


class Encryption(Scoped):
    def encrypt_secrets(self, *, discard_unreadable: bool = False) -> Encrypted:
        """Encrypt every stored secret under STEPWELL_SECRET_KEY, so that old keys can be dropped.

        With `discard_unreadable`, give up for good the secrets whose key is not set here.
        """
        return encryption.by_hand(self.runtime, discard=bool(discard_unreadable))

    def withdraw_links(
        self, *, user: object = None, reason: str | None = None, session: Caller = None
    ) -> None:
        """Make every approval link that has been sent invalid. The approvals stay open."""
        by = By.of(user, reason)
        with self.runtime.transaction(session) as tx:
            links.withdraw(tx, by)
