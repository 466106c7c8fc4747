"""A move's preview tells when the instance will go on and what it will pass over, and is right."""

from datetime import timedelta

import pytest

from tests.support.graphs import chain, graph, node, publish

from .support import DAY, start, wait, work


def delay(name, days):
    return node(name, "delay", {"for": f"P{days}D"})


def reminding(*days):
    """A wait whose levels each count from the one before, and are told apart by their text."""
    levels = [
        {"after": f"P{after}D", "actions": [{"type": "notify", **_to_ada(text)}]}
        for text, after in days
    ]
    return chain(wait(timeout="P30D") | {"escalations": levels})


def _to_ada(text):
    return {
        "notification": "nudge",
        "recipients": [{"kind": "user", "id": "ada"}],
        "data": {"text": text},
    }


def previewed_and_moved(wf, harness, run, **options):
    preview = wf.instances.move(run, dry=True, **options)
    assert wf.instances.bulk.move(definition="flow", dry=True, **options).moves == [preview]
    assert wf.instances.move(run, **options) == preview
    harness.drain()
    return preview


WEEK = chain(delay("week", 7), work("mail"))
WITH_REMINDER = chain(delay("early", 2), work("remind"), delay("week", 5), work("mail"))


@pytest.mark.parametrize(
    ("mapping", "day", "passed_over", "first"),
    [({}, 5, ["early", "remind"], "mail:1"), ({"week": "early"}, 2, [], "remind:1")],
)
def test_an_earlier_reminder_shows_as_a_new_due_time(
    wf, harness, calls, mapping, day, passed_over, first
):
    began, run = harness.now, start(wf, harness, WEEK)
    harness.travel(DAY)
    publish(wf, "flow", WITH_REMINDER)

    moved = previewed_and_moved(wf, harness, run, mapping=mapping)

    assert (moved.old_due_at, moved.new_due_at) == (began + 7 * DAY, began + day * DAY)
    assert moved.passed_over == passed_over
    harness.travel(moved.new_due_at - timedelta(seconds=1))
    assert calls == []
    harness.travel(moved.new_due_at)
    assert calls == [first]


@pytest.mark.parametrize(
    "week",
    [
        delay("week", 1),
        wait("week", timeout="P1D"),
        node(
            "week",
            "condition",
            {"when": {"field": "now", "op": "after", "value": "2000-01-01T00:00:00Z"}},
        ),
    ],
    ids=["delay", "timeout", "no wait"],
)
def test_what_would_go_on_at_once_is_due_now(wf, harness, calls, week):
    run = start(wf, harness, WEEK)
    harness.travel(3 * DAY)
    publish(wf, "flow", chain(week, work("mail")))

    assert previewed_and_moved(wf, harness, run).new_due_at == harness.now
    assert calls == ["mail:1"]


def test_a_due_time_is_read_from_the_subject_and_from_a_renamed_steps_output(wf, harness):
    wf.subject("order", fields={"ships": "datetime"})
    wf.subjects.put("order", 1, {"ships": (ships := harness.now + 4 * DAY)})
    when = (harness.now + 9 * DAY).isoformat()

    def version(name, pause):
        return publish(
            wf, "flow", chain(work(name, when=when), node("week", "delay", pause)), "order"
        )

    run = wf.start(version("plan", {"for": "P7D"}), ("order", 1)).id
    harness.drain()
    for name, field, due in (
        ("plan", "subject.ships", ships),
        ("quote", "steps.quote.output.when", harness.now + 9 * DAY),
    ):
        version(name, {"until_field": field})
        moved = previewed_and_moved(wf, harness, run, mapping={"plan": name})
        assert moved.new_due_at == wf.instances.get(run).waiting_for.until == due


def test_a_due_time_that_cannot_be_worked_out_is_explained(wf, harness):
    run = start(wf, harness, chain(work("plan"), delay("week", 7)))
    pause = node("week", "delay", {"until_field": "steps.plan.output.when"})
    publish(wf, "flow", chain(work("plan"), pause))

    moved = wf.instances.move(run, dry=True)

    assert moved.new_due_at is None
    assert "steps.plan.output.when is empty" in moved.due_error


def test_an_approval_keeps_its_deadline(wf, harness):
    def asking(expires_in):
        ask = {"approvers": [{"kind": "user", "id": "ada"}], "expires_in": expires_in}
        edges = [f"ask {each} done" for each in ("approved", "rejected", "expired")]
        return graph([node("ask", "approval", ask)], ["start ask", *edges])

    run = start(wf, harness, asking("P30D"))
    publish(wf, "flow", asking("P2D"))

    moved = previewed_and_moved(wf, harness, run)

    assert moved.old_due_at == moved.new_due_at == wf.approvals.of_instance(run)[0].expires_at


@pytest.mark.parametrize(
    ("waited", "day", "passed_over", "told"), [(0, 1, [], ["new"]), (4, 7, [1], ["first"] * 2)]
)
def test_a_reminder_that_is_an_escalation_shows_too(wf, harness, waited, day, passed_over, told):
    wf.notification("nudge", title="{{ text }}")
    began, run = harness.now, start(wf, harness, reminding(("first", 3), ("last", 4)))
    harness.travel(began + waited * DAY)
    publish(wf, "flow", reminding(("new", 1), ("first", 2), ("last", 4)))

    moved = previewed_and_moved(wf, harness, run)

    assert moved.old_escalation_at == began + (7 if waited else 3) * DAY
    assert (moved.new_escalation_at, moved.escalations_passed_over) == (
        began + day * DAY,
        passed_over,
    )
    harness.travel(moved.new_escalation_at)
    assert [each.title for each in wf.notifications.inbox(user="ada")] == told


def test_only_steps_on_its_own_way_are_passed_over_and_only_once(wf, harness):
    def forked(*added):
        big = node(
            "big",
            "condition",
            {"when": {"field": "now", "op": "after", "value": "2000-01-01T00:00:00Z"}},
        )
        ways = {"true": ["mine", *added[:1]], "false": ["other", *added[1:]]}
        edges = ["start big", "week done"]
        for outcome, names in ways.items():
            edges += [f"big {outcome} {names[0]}"]
            edges += map(" ".join, zip(names, [*names[1:], "week"], strict=True))
        return graph([big, *map(work, ("mine", "other", *added)), delay("week", 7)], edges)

    run = start(wf, harness, forked())
    publish(wf, "flow", forked("on_mine", "on_other"))
    assert previewed_and_moved(wf, harness, run).passed_over == ["on_mine"]

    publish(wf, "flow", forked("on_mine", "on_other", "more"))
    assert previewed_and_moved(wf, harness, run).passed_over == []
