"""`wf.tokens`, and the host's own users."""

from datetime import timedelta

from stepwell.workflows.db.database import Caller
from stepwell.workflows.engine.audit import By
from stepwell.workflows.language.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.tokens import holders, issuing
from stepwell.workflows.operations.tokens import queries as tokens
from stepwell.workflows.operations.tokens.identities import HostUsers, Identity
from stepwell.workflows.operations.tokens.issuing import NewToken, Token
from stepwell.workflows.operations.tokens.queries import Kind

from .tenancy import F, Scoped

LINK_LIFE = timedelta(minutes=15)
_LONGEST = timedelta(days=36_500)


class Tokens(Scoped):
    """`user` is who holds a token, and `by` who is named in the audit log."""

    def create(
        self,
        user: object,
        role: str,
        owner: object = None,
        *,
        label: str | None = None,
        expires_in: timedelta | None = None,
        by: object = None,
        session: Caller = None,
    ) -> NewToken:
        """Its `secret` cannot be read again. Without an owner, it reaches every owner's data."""
        who = Identity(user, owner=self._owner(owner) or None, role=role)
        label = optional(label, "label") or None
        life = None if expires_in is None else _life(expires_in)
        return self._create("token", who, label, life, by, session)

    def link(
        self,
        user: object,
        role: str,
        owner: object = None,
        *,
        url: str | None = None,
        expires_in: timedelta = LINK_LIFE,
        by: object = None,
        session: Caller = None,
    ) -> str:
        """An address that signs one browser in, once. `url` is the console's: `public_url`."""
        who = Identity(user, owner=self._owner(owner) or None, role=role)
        base = url or self.runtime.settings.public_url
        if not (isinstance(base, str) and base.startswith(("http://", "https://"))):
            raise StepwellError(
                "invalid_argument",
                "give the console's http(s) address as url, or set STEPWELL_PUBLIC_URL",
            )
        made = self._create("link", who, None, _life(expires_in), by, session)
        return f"{base.rstrip('/')}/#/sign-in?token={made.secret}"

    def list(self, *, owner: object = None, user: object = None) -> list[Token]:
        """Newest first: tokens, unused links, and the sessions that links have opened."""
        with self.runtime.transaction() as tx:
            rows = tokens.find(tx, self._owner(owner), optional(user, "user"))
        return [issuing.view(row) for row in rows]

    def revoke(self, token_id: str, *, by: object = None, session: Caller = None) -> None:
        """It stops working at once, and so do the browser sessions opened with it."""
        with self.runtime.transaction(session) as tx:
            issuing.revoke(tx, identifier(token_id, "token_id"), self._tenant, By.of(by, None))

    def confirm(self, token_id: str, *, by: object = None, session: Caller = None) -> None:
        """Say that a token which the doctor names is a service's, and not a deleted user's."""
        with self.runtime.transaction(session) as tx:
            issuing.confirm(tx, identifier(token_id, "token_id"), self._tenant, By.of(by, None))

    def _create(
        self,
        kind: Kind,
        who: Identity,
        label: str | None,
        life: timedelta | None,
        by: object,
        session: Caller,
    ) -> NewToken:
        known = holders.entry(self.runtime, who.user, who.owner) is not None
        with self.runtime.transaction(session) as tx:
            return issuing.create(tx, kind, who, label, life, By.of(by, None), in_directory=known)


class SignInSetup(Scoped):
    def authenticate(self, function: F) -> F:
        """Register `function(request)`, sync or async, which gives an `Identity` or None.

        It lets the host's own users into the HTTP API and the console.
        """
        if not callable(function):
            raise StepwellError("invalid_argument", "authenticate takes a function of the request")
        self.runtime.feature(HostUsers).identify = function
        return function


def _life(given: object) -> timedelta:
    if not isinstance(given, timedelta) or not timedelta() < given <= _LONGEST:
        raise StepwellError(
            "invalid_argument", "expires_in must be a timedelta above zero, of at most 100 years"
        )
    return given
