"""A stored round, and the changes that are made to it under its lock."""

from collections.abc import Iterable
from typing import Literal, Self

import msgspec

from ..engine import matching
from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..language.jsondata import shown
from ..notifications.channels import Channels
from ..people.directory import Directory
from ..store import approvals
from ..store.approvals import Stored
from ..store.transaction import Transaction
from . import asking
from .ballot import Ballot, Seat, Verdict
from .roster import Roster
from .tally import outcome, tally


def signal_name(node: str, visit: int) -> str:
    return f"@approval.{node}.{visit}"


def status_of(row: Stored) -> str:
    """What holds now, even if no worker has come to close the round yet."""
    if row.status != "pending":
        return row.status
    if row.expires_at and row.expires_at <= (row.ended_at or row.now):
        return "expired"
    return "cancelled" if row.ended_at else "pending"


def registrations(runtime: Runtime, owner: str) -> list[str]:
    """What a process must have to keep a leaver out, and to tell the next stage."""
    found = {
        "@wf.users": runtime.feature(Directory).find_user,
        "STEPWELL_PUBLIC_URL": runtime.settings.public_url,
        "notification channels": runtime.feature(Channels).carrying(asking.NOTIFICATION, owner),
    }
    return [name for name, registered in found.items() if registered]


class Round:
    def __init__(
        self, runtime: Runtime, tx: Transaction, row: Stored, roster: Roster | None = None
    ) -> None:
        self.runtime, self.tx, self.row = runtime, tx, row
        self.ballot = msgspec.convert(row.ballot, Ballot)
        self.roster = roster or Roster(runtime, row.owner)

    @classmethod
    def find(
        cls, runtime: Runtime, tx: Transaction, approval_id: str, owner: str | None, *, lock: bool
    ) -> Self:
        """With `owner`, another's round is neither found nor locked."""
        row = approvals.get(tx, approval_id)
        if row and owner in (None, row.owner) and lock:
            row = approvals.lock(tx, approval_id)
        if row is None or owner not in (None, row.owner):
            raise StepwellError("unknown_approval", f"there is no approval {shown(approval_id)}")
        return cls(runtime, tx, row)

    @property
    def status(self) -> str:
        return status_of(self.row)

    def require_pending(self) -> None:
        status, row = self.status, self.row
        if status in ("approved", "rejected"):
            raise StepwellError("already_decided", f"approval {row.id} was already {status}")
        if status == "expired":
            raise StepwellError("approval_expired", f"approval {row.id} has expired")
        if status == "cancelled":
            why = "its instance has ended" if row.ended_at else "it was cancelled or reassigned"
            raise StepwellError("approval_closed", f"approval {row.id} is closed: {why}")
        if lacking := set(self.ballot.opened_with) - set(registrations(self.runtime, row.owner)):
            raise StepwellError(
                "application_needed",
                f"approval {row.id} was opened with {' and '.join(sorted(lacking))}, which this"
                " process lacks; give it the workers' settings and --app or STEPWELL_APP",
            )

    def note(
        self,
        action: str,
        user: str | None = None,
        comment: str | None = None,
        to: Iterable[str] = (),
    ) -> None:
        approvals.note(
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
        approvals.save(self.tx, row.id, "pending", self.ballot)
        approvals.ask(
            self.tx,
            row.id,
            row.owner,
            users=[seat.user for seat in stage.seats if not (seat.vote or seat.by_role)],
            roles=stage.roles,
            but={*voters, *stage.delegators, *self.ballot.excluded},
        )

    def close(self, status: str) -> None:
        self.row = self.row._replace(status=status)
        approvals.save(self.tx, self.row.id, status, self.ballot)
        approvals.ask(self.tx, self.row.id, self.row.owner)

    def wake(self) -> None:
        """Resume the step, which reads the round's status itself."""
        row = self.row
        matching.tell(self.runtime, self.tx, row.instance_id, signal_name(row.node, row.visit), {})
