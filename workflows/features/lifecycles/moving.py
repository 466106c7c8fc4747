"""Making a transition, under the subject's lock."""

from dataclasses import dataclass
from datetime import UTC
from typing import Any

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...engine.state import commands as c
from ...engine.state import matching
from ...language.fields import read_value
from ...language.jsondata import shown
from ...steps.context import StepContext
from ...steps.results import Complete, Effect, Fail
from ...store import definitions
from ...store.keys import digest
from ...store.rows import subject_key
from ...subjects.sources import AdaptedSource, MappedSource, Reader, Subject
from . import queries
from .machines import Denial, Lifecycle, Move, Rule


@dataclass(slots=True)
class MakeTransition(Effect):
    lifecycle: Lifecycle
    name: str
    ctx: StepContext

    @property
    def rule(self) -> Rule | None:
        return self.lifecycle.rules[self.name]

    @property
    def subject_id(self) -> str:
        return self.ctx.subject_id or ""

    @property
    def lock_key(self) -> str:
        return digest(self.lifecycle.source.name, self.subject_id, self.lifecycle.name)

    def state_of(self, subject: Subject | None) -> Any:
        field = self.lifecycle.field
        if field is None or subject is None:
            return None
        return read_value(subject.fields[field], subject.raw(field), UTC)

    def wrong_state(self, subject: Subject | None) -> Denial | None:
        rule, state = self.rule, self.state_of(subject)
        if rule is None or state in rule.sources:
            return None
        wanted = " or ".join(sorted(map(shown, rule.sources)))
        message = (
            f"{self.name} needs {self.lifecycle.field} to be {wanted}, but it is {shown(state)}"
        )
        return Denial("wrong_state", message)

    def result(self, denial: Denial | None) -> Complete | Fail:
        output = {"transition": self.name}
        if denial is None:
            return Complete("transitioned", output)
        if "denied" in self.ctx.graph_node.edges:
            return Complete("denied", output | {"code": denial.code, "message": denial.message})
        return Fail(f"transition_denied:{denial.code}", denial.message, denial.retryable, output)


def announce(runtime: Runtime, effect: MakeTransition) -> None:
    """Commit that this visit is about to write through an adapter, if it may."""
    source, rule = effect.lifecycle.source, effect.rule
    if rule is None or effect.ctx.simulating or not isinstance(source, AdaptedSource):
        return
    with runtime.database.open() as tx:
        mover = queries.lock(tx, effect.lock_key)
        subject = source.load(Reader(runtime.database, tx), effect.subject_id)
        if effect.state_of(subject) in rule.sources:
            mover = effect.ctx.idempotency_key
        queries.note(tx, effect.lock_key, mover)


def perform(attempt: Attempt, tx: Transaction, effect: MakeTransition) -> Complete | Fail:
    source = effect.lifecycle.source
    reader = Reader(attempt.runtime.database, tx)
    if isinstance(source, AdaptedSource):
        denial = _move_adapted(attempt, tx, reader, effect)
    else:
        if isinstance(source, MappedSource):
            source.mapped.get(reader.session, effect.subject_id, lock=True)
        else:
            queries.lock_record(tx, source.name, effect.subject_id)
        denial = _move(attempt, tx, reader, effect, _load(attempt, reader, effect))
    if denial is None:
        changed = subject_key(source.name, effect.subject_id)
        matching.wake_waiters_on_commit(attempt.runtime, tx, c.SUBJECT_CHANGED, changed)
    return effect.result(denial)


def _move_adapted(
    attempt: Attempt, tx: Transaction, reader: Reader, effect: MakeTransition
) -> Denial | None:
    mover = queries.lock(tx, effect.lock_key)
    subject, rule = _load(attempt, reader, effect), effect.rule
    state, noted = effect.state_of(subject), mover == effect.ctx.idempotency_key
    made_earlier = noted and rule and state == rule.arrived and state not in rule.sources
    denial = None if made_earlier else _move(attempt, tx, reader, effect, subject)
    queries.note(tx, effect.lock_key, mover if denial and not noted else "")
    return denial


def _load(attempt: Attempt, reader: Reader, effect: MakeTransition) -> Subject:
    subject_type, owner = effect.lifecycle.source.name, attempt.origin.owner
    return attempt.runtime.subjects.load(reader, subject_type, effect.subject_id, owner)


def _move(
    attempt: Attempt, tx: Transaction, reader: Reader, effect: MakeTransition, subject: Subject
) -> Denial | None:
    lifecycle, rule, state = effect.lifecycle, effect.rule, effect.state_of(subject)
    if denial := effect.wrong_state(subject):
        return denial
    if lifecycle.ask:
        ctx = effect.ctx
        move = Move(
            transition=effect.name,
            lifecycle=lifecycle.name,
            subject=subject.value,
            subject_id=subject.id,
            state=state,
            reason=ctx.config.get("reason") or _default_reason(attempt, tx),
            actor=ctx.actor,
            owner=ctx.owner,
            idempotency_key=ctx.idempotency_key,
            session=reader.session,
        )
        answer = lifecycle.ask(move)
        if isinstance(answer, Denial):
            return answer
        if answer is False or (rule and answer is not True):
            return move.deny("refused")
    if rule and lifecycle.field:
        lifecycle.source.write(reader, subject.id, lifecycle.field, rule.target)
    return None


def _default_reason(attempt: Attempt, tx: Transaction) -> str:
    number = definitions.version(tx, attempt.origin.version_id).number
    return f"workflow {attempt.origin.definition} v{number} #{attempt.state.id}"
