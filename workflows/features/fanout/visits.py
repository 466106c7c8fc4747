"""A visit that fans out: its entry, each check of its children, and its end.

The entry only stores the items. Children are started by wait checks, which begin once the wait
has committed, so no child's end can be missed.
"""

from dataclasses import dataclass, replace
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...engine.execute.effects import LackingHere, check_depth, start_child
from ...engine.start.causes import BRANCHING
from ...engine.state import matching, operations
from ...language.errors import StepwellError
from ...language.jsondata import encode, loggable, plain, printable, shown
from ...steps.results import Complete, Effect, Signal, Wait
from ...steps.start_workflow import subject_id_of
from ...store import children, claims, definitions, effects
from ...store.rows import Failure
from ..people.authority import Authority
from . import queries, results
from .queries import Change, FanOut
from .subjects import LastSubjects
from .tables import Plan

WATCHER = "fan"  # stored in waits
MAX_ITEMS = 100_000
_STARTS_AT_ONCE = 100
_CHILD_LOCK_WAIT = 1.0  # seconds
_SUBJECT_CHECKS = 100  # in a long map, whose subject may hold its whole list


@dataclass(slots=True)
class OpenFan(Effect):
    plan: Plan
    items: Any

    def checked_items(self) -> list[Any]:
        if not isinstance(self.items, list):
            hint = "; a map's results are null when truncated" if self.items is None else ""
            message = f"items must be a list, not {shown(self.items)}{hint}"
            raise StepwellError("invalid_items", message)
        if len(self.items) > MAX_ITEMS:
            raise StepwellError(
                "too_many_items",
                f"there are {len(self.items)} items, over the limit of {MAX_ITEMS};"
                " map over batches of them",
            )
        items: list[Any] = plain(self.items, "items", "invalid_items")
        return items


@dataclass(slots=True)
class CloseFan(Effect):
    """Cancel the children of a visit that was left before they ended."""


def open_fan_out(attempt: Attempt, tx: Transaction, effect: OpenFan) -> Wait:
    state, items = attempt.state, effect.checked_items()
    if items:
        check_depth(attempt, effect.plan.children[0].definition)
    queries.create(tx, FanOut(state.id, state.steps, state.visit, effect.plan, len(items)), items)
    if "items" in (config := attempt.node.config):
        # Every wait check writes the logged input again, so it does without the items.
        logged = {key: attempt.scope().resolve(config[key]) for key in config if key != "items"}
        state.live_input = loggable(logged, attempt.runtime.settings.max_input_bytes)
    return Wait(watch=WATCHER, output={"count": len(items)})


def close_fan_out(attempt: Attempt, tx: Transaction, _: CloseFan) -> Complete:
    if (fan_out := queries.get(tx, attempt.state)) and fan_out.outcome is None:
        fan_out.outcome = "abandoned"
        progress = _Progress(attempt, tx, fan_out)
        progress.take_back_repaired()
        progress.cancel_the_rest("parent_moved_on")
        progress.save()
    return Complete()


def check_children(attempt: Attempt) -> Signal | None:
    """Note the children that have ended, and start as many others as there is room for."""
    runtime, state = attempt.runtime, attempt.state
    with runtime.database.open() as tx:
        fan_out = queries.get(tx, state)
        assert fan_out is not None
        if fan_out.outcome is None:
            _advance(attempt, tx, fan_out)
        if fan_out.outcome is None:
            return None
        output = results.output(tx, fan_out, runtime.settings.max_output_bytes)
    return Signal("child", payload={"outcome": fan_out.outcome, "output": output})


def _advance(attempt: Attempt, tx: Transaction, fan_out: FanOut) -> None:
    runtime, state = attempt.runtime, attempt.state
    progress = _Progress(attempt, tx, fan_out)
    if (
        fan_out.plan.names
    ):  # a repaired branch may win a race; a map's failures are too many to reread
        progress.take_back_repaired()
    progress.note_endings()
    if progress.room():
        _authorize(attempt, tx, fan_out, progress.room())
    elif not (progress.changes or progress.verdict()):
        return
    tx.atomic()
    effects.bound_idling(tx, attempt.timeout)
    progress.start_more()
    if not fan_out.running and fan_out.taken == fan_out.total and fan_out.winner is None:
        progress.take_back_repaired()

    # The parent is locked late, since a child that ends meanwhile cannot wake it, but before its
    # items and children, as a cancel or a skip locks them.
    effects.bound_idling(tx, runtime.settings.lease)
    if not claims.is_held(tx, state.id, state.token or ""):
        raise StepwellError("claim_lost", "the visit was cancelled or given up on")
    fan_out.outcome = progress.verdict()
    if fan_out.outcome:
        tx.limit_lock_waits(_CHILD_LOCK_WAIT)  # the check is then put back, freeing the worker
        progress.cancel_the_rest("sibling_failed" if fan_out.outcome == "failed" else "sibling_won")
    elif progress.room():
        matching.wake(runtime, tx, [state.id])
    progress.save()


