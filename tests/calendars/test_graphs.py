from datetime import UTC, datetime, time, timedelta
from types import SimpleNamespace

import pytest

from tests.calendars.support import OFFICE, at, business
from tests.language.support import refused
from tests.support.graphs import chain, node, publish

SHOP = "opening_hours:shop"


def delay(calendar=SHOP):
    return chain(node("pause", "delay", {"for": business(2, "hours", calendar)}))


def due_at(wf, harness, owner=None):
    started = wf.start("flow", owner=owner)
    harness.drain()
    instance = wf.instances.get(started.id)
    if instance.failure:
        return instance.failure.code
    return datetime.fromisoformat(instance.steps[-1].output["due_at"])


def daily(hour):
    def openings(day):
        opens = datetime.combine(day, time(hour), UTC)
        return [
            (opens + timedelta(minutes=30), opens + timedelta(hours=1)),
            (opens, opens + timedelta(hours=1)),
        ]

    return SimpleNamespace(zone=UTC, openings=openings)


def test_an_escalation_on_a_sparse_calendar_fires_once_on_time(wf, harness):
    wf.calendars.put("shop", hours={"tue": ["08:00-17:00"]})
    publish(wf, "chase", chain())
    chase = {"type": "start_workflow", "definition": "chase"}
    level = {"after": business(10, "hours"), "actions": [chase]}
    waiting = node("wait", "wait", {"event": "answered"}, escalations=[level])
    publish(wf, "flow", chain(waiting, settings={"calendar": SHOP}))
    harness.travel(at("01-06T12:00"))
    wf.start("flow")

    harness.travel(at("01-19T08:59:59"))
    assert wf.instances.count(definition="chase") == 0
    harness.travel(at("01-19T09:00"))
    assert wf.instances.count(definition="chase") == 1
    harness.travel(timedelta(days=60))
    assert wf.instances.count(definition="chase") == 1


def test_another_processs_edit_applies_only_to_later_due_times(wf, make, harness):
    wf.calendars.put("shop", OFFICE)
    publish(wf, "flow", delay())
    assert due_at(wf, harness) == at("01-04T11:00")

    make().calendars.put("shop", {"tue": ["08:00-17:00"]})

    assert due_at(wf, harness) == at("01-05T10:00")
    harness.travel(at("01-04T11:00"))
    assert wf.instances.count(status="completed") == 1


def test_an_app_wide_graph_counts_in_each_owners_hours(wf, harness):
    wf.calendars.put("shop", OFFICE, owner="acme")
    wf.calendars.put("shop", OFFICE, timezone="America/New_York", owner="globex")
    publish(wf, "flow", delay())

    assert due_at(wf, harness, "acme") == at("01-04T11:00")
    assert due_at(wf, harness, "globex") == at("01-04T16:00")
    assert due_at(wf, harness, "initech") == "calendar_missing"

    wf.calendars.put("shop", {"mon": ["12:00-24:00"]})
    (failed,) = wf.instances.list(status="failed")
    wf.instances.retry(failed.id)
    harness.drain()
    assert wf.instances.get(failed.id).steps[-1].output["due_at"] == "2027-01-04T14:00:00+00:00"


def test_publishing_knows_only_the_calendars_that_the_owner_can_use(wf):
    wf.calendars.put("shop", OFFICE, owner="acme")

    (foreign,) = wf.for_owner("globex").validate(delay("opening_hours:shap")).errors
    (misspelt,) = wf.validate(delay("opening_hours:shap")).errors

    assert wf.for_owner("acme").validate(delay()).valid
    assert not wf.for_owner("globex").validate(delay()).valid
    assert (foreign.code, "shop" in foreign.message) == ("unknown_calendar", False)
    assert f'did you mean "{SHOP}"' in misspelt.message


def test_a_trigger_condition_counts_in_the_calendar(wf, harness):
    wf.calendars.put("shop", {"tue": ["08:00-17:00"]})
    soon = {"field": "input.at", "op": "before", "value": {"relative": business(1, "hours", SHOP)}}
    inputs = [{"name": "at", "type": "datetime"}]
    publish(wf, "flow", chain(trigger={"trigger": "manual", "inputs": inputs, "condition": soon}))

    assert wf.start("flow", input={"at": at("01-05T08:59")}).created
    assert not wf.start("flow", input={"at": at("01-05T09:00")}).created


def test_a_host_calendar_may_differ_by_owner(wf, harness):
    wf.calendar("desk", daily(10))
    wf.calendar("rota")({"acme": daily(12)}.get)
    publish(wf, "flow", delay("rota"))

    assert wf.calendars.add("desk", harness.now, business(2, "hours")) == at("01-05T11:00")
    assert due_at(wf, harness, "acme") == at("01-05T13:00")
    assert due_at(wf, harness, "globex") == "calendar_missing"


@pytest.mark.parametrize(
    "opening",
    [
        (time(9), time(17)),
        (at("01-03T09:00").replace(tzinfo=None), at("01-03T10:00")),
        (at("01-03T10:00"), at("01-03T09:00")),
        (at("01-03T10:00"), at("01-05T09:00")),
        (at("01-02T10:00"), at("01-03T09:00")),
    ],
)
def test_a_host_calendars_bad_opening_is_named(app, opening):
    app.calendar(
        name := f"bad{id(opening)}", SimpleNamespace(zone=UTC, openings=lambda _: [opening])
    )

    with refused("invalid_calendar", "for 2027-01-03"):
        app.calendars.add(name, at("01-04T09:00"), business(1, "hours"))


def test_a_host_calendars_own_error_is_not_blamed_on_the_duration(app):
    app.calendar("broken", SimpleNamespace(zone=UTC, openings=lambda day: int("x")))

    with pytest.raises(RuntimeError, match='"broken" raised ValueError'):
        app.calendars.add("broken", at("01-04T09:00"), business(1, "hours"))


def test_a_bad_registration_is_refused(app):
    app.calendar("taken", daily(9))

    for name in "taken", "weekdays", SHOP, "", None:
        with refused("invalid_calendar"):
            app.calendar(name, daily(9))
    with refused("invalid_calendar", "`zone`"):
        app.calendar("new", SimpleNamespace(zone="UTC", openings=list))
