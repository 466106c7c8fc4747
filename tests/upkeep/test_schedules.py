"""Previews and backfills."""

from datetime import UTC, datetime, timedelta

import pytest

from stepwell import StepwellError
from stepwell.workflows.engine.background import schedules
from tests.engine.conftest import MONDAY
from tests.engine.steering import at_once
from tests.engine.test_schedules import HOUR, scheduled
from tests.support.graphs import chain, node, publish
from tests.upkeep.support import DAY, MONTH
from tests.webhooks_in.senders import SQLITE_ONLY

HOURLY, DAILY = scheduled(cron="0 * * * *"), scheduled(cron="0 9 * * *")


def ran(wf):
    return sorted(datetime.fromisoformat(each.trigger["at"]) for each in wf.instances.list())


def hours(*numbers):
    return [MONDAY + n * HOUR for n in numbers]


@SQLITE_ONLY
def test_a_preview_lists_the_very_slots_that_then_run(wf, harness):
    harness.jump(datetime(2027, 3, 26, 12, tzinfo=UTC))
    publish(wf, "flow", scheduled(cron="30 2 * * *", timezone="Europe/Bratislava"))
    slots = wf.schedules.preview("flow", count=3)
    assert [f"{at:%d %H:%M%z}" for at in slots] == [
        "27 02:30+0100",
        "28 03:00+0200",
        "29 02:30+0200",
    ]
    harness.travel(3 * DAY)
    assert ran(wf) == slots


@SQLITE_ONLY
def test_a_draft_or_a_graph_is_previewed_whatever_its_other_faults(wf, harness):
    publish(wf, "flow", DAILY)
    draft = chain(node("work", "absent.type"), trigger={"trigger": "schedule", "cron": "0 * * * *"})
    with pytest.raises(StepwellError, match="no_draft"):
        wf.schedules.preview("flow", draft=True)
    wf.definitions.save_draft("flow", draft)
    assert wf.schedules.preview("flow", count=2) == hours(0, 24)
    assert wf.schedules.preview("flow", count=2, draft=True) == hours(0, 1)
    assert wf.schedules.preview_graph(draft, count=1, since=MONDAY - HOUR) == hours(-1)


@SQLITE_ONLY
def test_bad_arguments_are_refused_with_the_cause(wf, harness):
    publish(wf, "flow", HOURLY), publish(wf, "manual", chain())
    wf.definitions.retire(publish(wf, "retired", HOURLY))
    wf.owners.pause("acme"), publish(wf, "flow", HOURLY, owner="acme")
    preview, backfill, past = wf.schedules.preview, wf.schedules.backfill, (MONDAY - DAY, MONDAY)
    for fault, attempt in {
        "not_scheduled: manual": lambda: preview("manual"),
        "not_scheduled": lambda: backfill("manual", *past),
        "count must be": lambda: preview("flow", count=1001),
        "since must be a datetime with a time zone": lambda: preview(
            "flow", since=MONDAY.replace(tzinfo=None)
        ),
        "invalid_graph(?s:.*)cron": lambda: wf.schedules.preview_graph(
            scheduled(cron="61 * * * *")
        ),
        "invalid_graph": lambda: wf.schedules.preview_graph([]),
        "since must be before": lambda: backfill("flow", MONDAY, MONDAY),
        "too_many_slots": lambda: backfill("flow", MONDAY - 1001 * HOUR, MONDAY),
        "definition_not_active": lambda: backfill("retired", *past),
        "owner_paused": lambda: backfill("flow", *past, owner="acme"),
        "unknown_definition": lambda: wf.for_owner("other").schedules.backfill("flow", *past),
    }.items():
        with pytest.raises(StepwellError, match=fault):
            attempt()
    assert wf.definitions.slots("flow") == []


def test_a_backfill_starts_each_missed_slot_once_even_after_its_key_has_expired(wf, harness):
    publish(wf, "flow", HOURLY)
    harness.jump(3 * HOUR)
    harness.drain()
    span = (MONDAY - HOUR, MONDAY + 4 * HOUR)
    planned = wf.schedules.backfill("flow", *span, dry=True)
    harness.jump(HOUR / 2)
    assert (planned.started, ran(wf)) == (hours(-1, 0, 1, 2), hours(3))
    results = at_once(*[lambda: wf.schedules.backfill("flow", *span)] * 2)
    assert sorted(len(each.started) for each in results) == [0, 4]
    harness.drain()
    harness.jump(2 * MONTH)
    again = wf.schedules.backfill("flow", MONDAY - HOUR, MONDAY + 9 * HOUR)
    assert (again.started, again.already_run) == ([], hours(-1, 0, 1, 2, 3))
    assert ran(wf) == hours(-1, 0, 1, 2, 3)


def test_a_backfill_starts_one_instance_for_each_subject(wf, harness):
    for n in range(3):
        wf.subjects.put("ticket", n, {"state": "new" if n else "done"})
    new = {"field": "subject.state", "op": "equals", "value": "new"}
    publish(wf, "flow", scheduled(cron="0 9 * * *", for_each={"where": new}), "ticket")
    wf.schedules.backfill("flow", MONDAY - 2 * DAY, MONDAY)
    harness.drain()
    assert ran(wf) == hours(-48, -48, -24, -24)


def test_the_rest_of_a_long_outage_stays_on_record(wf, harness, monkeypatch):
    monkeypatch.setattr(schedules, "_SKIPS_LISTED", 1)
    publish(wf, "flow", HOURLY)
    harness.jump(6 * HOUR)
    harness.drain()
    wf.schedules.backfill("flow", *hours(1, 3))
    assert [(s.at, s.status, s.through) for s in reversed(wf.definitions.slots("flow"))] == [
        (*hours(1), "backfilled", None),
        (*hours(2), "backfilled", None),
        (*hours(3), "skipped", *hours(5)),
        (*hours(6), "started", None),
    ]


def test_slots_whose_history_is_pruned_are_not_run_again(wf, harness):
    publish(wf, "flow", DAILY)
    harness.travel(4 * DAY)
    age = DAY - timedelta(minutes=1)
    assert [wf.prune(age, dry=dry).slots for dry in (True, False, False)] == [2, 2, 0]
    with pytest.raises(StepwellError, match="slots_pruned.*2027-01-07T09:00"):
        wf.schedules.backfill("flow", MONDAY, MONDAY + 2 * DAY)


@SQLITE_ONLY
def test_slots_that_one_per_subject_would_swallow_are_backfilled_only_one_by_one(wf, harness):
    trigger = {"trigger": "schedule", "cron": "0 * * * *", "for_each": {}}
    publish(wf, "flow", chain(trigger=trigger, settings={"one_per_subject": "skip"}), "ticket")
    with pytest.raises(StepwellError, match="too_many_slots.*one by one"):
        wf.schedules.backfill("flow", MONDAY - 3 * HOUR, MONDAY)
    assert wf.schedules.backfill("flow", MONDAY - HOUR, MONDAY).started == hours(-1)
