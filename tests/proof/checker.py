"""Checks the stored history against what was seen from outside, once all work should be over.

    violations = check(
        wf,
        starts=[Start("order", key="order-7")],
        oracle=lambda run: Ending("completed", ["start", "charge", "done"]),
        handlers={"shop.charge": ["receipt"]},
        calls=[Call(instance_id, "charge", visit=1, attempt=1)],
        effects=[Effect(instance_id, "charge", visit=1, name="receipt")],
    )
    assert not violations, "\\n".join(map(str, violations))

- `starts` are the keyed starts that were asked for. One whose call failed has `accepted=False`, and
  may exist or not. A keyed instance that nobody asked for is a violation.
- `oracle` is given every instance as a `Run`, children too. It says how that should have ended: an
  `Ending`, or a list of them where a race allows several. It must not use the engine's `decide`.
- `handlers` names the step types whose calls are recorded, each with the `once()` effects that a
  completed visit has made.
- `calls` has an entry for each time that such a handler began, kept where no rollback reaches it.
  Pass None if there is no such record.
- `effects` has an entry for each row that `once()` committed, from a table with no unique key.

Each violation has a `code`, an `instance_id` and a `message`. The codes are those of
`stepwell doctor --deep`, which is run too, and these:

    start_lost, start_repeated, start_unasked   a key has no instance, several, or no start
    stuck                                       an instance has not ended
    wrong_ending                                it ended otherwise than the oracle says
    call_missing                                an attempt completed, and its handler never ran
    advanced_twice                              a handler ran for a visit that is not on the path
    effect_lost, effect_repeated, effect_stray  an effect exists never, twice, or off the path

It reads the instances a page at a time, and keeps only the outside records in memory.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from stepwell.workflows.store import integrity
from stepwell.workflows.store.sql import among, texts
from stepwell.workflows.store.tables import instances, step_runs
from stepwell.workflows.upkeep import deep
from stepwell.workflows.upkeep.deep import Violation

i, r = instances.c, step_runs.c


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


class Effect(NamedTuple):
    instance_id: str
    node: str
    visit: int
    name: str


class Ending(NamedTuple):
    """What is None is not compared. `path` has a node for each visit, the trigger and end too."""

    status: str
    path: list[str] | None = None
    output: dict[str, Any] | None = None
    failure: str | None = None  # its code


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
        path = [step.node for step in visits]
        return Ending(self.status, path, output or {}, self.failure and self.failure.code)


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
            steps = integrity.by_instance(tx, _STEPS, [row.id for row in rows])
        for row in rows:
            yield Run(*row, sorted(steps[row.id], key=lambda step: (step.number, step.attempt)))
        if len(rows) < deep.PAGE:
            return
        after = rows[-1].id


def check(wf, *, starts, oracle, handlers, calls, effects):
    found = list(deep.violations(wf.runtime))
    called, made, keyed = _by_instance(calls or ()), _by_instance(effects), defaultdict(list)
    for run in runs(wf):
        if run.key is not None:
            keyed[run.definition, run.key].append(run.id)
        faults = [*_ending(run, oracle), *_effects(run, handlers, made.pop(run.id, []))]
        if calls is not None:
            faults += _calls(run, handlers, called.pop(run.id, []))
        found += [Violation(code, run.id, message) for code, message in faults]
    for instance_id in called.keys() | made.keys():
        found.append(Violation("start_lost", instance_id, "a handler ran, and it is not stored"))
    return found + list(_starts(starts, keyed))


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
    for each in [wanted] if isinstance(wanted, Ending) else wanted:
        if all(part in (None, actual) for part, actual in zip(each, ending, strict=True)):
            return
    yield "wrong_ending", f"{run.definition} has {ending}, and should have {wanted}"


def _calls(run, handlers, calls):
    called = {(call.node, call.visit, call.attempt) for call in calls}
    for step in run.steps:
        attempt = (step.node, step.visit, step.attempt)
        if step.status == "completed" and step.step_type in handlers and attempt not in called:
            yield "call_missing", f"{attempt} completed, and its handler never ran"
        called.discard(attempt)
    if run.status not in ("running", "waiting"):  # or else its live attempt is not logged yet
        for attempt in sorted(called):
            yield "advanced_twice", f"a handler ran for {attempt}, which is not in its history"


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