def _authorize(attempt: Attempt, tx: Transaction, fan_out: FanOut, room: int) -> None:
    """Each new stretch loads the subject, to notice that it is gone or has changed hands."""
    runtime, stride = attempt.runtime, max(fan_out.total // _SUBJECT_CHECKS, 1)
    stretch, last = (fan_out.taken + room) // stride, runtime.local(LastSubjects)
    if attempt.origin.subject_type:
        if (
            fan_out.taken // stride != stretch
            or fan_out.plan.names
            or _gives_subject(attempt, tx, fan_out)
        ):
            attempt.load_subject()
        elif runtime.feature(Authority).authorizer:
            if last.allows(attempt, stretch):
                return
            attempt.load_subject()
            last.keep(attempt, stretch)
    attempt.authorize(attempt.node.type, attempt.context())


def _gives_subject(attempt: Attempt, tx: Transaction, fan_out: FanOut) -> bool:
    (child,) = fan_out.plan.children
    if child.subject != "same":
        return False
    found = definitions.in_effect(tx, child.definition, attempt.origin.owner)
    return found is None or bool(found.subject_type)


def start_item(attempt: Attempt, tx: Transaction, plan: Plan, index: int, item: Any) -> str | None:
    if plan.names:
        return start_child(attempt, tx, plan.children[index])
    (child,) = plan.children
    if plan.item_is_subject:
        child = replace(child, subject="field", subject_id=subject_id_of(item, "the item"))
    return start_child(attempt, tx, child, {"item": item, "index": index})


class _Progress:
    """Changes a fan-out in memory, until `save`."""

    def __init__(self, attempt: Attempt, tx: Transaction, fan_out: FanOut) -> None:
        self._attempt, self._tx, self._fan = attempt, tx, fan_out
        self.changes: dict[int, Change] = {}

    def verdict(self) -> str | None:
        fan_out = self._fan
        if fan_out.winner is not None:
            return "completed"
        if fan_out.must_stop:
            return "failed"
        if fan_out.running or fan_out.taken < fan_out.total:
            return None
        return "failed" if fan_out.failed else "completed"

    def room(self) -> int:
        fan_out = self._fan
        free = fan_out.plan.concurrency - len(fan_out.running)
        return 0 if self.verdict() else max(min(free, fan_out.total - fan_out.taken), 0)

    def start_more(self) -> None:
        fan_out, count = self._fan, min(self.room(), _STARTS_AT_ONCE)
        for row in queries.upcoming(self._tx, fan_out, count) if count else ():
            fan_out.taken += 1
            if fan_out.plan.item_is_subject and row.item == queries.ERASED_ITEM:
                self._erased(row.position, None)
                continue
            try:
                child_id = start_item(self._attempt, self._tx, fan_out.plan, row.position, row.item)
            except (DatabaseUnavailable, LackingHere):
                raise
            except StepwellError as error:
                if error.code == BRANCHING:  # or a runaway would end with no failed instance
                    raise
                self._failed(row.position, None, Failure(error.code, printable(error.message)))
                if self.verdict():
                    return
            else:
                assert child_id is not None
                self._runs(row.position, child_id)

    def note_endings(self) -> None:
        """In the order in which they ended, since that decides who wins."""
        fan_out = self._fan
        found = {row.id: row for row in children.standing(self._tx, list(fan_out.running))}
        for child_id in [each for each in fan_out.running if each not in found]:
            self._erased(fan_out.running.pop(child_id), child_id)
        ended = (row for row in found.values() if row.ended_at)
        for child in sorted(ended, key=lambda row: (row.ended_at, fan_out.running[row.id])):
            self._ended(fan_out.running.pop(child.id), child)

    def take_back_repaired(self) -> None:
        """A failed child that has been retried or skipped by hand counts by its new end."""
        fan_out = self._fan
        if fan_out.failed and (repaired := queries.revived(self._tx, fan_out)):
            for row in repaired:
                fan_out.failed -= 1
                self._runs(row.position, row.child_id)
            self.note_endings()

    def cancel_the_rest(self, reason: str) -> None:
        for child_id in sorted(self._fan.running):
            operations.cancel_if_active(self._attempt.runtime, self._tx, child_id, reason)
        self.note_endings()

    def save(self) -> None:
        queries.save(self._tx, self._fan, list(self.changes.values()))

    def _runs(self, position: int, child_id: str) -> None:
        self._fan.running[child_id] = position
        self.changes[position] = Change(position, "running", child_id)

    def _ended(self, position: int, child: children.Standing) -> None:
        fan_out, state = self._fan, self._attempt.state
        state.chain = min(state.chain, child.chain)  # the child's pause is its parent's too
        if child.status == "completed":
            decided = fan_out.outcome or fan_out.must_stop
            if fan_out.plan.first_wins and fan_out.winner is None and not decided:
                fan_out.winner = position
            output = child.output or {}
            fan_out.completed += 1
            fan_out.result_bytes += len(encode(output))
            self.changes[position] = Change(position, "completed", child.id, output)
        elif child.failure:
            self._failed(position, child.id, child.failure)
        elif fan_out.outcome:
            self.changes[position] = Change(position, "cancelled", child.id)
        elif child.cancel_reason == operations.ERASED:
            self._erased(position, child.id)
        else:
            reason = f": {child.cancel_reason}" if child.cancel_reason else ""
            failure = Failure("child_cancelled", f"the child was cancelled{reason}")
            self._failed(position, child.id, failure)

    def _erased(self, position: int, child_id: str | None) -> None:
        self._fan.erased += 1
        self._failed(position, child_id, Failure("child_missing", "the child was erased"))

    def _failed(self, position: int, child_id: str | None, failure: Failure) -> None:
        self._fan.failed += 1
        self.changes[position] = Change(position, "failed", child_id, failure=failure)
