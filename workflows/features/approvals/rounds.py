"""A stored round, and the changes that are made to it under its lock."""

from collections.abc import Iterable
from typing import Literal, Self

import msgspec

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...engine.state import matching
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ..notifications.channels import Channels
from ..people.directory import Directory
from . import asking, queries
from .ballot import Ballot, Seat, Verdict
from .kinds import APPROVAL, Kind
from .queries import StoredRound
from .roster import Roster
from .tally import outcome, tally


def registrations(runtime: Runtime, kind: Kind, owner: str) -> list[str]:
    """What a process must have to keep a leaver out, and to tell the next stage."""
    found: dict[str, object] = {"@wf.users": runtime.feature(Directory).find_user}
    if kind is APPROVAL:
        found |= {
            "STEPWELL_PUBLIC_URL": runtime.settings.public_url,
            "notification channels": runtime.feature(Channels).carrying(kind.notification, owner),
        }
    return [name for name, registered in found.items() if registered]


class Round:
    def __init__(
        self, runtime: Runtime, tx: Transaction, row: StoredRound, roster: Roster | None = None
    ) -> None:
        self.runtime, self.tx, self.row = runtime, tx, row
        self.ballot = msgspec.convert(row.ballot, Ballot)
        self.roster = roster or Roster(runtime, row.owner)

    @classmethod
    def find(
        cls,
        runtime: Runtime,
        tx: Transaction,
        kind: Kind,
        round_id: str,
        owner: str | None,
        *,
        lock: bool,
    ) -> Self:
        """With `owner`, another's round is neither found nor locked."""
        row = None if lock and owner is None else queries.get(tx, round_id)
        if lock and (owner is None or (row and row.owner == owner)):
            row = queries.lock(tx, round_id)
        found = cls(runtime, tx, row) if row and owner in (None, row.owner) else None
        if found is None or found.ballot.kind is not kind:
            message = f"there is no {kind.name} {shown(round_id)}"
            raise StepwellError(f"unknown_{kind.name}", message)
        return found

    @property
    def name(self) -> str:
        return f"{self.ballot.kind.name} {self.row.id}"

    @property
    def signal(self) -> str:
        return f"@{self.ballot.kind.name}.{self.row.node}.{self.row.visit}"

    @property
    def status(self) -> str:
        """What holds now, even if no worker has come to close the round yet."""
        row = self.row
        if row.status != "pending":
            return row.status
        if row.expires_at and row.expires_at <= (row.ended_at or row.now):
            return "expired"
        gone_on = row.steps > (self.ballot.step or row.steps)
        return "cancelled" if row.ended_at or gone_on else "pending"

    def require_pending(self) -> None:
        status, row, kind = self.status, self.row, self.ballot.kind
        if status == "expired":
            raise StepwellError(f"{kind.name}_expired", f"{self.name} has expired")
        if status == "cancelled":
            why = (
                "its instance has ended"
                if row.ended_at
                else "it was cancelled, skipped or replaced"
            )
            raise StepwellError(f"{kind.name}_closed", f"{self.name} is closed: {why}")
        if status != "pending":
            raise StepwellError(kind.settled, f"{self.name} was already {status}")
        present = registrations(self.runtime, kind, row.owner)
        if lacking := set(self.ballot.opened_with) - set(present):
            raise StepwellError(
                "application_needed",
                f"{self.name} was opened with {' and '.join(sorted(lacking))}, which this"
                " process lacks; give it the workers' settings and --app or STEPWELL_APP",
            )

    def note(
        self,
        action: str,
        user: str | None = None,
        comment: str | None = None,
        to: Iterable[str] = (),
    ) -> None:
        queries.note(
            self.tx,
            approval_id=self.row.id,
            user_id=user,
            action=action,
            comment=comment,
            at=self.row.now,
            stage_number=self.ballot.current + 1,
            recipients=list(to),
        )

    def count(self) -> bool:
        """Tally the open stage, go on if it is decided, and save. False if it is short-handed."""
        ballot = self.ballot
        found = self._tally()
        if found != "short":
            ballot.short_since = None
        if found == "open" or found == "short":
            self.save()
            return found == "open"
        ballot.stage.verdict = found
        if verdict := outcome(ballot):
            self.close(verdict)
            self.wake()
        else:
            ballot.current += 1
            self.begin_stage()
        return True

    def count_for_the_last_time(self) -> None:
        """At the expiry, the votes given in time may settle the round now that someone has left."""
        ballot = self.ballot
        if ballot.current == len(ballot.stages) - 1 and self._tally() == "approved":
            self.count()

    def _tally(self) -> Verdict | Literal["open", "short"]:
        stage = self.ballot.stage
        if not stage.needs_everyone and tally(stage, []) == "approved":
            return "approved"  # whoever else is left, so the directory need not be asked
        return tally(stage, self.roster.undecided(self.ballot))

    def begin_stage(self) -> None:
        self.save()
        self.tell(self.roster.undecided(self.ballot))

    def tell(
        self, seats: Iterable[Seat], sender: str | None = None, comment: str | None = None
    ) -> None:
        users = [user for seat in seats if (user := self.roster.user(seat.user))]
        asking.tell(self.runtime, self.tx, self.row, self.ballot, users, sender, comment)

    def save(self) -> None:
        row, stage = self.row, self.ballot.stage
        voters = [seat.user for seat in stage.seats if seat.vote]
        queries.save(self.tx, row.id, "pending", self.ballot)
        queries.ask(
            self.tx,
            row.id,
            row.owner,
            self.ballot.kind_name,
            users=[seat.user for seat in stage.seats if not (seat.vote or seat.by_role)],
            roles=stage.roles,
            but={*voters, *stage.delegators, *self.ballot.excluded},
        )

    def close(self, status: str) -> None:
        self.row = self.row._replace(status=status)
        queries.save(self.tx, self.row.id, status, self.ballot)
        queries.ask(self.tx, self.row.id, self.row.owner, self.ballot.kind_name)

    def wake(self) -> None:
        """Resume the step, which reads the round's status itself."""
        matching.tell(self.runtime, self.tx, self.row.instance_id, self.signal, {})
