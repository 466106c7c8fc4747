"""Parties, actors, allowed step types and paused owners."""

from datetime import timedelta

import pytest

from stepwell import StepwellError, User
from stepwell.testing import Harness
from stepwell.workflows.features.people.directory import Directory
from tests.engine.conftest import every_dispatch
from tests.engine.steering import step
from tests.support.graphs import chain, node, publish

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})


@pytest.fixture
def staff(wf):
    staff = {
        "1": User("Ada"),
        "2": {"name": "Bob", "address": "bob@example.com"},
        "3": User("Cy"),
        "gone": User(active=False),
        "stranger": User(member=False),
    }
    wf.users(lambda user_id, owner: staff.get(user_id))
    return staff


def test_parties_resolve_in_order_to_active_members_only(wf, harness, staff):
    found = []
    wf.roles(
        lambda role, owner: {("legal", "a"): [3, "gone", "stranger", "unknown", 1]}[role, owner]
    )
    parties = [
        {"kind": "triggered_by"},
        {"kind": "field", "field": "input.who"},
        {"kind": "field", "field": "input.nobody"},
        {"kind": "role", "role": "legal"},
        {"kind": "user", "id": 2},
    ]
    directory = wf.runtime.feature(Directory)
    wf.runtime.guards.append(lambda attempt, *_: found.extend(directory.resolve(attempt, parties)))
    inputs = [{"name": name, "type": "party"} for name in ("who", "nobody")]
    publish(
        wf, "flow", chain(node("a", "t.nothing"), trigger={"trigger": "manual", "inputs": inputs})
    )
    wf.start("flow", input={"who": 1}, user=2, owner="a")
    harness.drain()
    assert [(user.id, user.name) for user in found] == [("2", "Bob"), ("1", "Ada"), ("3", "Cy")]
    with pytest.raises(
        StepwellError, match='invalid_trigger_input: who: there is no user "stranger"'
    ):
        wf.start("flow", input={"who": "stranger"}, owner="a")


def test_a_role_cannot_be_published_without_a_resolver(make):
    wf = make()
    wf.step("t.ask", config={"properties": {"who": {"$ref": "#/$defs/parties"}}})(lambda ctx: None)
    document = chain(node("ask", "t.ask", {"who": [{"kind": "role", "role": "legal"}]}))
    assert [issue.code for issue in wf.validate(document).errors] == ["roles_unavailable"]
    wf.roles(lambda role, owner: [])
    assert wf.validate(document).valid


@every_dispatch
def test_the_authoriser_is_asked_before_each_side_effect_and_escalation(make, dispatch):
    wf, asked = make(dispatch=dispatch, system_user="robot"), []

    @wf.authorize
    def authorize(actor, ability, ctx):
        asked.append((actor, ability, ctx.node))
        return ability != "start_workflow"

    wf.step("t.ask")(lambda ctx: None if ctx.signal else ctx.wait(until=ctx.now + 2 * HOUR))
    alarm = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "alarm"}]}
    with Harness(wf) as harness:
        publish(wf, "alarm", chain())
        publish(
            wf,
            "flow",
            chain(
                node("pause", "delay", {"for": "PT1S"}), node("ask", "t.ask", escalations=[alarm])
            ),
        )
        started = wf.start("flow", user="ada")
        harness.travel(3 * HOUR)
    assert asked == [("robot", ability, "ask") for ability in ("t.ask", "start_workflow", "t.ask")]
    instance = wf.instances.get(started.id)
    assert (instance.status, instance.escalations[0].error.code) == (
        "completed",
        "authorization_denied",
    )
    assert wf.instances.count(definition="alarm") == 0


@pytest.mark.parametrize("verdict", [False, None, "yes"])
def test_only_true_authorises(wf, harness, verdict):
    calls = []
    wf.authorize(lambda actor, ability, ctx: verdict)
    wf.step("t.pay")(calls.append)
    started = wf.start(publish(wf, "flow", chain(node("pay", "t.pay"))))
    harness.drain()
    assert (wf.instances.get(started.id).failure.code, calls) == ("authorization_denied", [])


def test_an_instance_stops_acting_for_a_user_who_has_left(wf, harness, staff):
    wf.step("t.act")(lambda ctx: {"actor": ctx.actor})
    nodes = [node("first", "t.act"), WAIT, node("second", "t.act")]
    started = wf.start(
        publish(wf, "flow", chain(*nodes, settings={"actor": "on_behalf_of"})), user=1
    )
    harness.drain()
    del staff["1"]
    wf.emit("go")
    harness.drain()
    instance = wf.instances.get(started.id)
    assert step(instance, "first").output == {"actor": "1"}
    assert (instance.failure.code, instance.failure.node) == ("actor_missing", "second")


def test_an_owner_sees_and_publishes_only_the_types_allowed_to_it(make):
    wf = make()
    wf.allow_step(lambda type, owner: owner == "gold" or type == "wait")
    publish(wf, "alarm", chain(), owner="free")
    alarm = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "alarm"}]}
    faults = (
        wf.for_owner("free")
        .validate(chain(node("a", "t.echo"), WAIT | {"escalations": [alarm]}))
        .errors
    )
    assert [(issue.code, issue.node) for issue in faults] == [
        ("step_not_allowed", "a"),
        ("step_not_allowed", "wait"),
    ]
    offered = wf.for_owner("free").catalogue.export()
    assert ([each["key"] for each in offered["types"]], offered["escalation_actions"]) == (
        ["trigger", "end", "wait"],
        [],
    )
    for owner in ("gold", None):
        publish(wf, "flow", chain(node("a", "t.echo")), owner=owner)


@every_dispatch
def test_a_paused_owner_is_held_and_loses_no_timer_or_event(wf, harness):
    publish(wf, "timer", chain(node("pause", "delay", {"for": "PT1H"})))
    publish(wf, "event", chain(node("wait", "wait", {"event": "go", "timeout": "PT2H"})))
    publish(wf, "hourly", chain(trigger={"trigger": "schedule", "cron": "30 * * * *"}), owner="a")
    wf.step("t.no")(lambda ctx: ctx.fail("no", "no"))
    failed = wf.start(publish(wf, "fails", chain(node("no", "t.no"))), owner="a").id
    held = [wf.start(key, owner="a").id for key in ("timer", "event")]
    other = wf.start("timer", owner="b").id
    harness.drain()

    wf.owners.pause("a")
    wf.emit("go", owner="a")
    harness.travel(3 * HOUR)
    assert [wf.instances.get(each).status for each in (*held, other)] == [
        "waiting",
        "waiting",
        "completed",
    ]
    for call in (lambda: wf.start("timer", owner="a"), lambda: wf.instances.retry(failed)):
        with pytest.raises(StepwellError, match="owner_paused"):
            call()

    wf.owners.resume("a")
    harness.drain()
    assert [wf.instances.get(each).steps[1].outcome for each in held] == ["next", "received"]
    assert [slot.status for slot in wf.definitions.slots("hourly", owner="a")] == ["skipped"] * 3
    assert wf.instances.count(definition="hourly") == 0
