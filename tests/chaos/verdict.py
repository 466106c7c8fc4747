"""Giving the checker what was seen from outside."""

from collections import Counter
from datetime import timedelta

from sqlalchemy import func, select, update

from stepwell.workflows.store.tables import definitions, instances, step_runs
from tests.proof import checker

from . import flows, steps

_PAYING = ("pay", "async_pay", "flaky_pay", "hold", "async_hold")
HANDLERS = {"chaos.quick": []} | {f"chaos.{name}": ["pay"] for name in _PAYING}
_MINUTE = timedelta(minutes=1)
_CHILDREN = {"parent": 1, "map": len(flows.ITEMS)}

i = instances.c


def judge(site, load, result, settle):
    slots = _stop_schedules(site)
    settle()
    with site.calls() as file:
        calls = [checker.Call(*call[:4]) for call in steps.calls(file)]
    effects = [checker.Effect(*row, "pay") for row in site.read(select(steps.effects))]
    found = checker.check(
        site.wf,
        starts=load.starts + slots,
        oracle=_oracle,
        handlers=HANDLERS,
        calls=calls,
        effects=effects,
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
            "once() effects": len(effects),
            "start and emit messages": load.messages,
            "messages that the producer repeated": load.resent,
            "commit replies cut": len(site.cluster.proxy.cuts) if site.cluster else 0,
        }
    )


def _oracle(run):
    return checker.Ending("completed", flows.path(run.definition, run.input.get("n")))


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
