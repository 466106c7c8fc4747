"""Asking people to approve or reject."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from stepwell.workflows.approvals import deciding
from stepwell.workflows.approvals.ballot import Verdict
from stepwell.workflows.approvals.config import Presets
from stepwell.workflows.approvals.pending import pending
from stepwell.workflows.approvals.roster import Hooks
from stepwell.workflows.approvals.rounds import Round
from stepwell.workflows.approvals.views import Approval, described
from stepwell.workflows.engine import operations
from stepwell.workflows.engine.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import plain, shown
from stepwell.workflows.store import approvals
from stepwell.workflows.store.database import Caller

from .instances import page_size
from .tenancy import F, Scoped

_VOTES: dict[str, Verdict] = {"approve": "approved", "reject": "rejected"}


class Approvals(Scoped):
    """The caller vouches for `user` and `by`. Every write gives the approval as it then is."""

    def pending(
        self, *, user: object, limit: int = 100, after: str | None = None, session: Caller = None
    ) -> list[Approval]:
        """Those that the user can decide now, oldest first; `after` is the last id of a page."""
        who, start, size = identifier(user, "user"), optional(after, "after"), page_size(limit)
        with self.runtime.transaction(session) as tx:
            return described(tx, pending(self.runtime, tx, who, self._tenant, start, size))

    def get(self, approval_id: str, *, session: Caller = None) -> Approval:
        with self._round(approval_id, session, lock=False) as round:
            return _view(round)

    def of_instance(self, instance_id: str, *, session: Caller = None) -> list[Approval]:
        """All of an instance's approvals, open or closed, oldest first."""
        instance_id = identifier(instance_id, "instance_id")
        with self.runtime.transaction(session) as tx:
            operations.find(tx, instance_id, self._tenant)
            rows = approvals.of_instance(tx, instance_id)
            return described(tx, [Round(self.runtime, tx, row) for row in rows])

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
            return _view(round)

    def decide(
        self,
        approval_id: str,
        *,
        user: object,
        decision: str,
        comment: str | None = None,
        stage_number: int | None = None,
        session: Caller = None,
    ) -> Approval:
        """With `stage_number`, a repeated request cannot decide the user's next stage as well."""
        if not isinstance(decision, str) or decision not in _VOTES:
            message = f'decision must be "approve" or "reject", not {shown(decision)}'
            raise StepwellError("invalid_argument", message)
        who, said, stage = identifier(user, "user"), _comment(comment), _stage_number(stage_number)
        with self._round(approval_id, session) as round:
            deciding.decide(round, who, _VOTES[decision], said, stage)
            return _view(round)

    def delegate(
        self,
        approval_id: str,
        *,
        user: object,
        to: object,
        comment: str | None = None,
        session: Caller = None,
    ) -> Approval:
        """Hand the user's say in the open stage to someone who has none."""
        who, heir, said = identifier(user, "user"), identifier(to, "to"), _comment(comment)
        with self._round(approval_id, session) as round:
            deciding.delegate(round, who, heir, said)
            return _view(round)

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
            return _view(round)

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
            return _view(round)

    @contextmanager
    def _round(self, approval_id: str, session: Caller, *, lock: bool = True) -> Iterator[Round]:
        approval_id = identifier(approval_id, "id")
        with self.runtime.transaction(session) as tx:
            round = Round.find(self.runtime, tx, approval_id, self._tenant, lock=lock)
            # The application's hooks and template may refuse halfway through a change.
            undo = tx.connection.begin_nested() if lock and not tx.own else nullcontext()
            with undo, self.runtime.acting_for(round.row.owner):
                yield round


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


def _view(round: Round) -> Approval:
    return described(round.tx, [round])[0]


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
