"""Checks the stored history against what was seen from outside, once all work should be over.

    violations = check(
        wf,
        starts=[Start("order", key="order-7")],
        oracle=lambda run: Ending("completed", ["start", "charge", "done"]),
        handlers={"shop.charge": ["receipt"]},
        max_attempts=lambda run, node: 3,
        calls=[Call(instance_id, "charge", visit=1, attempt=1)],
        effects=[Effect(instance_id, "charge", visit=1, name="receipt")],
        crashes=[Crash(began, ended, slots=1)],
    )
    assert not violations, "\\n".join(map(str, violations))

- `starts` are the keyed starts that were asked for. One whose call failed has `accepted=False`, and
  may exist or not. A keyed instance that nobody asked for is a violation.
- `oracle` is given every instance as a `Run`, children too. It says how that should have ended: an
  `Ending`, or a list of them where a race allows several. It must not use the engine's `decide`.
- `handlers` names the step types whose calls are recorded, each with the `once()` effects that a
  completed visit has made.
- `max_attempts` gives a visit's attempts, with those that an operator's retries have added.
- `calls` has an entry for each time that such a handler began, kept where no rollback reaches it.
  Pass None if there is no such record.
- `crashes` has an entry for each time that workers died or were kept from renewing their leases.
- `effects` has an entry for each row that `once()` committed, from a table with no unique key.

Each violation has a `code`, an `instance_id` and a `message`. The codes are those of
`stepwell doctor --deep`, which is run too, and these:

    start_lost, start_repeated, start_unasked   a key has no instance, several, or no start
    stuck                                       an instance has not ended
    wrong_ending                                it ended otherwise than the oracle says
    wrong_output                                its output differs, or one of its steps'
    call_missing                                an attempt has a result, and its handler never ran
    call_unrecorded                             a handler ran for an attempt that is not on record
    call_repeated                               two calls share an attempt
    too_many_calls                              a visit's calls exceed its `max_attempts`
    attempt_wasted                              uncalled attempts exceed one a crash and slot
    effect_lost, effect_repeated, effect_stray  an effect exists never, twice, or off the path

It reads the instances a page at a time, and keeps only the outside records in memory.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from stepwell.workflows.db.sql import among, texts
from stepwell.workflows.operations.upkeep import deep
from stepwell.workflows.operations.upkeep.deep import Violation
from stepwell.workflows.operations.upkeep.queries import integrity
from stepwell.workflows.store.tables import instances, step_runs

i, r = instances.c, step_runs.c

OF_WORKERS = ("lease_expired", "worker_timeout")  # the failures that no handler has given


class Start(NamedTuple):
    definition: str
    key: str
    instance_id: str | None = None  # if the caller was told
    accepted: bool = True


class Call(NamedTuple):
    instance_id: str
    node: str
    visit: int
    attempt: int
    resumes: bool = False  # after a wait, which is no new attempt


class Crash(NamedTuple):
    began: datetime
    ended: datetime
    slots: int  # for plain handlers, in the processes that it hit

    def explains(self, step):
        """Whether this attempt was lost, and was under way at the time."""
        return (
            is_lost(step)
            and (step.started_at or step.finished_at) <= self.ended
            and step.finished_at >= self.began
        )


def is_lost(step):
    return step.status == "failed" and step.error.code in OF_WORKERS


class Effect(NamedTuple):
    instance_id: str
    node: str
    visit: int
    name: str


class Ending(NamedTuple):
    """What is None is not compared. `path` has a node for each visit, the trigger and end too.

    `outputs` has each of those visits' output. `mock.ANY` may stand for an id or a time.
    """

    status: str
    path: list[str] | None = None
    output: dict[str, Any] | None = None
    failure: str | None = None  # its code
    outputs: list[dict[str, Any]] | None = None


@dataclass(slots=True)
class Run:
    """`steps` are the ended attempts in order, each with the columns of `stepwell_step_runs`."""

    id: str
    definition: str
    key: str | None
    owner: str
    subject_id: str
    input: dict[str, Any]
    trigger: dict[str, Any]
    parent_id: str | None
    status: str
    node: str
    failure: Any
    cancel_reason: str | None
    steps: list[Any]

    @property
    def visits(self):
        """The last attempt of each."""
        return list({step.number: step for step in self.steps}.values())

    @property
    def ending(self):
        visits = self.visits
        output = visits[-1].output if visits and visits[-1].step_type == "end" else None
        path, outputs = [step.node for step in visits], [step.output or {} for step in visits]
        return Ending(self.status, path, output or {}, self.failure and self.failure.code, outputs)


_PAGE = (
    select(*(i[name] for name in Run.__slots__ if name != "steps"))
    .where(i.id > bindparam("after"))
    .order_by(i.id)
    .limit(bindparam("limit"))
)
_STEPS = select(*(each for each in r if each.name != "input")).where(
    among(r.instance_id, texts("instances"))
)


def runs(wf):
    after = ""
    while True:
        with wf.runtime.database.open() as tx:
            integrity.freeze(tx)
            rows = tx.rows(_PAGE, after=after, limit=deep.PAGE)
            steps = _by_instance(tx.rows(_STEPS, instances=[row.id for row in rows]))
        for row in rows:
            yield Run(*row, sorted(steps[row.id], key=lambda step: (step.number, step.attempt)))
        if len(rows) < deep.PAGE:
            return
        after = rows[-1].id


def check(wf, *, starts, oracle, handlers, max_attempts, calls, effects, crashes):
    found = list(deep.violations(wf.runtime))
    called, made, keyed = _by_instance(calls or ()), _by_instance(effects), defaultdict(list)
    uncalled = []
    for run in runs(wf):
        if run.key is not None:
            keyed[run.definition, run.key].append(run.id)
        faults = [*_ending(run, oracle), *_effects(run, handlers, made.pop(run.id, []))]
        if calls is not None:
            own = called.pop(run.id, [])
            faults += _calls(run, own, max_attempts)
            for step in _uncalled(run, handlers, own):
                if is_lost(step):
                    uncalled.append(step)
                else:
                    faults.append(("call_missing", f"{_attempt(step)} {step.status} with no call"))
        found += [Violation(code, run.id, message) for code, message in faults]
    for instance_id in called.keys() | made.keys():
        found.append(Violation("start_lost", instance_id, "a handler ran, and it is not stored"))
    return [*found, *_wasted(wf, uncalled, crashes), *_starts(starts, keyed)]


def _by_instance(records):
    grouped = defaultdict(list)
    for record in records:
        grouped[record.instance_id].append(record)
    return grouped


def _starts(starts, keyed):
    asked = set()
    for start in starts:
        asked.add(name := (start.definition, start.key))
        stored = keyed.get(name, [])
        if start.accepted and not (start.instance_id in stored if start.instance_id else stored):
            yield Violation("start_lost", start.instance_id or "", f"{name} is not stored")
    for name, stored in keyed.items():
        if len(stored) > 1:
            yield Violation("start_repeated", stored[1], f"{name} has {len(stored)} instances")
        if name not in asked:
            yield Violation("start_unasked", stored[0], f"nobody started {name}")


def _ending(run, oracle):
    if run.status in ("running", "waiting"):
        yield "stuck", f"{run.definition} is still {run.status} at {run.node}"
        return
    wanted, ending = oracle(run), run.ending
    wanted = [wanted] if isinstance(wanted, Ending) else wanted
    fitting = [each for each in wanted if _agree(each, ending, "status", "path", "failure")]
    if not fitting:
        had, *due = ((each.status, each.path, each.failure) for each in (ending, *wanted))
        yield "wrong_ending", f"{run.definition} has {had}, and should have one of {due}"
    elif not any(_agree(each, ending, "output", "outputs") for each in fitting):
        yield "wrong_output", f"{run.definition}: {_first_difference(fitting[0], ending)}"


def _agree(wanted, ending, *parts):
    return all(getattr(wanted, part) in (None, getattr(ending, part)) for part in parts)


def _first_difference(wanted, ending):
    for node, due, given in zip(ending.path, wanted.outputs or (), ending.outputs, strict=False):
        if due != given:
            return f"{node} gave {given}, and should have given {due}"
    return f"it gave {ending.output}, and should have given {wanted.output}"


def _attempt(record):
    return record.node, record.visit, record.attempt


def _calls(run, calls, max_attempts):
    for call, times in Counter(calls).items():
        if times > 1:
            yield "call_repeated", f"{_attempt(call)} had {times} calls"
    for (node, visit, _), times in Counter((c.node, c.visit, c.resumes) for c in calls).items():
        if times > (most := max_attempts(run, node)):
            yield (
                "too_many_calls",
                f"visit {visit} of {node} had {times} calls, and may have {most}",
            )
    if run.status not in ("running", "waiting"):  # or else its live attempt is not logged yet
        begun = {_attempt(step) for step in run.steps if step.started_at}
        for attempt in sorted(set(map(_attempt, calls)) - begun):
            yield (
                "call_unrecorded",
                f"a handler ran for {attempt}, which never began in its history",
            )


def _uncalled(run, handlers, calls):
    called = set(map(_attempt, calls))
    charged = (step for step in run.steps if step.status in ("completed", "failed"))
    return [step for step in charged if step.step_type in handlers and _attempt(step) not in called]


def _wasted(wf, uncalled, crashes):
    """Each uncalled attempt needs a slot of its own in some crash. An async one is its own slot."""
    taken = {}

    def seat(step, tried):
        """Crashes may overlap, so one that has a slot may have to move to another."""
        for number, crash in enumerate(crashes):
            for slot in ((number, each) for each in range(crash.slots * crash.explains(step))):
                if slot not in tried:
                    tried.add(slot)
                    if slot not in taken or seat(taken[slot], tried):
                        taken[slot] = step
                        return True
        return False

    for step in uncalled:
        if wf.runtime.catalogue.get(step.step_type).is_async:
            excused = any(crash.explains(step) for crash in crashes)
        else:
            excused = seat(step, set())
        if not excused:
            message = f"{_attempt(step)} was charged with no call, and no crash has a slot for it"
            yield Violation("attempt_wasted", step.instance_id, message)


def _effects(run, handlers, effects):
    times = Counter((each.node, each.visit, each.name) for each in effects)
    visited = {(step.node, step.visit) for step in run.steps}
    for effect, number in times.items():
        if number > 1:
            yield "effect_repeated", f"{effect} exists {number} times"
        if effect[:2] not in visited and run.status not in ("running", "waiting"):
            yield "effect_stray", f"{effect} belongs to no visit of its path"
    for step in run.steps:
        for name in handlers.get(step.step_type, ()) if step.status == "completed" else ():
            if not times[step.node, step.visit, name]:
                yield "effect_lost", f"visit {step.visit} of {step.node} completed without {name}"
