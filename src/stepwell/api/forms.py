"""Asking people for data."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepwell.web.words import Shown
from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.features.approvals.kinds import FORM
from stepwell.workflows.features.approvals.rounds import Round
from stepwell.workflows.features.forms.submitting import require_assignee, submit
from stepwell.workflows.features.forms.views import Form, described
from stepwell.workflows.language.arguments import identifier

from .rounds import Rounds


class Forms(Rounds[Form]):
    """What `stepwell.form` nodes ask. The caller vouches for `user`."""

    _kind = FORM

    def _described(self, tx: Transaction, rounds: Sequence[Round]) -> list[Form]:
        return described(tx, rounds)

    def get(self, form_id: str, *, session: Caller = None) -> Form:
        with self._round(form_id, session, lock=False) as round:
            return self._view(round)

    def shown(self, form_id: str, *, session: Caller = None) -> Shown:
        """The subject's fields as text, to show to whoever answers, and their `digest`."""
        with self._round(form_id, session, lock=False) as round:
            return self._shown(round)

    def check(self, form_id: str, *, user: object, session: Caller = None) -> Form:
        """Raise what `submit` would, whatever the data, and change nothing."""
        who = identifier(user, "user")
        with self._round(form_id, session, lock=False) as round:
            require_assignee(round, who)
            return self._view(round)

    def submit(
        self,
        form_id: str,
        *,
        user: object,
        data: Mapping[str, Any],
        digest: str | None = None,
        session: Caller = None,
    ) -> Form:
        """The first valid submission counts. After `invalid_form_data` the form is still open.

        With the `digest` from `shown`, it raises `form_changed` if the subject has changed.
        """
        who = identifier(user, "user")
        with self._round(form_id, session) as round:
            if digest is not None:
                require_assignee(round, who)
                self._refuse_if_changed(round, digest)
            submit(round, who, data)
            return self._view(round)
