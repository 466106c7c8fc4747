"""What `wf.approvals` and `wf.forms` have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Generic, TypeVar

from stepwell.web.words import Shown, Words
from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.state import operations
from stepwell.workflows.features.approvals import queries
from stepwell.workflows.features.approvals.kinds import Kind
from stepwell.workflows.features.approvals.pending import pending
from stepwell.workflows.features.approvals.rounds import Round
from stepwell.workflows.language.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError

from .arguments import page_size
from .tenancy import Scoped

View = TypeVar("View")


class Rounds(Scoped, Generic[View]):
    _kind: Kind

    def pending(
        self, *, user: object, limit: int = 100, after: str | None = None, session: Caller = None
    ) -> list[View]:
        """Those that the user can answer now, oldest first; `after` is the last id of a page."""
        who, start, size = identifier(user, "user"), optional(after, "after"), page_size(limit)
        with self.runtime.transaction(session) as tx:
            rounds = pending(self.runtime, tx, self._kind, who, self._tenant, start, size)
            return self._described(tx, rounds)

    def of_instance(self, instance_id: str, *, session: Caller = None) -> list[View]:
        """All of an instance's, open or closed, oldest first."""
        instance_id = identifier(instance_id, "instance_id")
        with self.runtime.transaction(session) as tx:
            operations.find(tx, instance_id, self._tenant)
            found = [Round(self.runtime, tx, row) for row in queries.of_instance(tx, instance_id)]
            return self._described(tx, [each for each in found if each.ballot.kind is self._kind])

    def _shown(self, round: Round) -> Shown:
        return Words(self.runtime, round.tx, round.row.instance_id).shown(round.tx)

    def _refuse_if_changed(self, round: Round, digest: object) -> None:
        """Under the round's lock, and once the user is known to be one who may read it."""
        seen, now = identifier(digest, "digest"), self._shown(round)
        if seen != now.digest:
            raise StepwellError(
                f"{self._kind.name}_changed",
                f"{now.subject or 'the subject'} has changed since {round.name} was shown;"
                " show it again, and send the new digest",
            )

    def _described(self, tx: Transaction, rounds: Sequence[Round]) -> list[View]:
        raise NotImplementedError

    def _view(self, round: Round) -> View:
        return self._described(round.tx, [round])[0]

    @contextmanager
    def _round(self, round_id: str, session: Caller, *, lock: bool = True) -> Iterator[Round]:
        round_id = identifier(round_id, "id")
        with self.runtime.transaction(session) as tx:
            round = Round.find(self.runtime, tx, self._kind, round_id, self._tenant, lock=lock)
            # The application's hooks and template may refuse halfway through a change.
            undo = tx.connection.begin_nested() if lock and not tx.own else nullcontext()
            with undo, self.runtime.acting_for(round.row.owner):
                yield round
