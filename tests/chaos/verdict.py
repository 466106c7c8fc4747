"""Giving the checker what was seen from outside."""

from collections import Counter
from datetime import timedelta
from functools import partial
from unittest.mock import ANY

from sqlalchemy import func, select, update

from stepwell.workflows.store.tables import definitions, instances, step_runs
from tests.proof import checker

from . import flows, steps
from .site import ATTEMPTS

_PAYING = ("pay", "async_pay", "flaky_pay", "hold", "async_hold")
_SINGLE = ("chaos.single", "chaos.single_hold")  # with `max_attempts: 1`
HANDLERS = {each: [] for each in ("chaos.quick", *_SINGLE)}
HANDLERS |= {f"chaos.{name}": ["pay"] for name in _PAYING}
_OF_SINGLES = ("single", "single-hold", "fatal")
_MINUTE = timedelta(minutes=1)
_CHILDREN = {"parent": 1, "expiring-parent": 1, "map": len(flows.ITEMS)}

i = instances.c


def judge(site, load, result, crashes, settle):
    slots = _stop_schedules(site)
    settle()
    with site.calls() as file:
        calls = [checker.Call(*call[:4]) for call in steps.calls(file)]
    effects = [checker.Effect(*row, "pay") for row in site.read(select(steps.effects))]
    found = checker.check(
        site.wf,
        starts=load.starts + slots,
        oracle=partial(oracle, load.cancelled, crashes),
        handlers=HANDLERS,
        max_attempts=_max_attempts,
        calls=calls,
        effects=effects,
        crashes=crashes,
    )
    result.violations += map(str, found)
    result.violations += [*_unheard(site), *_faults_of_children(site)]
    result.violations += [f"refused: {each.message}" for each in site.wf.refused.list()]
    result.counts.update(
        {
            "instances": site.count(),
            "accepted starts": len(load.starts),
            "schedule slots": len(slots),
            "attempts": site.read(select(func.count()).select_from(step_runs))[0][0],
            "handler calls": len(calls),
            "handler calls repeated": len(calls) - len({call[:3] for call in calls}),
            "instances with one attempt": site.count(i.definition.in_(_OF_SINGLES)),
            "of those, failed": site.count(i.definition.in_(_OF_SINGLES), i.status == "failed"),
            "once() effects": len(effects),
            "start and emit messages": load.messages,
            "messages that the producer repeated": load.resent,
            "commit replies cut": len(site.cluster.proxy.cuts) if site.cluster else 0,
        }
    )


def oracle(cancelled, crashes, run):
    visits = run.visits
    whole = flows.ending(run.definition, run.input, {step.node: step.attempt for step in visits})

    def broken_off(status, failure=None, length=2):
        outputs = [*whole.outputs[: length - 1], ANY]
        return checker.Ending(status, whole.path[:length], {}, failure, outputs)

    last = visits[-1]
    if last.step_type in _SINGLE and any(crash.explains(last) for crash in crashes):
        return broken_off("failed", last.error.code, len(visits))
    if run.id in cancelled or run.definition == "waiting":  # by its parent's deadline, if not by us
        return broken_off("cancelled")
    if run.definition in ("expiring", "expiring-parent"):
        return broken_off("failed", "deadline_exceeded")
    return whole


def _max_attempts(run, node):
    return 1 if any(s.node == node and s.step_type in _SINGLE for s in run.steps) else ATTEMPTS


def _stop_schedules(site):
    """Gives a start for each slot that they have had."""
    d = definitions.c
    with site.wf.runtime.database.open() as tx:
        tx.atomic()
        locked = select(d.key, d.next_slot_at).where(d.key.in_(flows.SCHEDULES)).with_for_update()
        upcoming = tx.run(locked).all()
        tx.run(update(definitions).values(next_slot_at=None))
    return [
        checker.Start(key, (site.first_slot + minutes * _MINUTE).isoformat())
        for key, at in upcoming
        for minutes in range((at - site.first_slot) // _MINUTE)
    ]


def _unheard(site):
    heard = set((site.folder / "heard").read_text().split())
    for (instance_id,) in site.read(select(i.id).where(i.definition == "retry")):
        if instance_id not in heard:
            yield f"no listener heard that a step of {instance_id} had failed"


def _faults_of_children(site):
    children = Counter(row[0] for row in site.read(select(i.parent_id)))
    for parent, key in site.read(select(i.id, i.definition).where(i.definition.in_(_CHILDREN))):
        if children[parent] != _CHILDREN[key]:
            yield f"{parent} of {key} has {children[parent]} children"
