"""What a visit of the step does to its rounds: opening, reassigning, settling and closing."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...engine.execute.failures import isolated
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import plain, plain_object
from ...steps.context import StepContext
from ...steps.host import HostStep
from ...steps.results import Complete, Effect, Fail, Wait
from ...store import instances
from ...store.keys import new_id
from ..people.directory import Directory, User
from . import queries
from .ballot import Ballot, Seat, Stage
from .config import Parties
from .deciding import replace_undecided
from .kinds import APPROVAL, FORM, Kind
from .links import link_for
from .roster import Roster
from .rounds import Round, registrations
from .tally import threshold

# Nothing announces a leaver, so a round is counted again this often.
REVIEW = timedelta(days=7)


@dataclass(slots=True)
class OpenRound(Effect):
    config: Mapping[str, Any]  # in the staged mode
    expires_at: datetime | None


@dataclass(slots=True)
class Reassign(Effect):
    to: Parties


class CloseRound(Effect):
    __slots__ = ()


def open_round(attempt: Attempt, tx: Transaction, effect: OpenRound) -> Wait:
    round = begin(attempt, tx, APPROVAL, effect.config, effect.expires_at)
    waiting = wait(round)
    waiting.output = output(tx, round)
    return waiting


def begin(
    attempt: Attempt,
    tx: Transaction,
    kind: Kind,
    config: Mapping[str, Any],
    expires_at: datetime | None,
) -> Round:
    """Open the visit's first round, and tell those whom it asks."""
    roster = Roster(attempt.runtime, attempt.origin.owner)
    round = _add(attempt, tx, new_ballot(attempt, roster, config, kind), expires_at, 1)
    round.roster = roster
    round.begin_stage()
    return round


def new_ballot(
    attempt: Attempt, roster: Roster, config: Mapping[str, Any], kind: Kind = APPROVAL
) -> Ballot:
    ballot = Ballot([], continue_on_rejection=config.get("continue_on_rejection", False))
    ballot.kind_name, ballot.step = kind.name, attempt.state.steps
    ballot.opened_with = registrations(attempt.runtime, kind, attempt.origin.owner)
    _exclude(attempt, roster, ballot)
    for index, written in enumerate(config["stages"]):
        quorum, required = (written.get(key) for key in ("quorum", "required"))
        name, rule = written.get("name") or None, written.get("rule", "any")
        stage = Stage(name, rule, quorum and int(quorum), required and int(required))
        where = f"stage {index + 1}" if len(config["stages"]) > 1 else kind.people
        _give_seats(attempt, roster, ballot, stage, written["approvers"], where)
        ballot.stages.append(stage)
    return ballot


def reassign(attempt: Attempt, tx: Transaction, effect: Reassign) -> Complete | Fail:
    state, step = attempt.state, attempt.runtime.catalogue.get(attempt.node.type)
    if isinstance(step, HostStep):
        return _reassign_by_hook(attempt, step, effect)
    round = lock_latest(attempt.runtime, tx, state.id, attempt.key_node, state.visit)
    if round is None:
        return missing(APPROVAL if attempt.node.type == APPROVAL.name else FORM)
    ballot, changed = round.ballot, {}
    if round.status != "pending":
        return Fail(f"{ballot.kind.name}_closed", f"{round.name} is already {round.status}")
    if ballot.kind is APPROVAL and ballot.stage.name is None:
        round = _reopen(attempt, round)
        ballot, changed = round.ballot, output(tx, round)
    _exclude(attempt, round.roster, ballot)
    seats = _give_seats(attempt, round.roster, ballot, ballot.stage, effect.to, "reassign: to")
    round.note("reassigned", to=[seat.user for seat in seats])
    stage = ballot.stage
    round.count()
    if stage.verdict is None:
        round.tell(seats)
    return Complete(output={"step_output": changed})


def _reassign_by_hook(attempt: Attempt, step: HostStep, effect: Reassign) -> Complete | Fail:
    if "reassign" not in step.hooks:
        return Fail("unknown_escalation_action", f"{step.key} no longer has a reassign hook")
    users = [user.id for user in attempt.runtime.feature(Directory).resolve(attempt, effect.to)]
    if not users:
        return Fail("no_approvers", "reassign: to comes to nobody who is an active member")
    ctx = attempt.context()
    result = step.result(attempt.call(lambda ctx: step.hook("reassign")(ctx, users), ctx), ctx)
    if isinstance(result, Complete):
        limit = attempt.runtime.settings.max_output_bytes
        changed = plain_object(result.output, "output", "invalid_output", limit)
        return Complete(output={"step_output": changed})
    return result if isinstance(result, Fail) else Fail("invalid_output", "reassign cannot wait")


def _reopen(attempt: Attempt, old: Round) -> Round:
    """A new round from the open stage on, in which that stage's votes are forgotten."""
    old.note("cancelled", comment="reassigned by an escalation")
    old.close("cancelled")
    old.ballot.stage.seats = []
    return _add(attempt, old.tx, old.ballot, old.row.expires_at, old.row.number + 1)


def close_round(attempt: Attempt, tx: Transaction, effect: CloseRound) -> Complete:
    state = attempt.state
    round = lock_latest(attempt.runtime, tx, state.id, attempt.key_node, state.visit)
    if round and round.row.status == "pending":
        _lapse(round, "expired" if round.status == "expired" else "cancelled")
    return Complete()


