"""Pages of instances agree with a plain filter over all of them."""

import random
from datetime import timedelta
from itertools import product

import pytest
from sqlalchemy import select, text, update

from stepwell import StepwellError
from stepwell.workflows.store import derived, history
from stepwell.workflows.store.tables import definitions, instances
from tests.engine.conftest import MONDAY
from tests.support.graphs import chain, node, publish
from tests.upkeep.support import call, waiting

KEYS = ["quick", "waits", "fails", "calls"]
CODES = ["no", "no_way", 'no","message":"é']
UPDATES_NOT_IN_PLACE = (
    "SELECT n_tup_upd - n_tup_hot_upd FROM pg_stat_user_tables WHERE relname = 'stepwell_instances'"
)


def matches(row, name, value):
    paused = row.ended_at is None and (row.paused_at is not None or row.definition == "waits")
    special = {
        "since": lambda: row.created_at >= value,
        "until": lambda: row.created_at < value,
        "active": lambda: row.ended_at is None,
        "paused": lambda: paused,
        "failure_code": lambda: row.failure is not None and row.failure.code == value,
    }
    return special.get(name, lambda: getattr(row, name) == value)()


def test_any_filters_give_each_match_once_and_in_order(wf, harness):
    chance = random.Random(0)
    wf.step("t.fail")(lambda ctx: ctx.fail(chance.choice(CODES), "no"))
    graphs = [chain(), waiting(), chain(node("work", "t.fail")), chain(call("waits", wait=True))]
    for key, graph in zip(KEYS, graphs, strict=True):
        publish(wf, key, graph, "ticket")
    for n, owner in enumerate([None, "a", "b"]):
        wf.subjects.put("ticket", n, {}, owner)
    for n in range(50):
        started = wf.start(chance.choice(KEYS), ("ticket", n % 3), key=n % 17)
        if n % 7 == 0 and started.created:
            wf.instances.cancel(started.id)
        if n % 10 == 0:
            harness.travel(timedelta(hours=1))
    i = instances.c
    with wf.runtime.database.open() as tx:
        tx.run(update(instances).where(i.subject_id == "0").values(token="claimed by a worker"))
        tx.run(update(instances).where(i.ended_at.is_not(None)).values(token=None))
        tx.run(update(instances).where(i.subject_id == "1").values(paused_at=MONDAY))
        tx.run(update(instances).where(i.owner == "b").values(created_at=MONDAY))  # a tie
        tx.run(update(definitions).where(definitions.c.key == "waits").values(paused_at=MONDAY))
        ready = (i.status == "waiting") & (i.key < "3")
        tx.run(update(instances).where(ready).values(status="running"))
        tx.run(update(instances).values(derived.of(i)))
        rows = sorted(tx.run(select(instances)), key=lambda row: (row.created_at, row.id))
        columns = ["definition", "status", "owner", "subject_id", "key", "parent_id", "node"]
        pools = {name: [getattr(r, name) for r in rows if getattr(r, name)] for name in columns}
        pools |= {name: [row.created_at for row in rows] for name in ("since", "until")}
        pools |= {"active": ["true"], "paused": ["true"], "failure_code": CODES}
        pools["version_id"] = [row.version_id for row in rows]
        found = 0
        for more, first in product(range(3), pools):
            names = [first, *chance.sample(sorted(pools), more)]
            equal = {name: chance.choice(pools[name]) for name in names}
            expected = [r.id for r in rows if all(matches(r, *each) for each in equal.items())]
            forward, back = [], []
            while page := history.ids(tx, equal, after=forward[-1] if forward else None, limit=24):
                forward += page
            while page := history.find(tx, equal, before=back[-1] if back else None, limit=24):
                back += [row.id for row in page]
            assert forward == back[::-1] == expected, equal
            assert history.count(tx, equal) == len(expected), equal
            found += bool(expected)
    assert found > 20


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_page_is_planned_for_its_values_however_often_it_is_asked_for(wf):
    with wf.runtime.database.open() as tx:
        for _ in range(7):
            history.find(tx, {"owner": "a", "node": "work"})
            history.runs_of(tx, "none")
        all_prepared = tx.run(text("SELECT statement FROM pg_prepared_statements")).scalars()
        (prepared,) = (each for each in all_prepared if "version_num" not in each)
    assert "stepwell_step_runs" in prepared


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_index_keeps_a_step_from_being_written_in_place(wf, harness):
    def moved():
        with wf.runtime.database.open() as tx:
            tx.run(text("SELECT pg_stat_force_next_flush()"))
            return tx.run(text(UPDATES_NOT_IN_PLACE)).scalar()

    wf.start(publish(wf, "flow", chain(*(node(f"n{n}", "t.echo") for n in range(40)))))
    before = moved()
    harness.drain()
    assert 0 < moved() - before < 20


def test_a_page_can_follow_an_instance_that_has_been_deleted(make):
    wf = make(dispatch="inline")
    first = wf.start(publish(wf, "flow", waiting())).id
    gone = wf.start(publish(wf, "quick", chain())).id
    wf.start("flow")
    assert wf.prune(timedelta()).instances == 1
    assert [each.id for each in wf.instances.list(before=gone)] == [first]
    with pytest.raises(StepwellError, match="unknown_instance"):
        wf.instances.list(before="nonsense")
