"""Asking people to approve or reject."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepwell.web.words import Shown
from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.features.approvals import deciding
from stepwell.workflows.features.approvals.ballot import Verdict
from stepwell.workflows.features.approvals.config import Presets
from stepwell.workflows.features.approvals.kinds import APPROVAL
from stepwell.workflows.features.approvals.roster import Hooks
from stepwell.workflows.features.approvals.rounds import Round
from stepwell.workflows.features.approvals.views import Approval, described
from stepwell.workflows.language.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import plain, shown

from .rounds import Rounds
from .tenancy import F, Scoped

_VOTES: dict[str, Verdict] = {"approve": "approved", "reject": "rejected"}


class Approvals(Rounds[Approval]):
    """The caller vouches for `user` and `by`. Every write gives the approval as it then is."""

    _kind = APPROVAL

    def _described(self, tx: Transaction, rounds: Sequence[Round]) -> list[Approval]:
        return described(tx, rounds)

    def get(self, approval_id: str, *, session: Caller = None) -> Approval:
        with self._round(approval_id, session, lock=False) as round:
            return self._view(round)

    def shown(self, approval_id: str, *, session: Caller = None) -> Shown:
        """The subject's fields as text, to show to whoever answers, and their `digest`."""
        with self._round(approval_id, session, lock=False) as round:
            return self._shown(round)

    def check(
        self,
        approval_id: str,
        *,
        user: object,
        stage_number: int | None = None,
        session: Caller = None,
    ) -> Approval:
        """Raise what `decide` would, and change nothing."""
        who, stage = identifier(user, "user"), _stage_number(stage_number)
        with self._round(approval_id, session, lock=False) as round:
            deciding.seat_of(round, who, stage)
            return self._view(round)

    def decide(
        self,
        approval_id: str,
        *,
        user: object,
        decision: str,
        comment: str | None = None,
        stage_number: int | None = None,
        digest: str | None = None,
        session: Caller = None,
    ) -> Approval:
        """With `stage_number`, a repeated request cannot decide the user's next stage as well.

        With the `digest` from `shown`, it raises `approval_changed` if the subject has changed.
        """
        vote = verdict(decision)
        who, said, stage = identifier(user, "user"), _comment(comment), _stage_number(stage_number)
        with self._round(approval_id, session) as round:
            if digest is not None:
                deciding.seat_of(round, who, stage)
                self._refuse_if_changed(round, digest)
            deciding.decide(round, who, vote, said, stage)
            return self._view(round)

    def delegate(
        self,
        approval_id: str,
        *,
        user: object,
        to: object,
        comment: str | None = None,
        stage_number: int | None = None,
        session: Caller = None,
    ) -> Approval:
        """Hand the user's say in the open stage to someone who has none."""
        who, heir, said = identifier(user, "user"), identifier(to, "to"), _comment(comment)
        stage = _stage_number(stage_number)
        with self._round(approval_id, session) as round:
            deciding.delegate(round, who, heir, said, stage)
            return self._view(round)

    def reassign(
        self,
        approval_id: str,
        *,
        to: object,
        by: object = None,
        comment: str | None = None,
        session: Caller = None,
    ) -> Approval:
        """Put one user, or a list, in place of the open stage's undecided approvers."""
        users = [identifier(each, "to") for each in (to if isinstance(to, list | tuple) else [to])]
        who, said = optional(by, "by") or None, _comment(comment)
        with self._round(approval_id, session) as round:
            deciding.reassign(round, users, who, said)
            return self._view(round)

    def cancel(
        self,
        approval_id: str,
        *,
        by: object = None,
        comment: str | None = None,
        session: Caller = None,
    ) -> Approval:
        """The step leaves by `cancelled`; without that edge it fails with `approval_cancelled`."""
        who, said = optional(by, "by") or None, _comment(comment)
        with self._round(approval_id, session) as round:
            deciding.cancel(round, who, said)
            return self._view(round)


class ApprovalSetup(Scoped):
    def approval_preset(
        self, name: str, *, stages: Sequence[Mapping[str, Any]], continue_on_rejection: bool = False
    ) -> None:
        """Name a pipeline. A stage may have a `name`, `rule`, `quorum` and `required`."""
        self.runtime.feature(Presets).register(name, stages, continue_on_rejection)

    def approval_weight(self, function: F) -> F:
        """Register `function(user_id, owner)`: a user's weight under the rule `weighted`."""
        self.runtime.feature(Hooks).weigh = function
        return function

    def roles_of(self, function: F) -> F:
        """Register `function(user_id)`, which gives the user's `(role, owner)` pairs.

        It spares an app-wide `approvals.pending` from asking `@wf.roles` about every owner.
        """
        self.runtime.feature(Hooks).roles_of = function
        return function


def verdict(decision: object) -> Verdict:
    if not isinstance(decision, str) or decision not in _VOTES:
        message = f'decision must be "approve" or "reject", not {shown(decision)}'
        raise StepwellError("invalid_argument", message)
    return _VOTES[decision]


def _comment(comment: object) -> str | None:
    if comment is not None and not (
        isinstance(comment, str) and len(comment) <= deciding.MAX_COMMENT
    ):
        message = f"comment must be text of at most {deciding.MAX_COMMENT} characters"
        raise StepwellError("invalid_argument", message)
    return plain(comment, "comment", "invalid_argument") or None


def _stage_number(number: object) -> int | None:
    if number is None or (type(number) is int and number > 0):
        return number
    message = f"stage_number must be an integer from 1, not {shown(number)}"
    raise StepwellError("invalid_argument", message)