def reminder_variables(attempt: Attempt, tx: Transaction, user: User) -> dict[str, Any]:
    """For a `notify` escalation. A link is of no use to someone who may not decide."""
    state, runtime = attempt.state, attempt.runtime
    ids = queries.of_visit(tx, state.id, attempt.key_node, state.visit)
    return {"link": link_for(runtime, tx, ids[-1], user.id, attempt.origin.owner)} if ids else {}


def lock_latest(
    runtime: Runtime, tx: Transaction, instance_id: str, node: str, visit: int
) -> Round | None:
    ids = queries.of_visit(tx, instance_id, node, visit)
    row = queries.lock(tx, ids[-1]) if ids else None
    return Round(runtime, tx, row) if row else None


def settled(runtime: Runtime, ctx: StepContext) -> Round | None:
    """The visit's round, counted again and closed if it is over. Doing so twice is harmless."""
    visit = (ctx.instance_id, ctx.key_node, ctx.visit)
    # A directory that is down at a review must not fail a healthy round.
    with isolated(f"Counting {ctx.idempotency_key}"), runtime.database.open() as tx:
        round = lock_latest(runtime, tx, *visit)
        if round is None or round.row.status != "pending":
            return round
        _recount(round)
    with runtime.database.open() as tx:
        round = lock_latest(runtime, tx, *visit)
        if round and round.row.status == "pending" and round.status == "expired":
            _lapse(round, "expired")
    return round


def missing(kind: Kind) -> Fail:
    return Fail(f"{kind.name}_missing", f"the visit's {kind.name} has been deleted")


def _recount(round: Round) -> None:
    """Count again. A round with no expiry lapses if two reviews in a row find it short-handed."""
    ballot, row = round.ballot, round.row
    if row.status == "pending" and round.status == "expired":
        round.count_for_the_last_time()
    elif round.status == "pending" and not round.count():
        if ballot.short_since is None:
            ballot.short_since = row.now
            round.note("short_handed")
            round.save()
        elif row.now - ballot.short_since >= REVIEW and not (
            row.expires_at or _may_escalate(round)
        ):
            _lapse(round, "expired", "too few approvers were left")


def wait(round: Round) -> Wait:
    row = round.row
    return Wait(event=round.signal, until=row.now + REVIEW, timeout_at=row.expires_at)


def output(tx: Transaction, round: Round) -> dict[str, Any]:
    row = round.row
    return {
        "request_id": row.id,
        "expires_at": plain(row.expires_at, "expires_at", "invalid_output"),
        "rounds": queries.of_visit(tx, row.instance_id, row.node, row.visit),
    }


def _lapse(round: Round, status: str, comment: str | None = None) -> None:
    round.note(status, comment=comment)
    round.close(status)


def _may_escalate(round: Round) -> bool:
    instance = instances.get(round.tx, round.row.instance_id)
    return bool(instance and instance.state.escalation and instance.state.escalation.due_at)


def _add(
    attempt: Attempt, tx: Transaction, ballot: Ballot, expires_at: datetime | None, number: int
) -> Round:
    approval_id, state = new_id(), attempt.state
    queries.add(
        tx,
        id=approval_id,
        instance_id=state.id,
        node=attempt.key_node,
        visit=state.visit,
        number=number,
        owner=attempt.origin.owner,
        title=attempt.node.config.get("title") or queries.title(tx, attempt.origin.version_id),
        status="pending",
        ballot=ballot,
        expires_at=expires_at,
    )
    return Round.find(attempt.runtime, tx, ballot.kind, approval_id, None, lock=False)


def _exclude(attempt: Attempt, roster: Roster, ballot: Ballot) -> None:
    """Whoever was excluded once stays so, whatever becomes of the field or role."""
    parties = attempt.node.config.get("exclude", [])
    users = attempt.runtime.feature(Directory).ids(attempt, parties, roster.members)
    ballot.excluded = list(dict.fromkeys([*ballot.excluded, *users]))
    ballot.excluded_roles = _roles(parties)


def _give_seats(
    attempt: Attempt, roster: Roster, ballot: Ballot, stage: Stage, parties: Parties, where: str
) -> list[Seat]:
    named = [party for party in parties if party["kind"] != "role"]
    users = attempt.runtime.feature(Directory).ids(attempt, named)
    seats = roster.seats(ballot, stage, users, _roles(parties))
    if not seats:
        found = [f"the user {user}" for user in users]
        found += [
            f"the role {role} ({len(roster.members(role))} members)" for role in _roles(parties)
        ]
        raise StepwellError(
            f"no_{ballot.kind.people}",
            f"{where} comes to nobody who is an active member, undecided and not excluded;"
            f" it names {', '.join(found) or 'nobody'}",
        )
    # A misspelt role beside others would ask, or exclude, fewer people than the graph means.
    for role in (*_roles(parties), *ballot.excluded_roles):
        if not roster.knows(role):
            message = f'@wf.roles gives None for "{role}"; for a role with no members, give []'
            raise StepwellError("unknown_role", message)
    replace_undecided(stage, seats, _roles(parties))
    # Fewer seats may need fewer approvals, but never none beyond those already given.
    given = sum(seat.weight for seat in stage.seats if seat.vote == "approved")
    stage.needed = max(threshold(stage), given + 1)
    return seats


def _roles(parties: Parties) -> list[str]:
    return list(dict.fromkeys(party["role"] for party in parties if party["kind"] == "role"))
