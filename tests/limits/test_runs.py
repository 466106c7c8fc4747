"""What an instance may do while it runs."""

from datetime import UTC, datetime, timedelta

import pytest

from stepwell.testing import Harness
from tests.fanout.support import fanning
from tests.support.graphs import chain, graph, node, publish, template

from .support import KIB, MIB, doubled, refusal

MONDAY = datetime(2030, 1, 7, tzinfo=UTC)
GIVEN = {"ref": "steps.start.output.input.a"}


def run(wf, document, subject_type=None, **start):
    (synced,) = wf.definitions.sync(template("flow", document, subject_type), publish=True)
    assert synced.report.errors == []
    return wf.instances.get(wf.start("flow", **start).id)


def verdict(instance):
    return instance.failure.code if instance.failure else instance.status


def test_a_steps_output(wf):
    room = 64 * KIB - len('{"a":""}')
    outputs = ["x" * room, "x" * (room + 1), doubled(30), 1 << 4_000_000]
    wf.step("t.give")(lambda ctx: {"a": outputs.pop(0)})
    publish(wf, "flow", chain(node("a", "t.give")))
    verdicts = [verdict(wf.instances.get(wf.start("flow").id)) for _ in range(4)]
    assert verdicts == ["completed", *["invalid_output"] * 3]


def test_references_cannot_multiply_a_value_without_end(wf):
    wf.step("t.take")(lambda ctx: {"size": sum(map(len, ctx.config.values()))})

    def taking(times, value):
        config = {f"k{n}": GIVEN for n in range(times)}
        return verdict(run(wf, chain(node("a", "t.take", config)), input={"a": value}))

    assert taking(250, "x" * 250_000) == "completed"
    assert taking(10_000, "x" * 250_000) == "value_too_large"
    assert taking(10_000, [0] * 100_000) == "value_too_large"


def test_a_condition_copies_nothing_that_it_refers_to(wf):
    when = {"field": GIVEN["ref"], "op": "in", "value": [GIVEN] * 10_000}
    document = chain(node("a", "condition", {"when": when}))
    assert verdict(run(wf, document, input={"a": [0] * 100_000})) == "completed"


def test_visits(wf):
    def looping(times):
        edges = ["start a", "a continue a", "a exhausted done"]
        return verdict(run(wf, graph([node("a", "loop", {"max": times})], edges)))

    assert (looping(197), looping(198)) == ("completed", "step_limit_exceeded")


def test_a_chain_of_events(wf):
    again = node("a", "stepwell.emit", {"event": "go"})
    publish(wf, "flow", chain(again, trigger={"trigger": "event", "event": "go"}))
    with Harness(wf, MONDAY) as harness:
        wf.emit("go")
        harness.drain()
        verdicts = [verdict(wf.instances.get(each.id)) for each in wf.instances.list()]
    assert sorted(verdicts) == ["chain_depth_exceeded", *["completed"] * 25]


def test_children_of_children(wf):
    run(wf, chain(node("a", "start_workflow", {"definition": "flow"})))
    verdicts = [verdict(wf.instances.get(each.id)) for each in wf.instances.list()]
    assert sorted(verdicts) == [*["completed"] * 3, "nesting_depth_exceeded"]


class Lists:
    """Subjects that hold as many items as their id says."""

    loads, gone = 0, False

    def load(self, record_id):
        self.loads += 1
        return None if self.gone else {"items": list(range(int(record_id)))}


@pytest.fixture
def lists(wf):
    wf.subject("list", adapter := Lists(), fields={"items": "list"})
    return adapter


OVER_THE_SUBJECT = fanning(items={"ref": "subject.items"}, concurrency=1)


def test_a_maps_size(wf, lists):
    publish(wf, "child", chain(node("a", "wait", {"event": "go"})))
    assert verdict(run(wf, OVER_THE_SUBJECT, "list", subject=("list", 100_001))) == "too_many_items"
    largest = wf.start("flow", ("list", 100_000)).id
    assert wf.instances.results(largest, after=99_998)[0].item == 99_999


def test_a_map_does_not_read_its_subjects_list_for_each_item(wf, lists, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.features.fanout.visits._SUBJECT_CHECKS", 5)
    publish(wf, "child", chain())
    loads = []
    for size in (20, 60):
        lists.loads = 0
        assert verdict(run(wf, OVER_THE_SUBJECT, "list", subject=("list", size))) == "completed"
        loads.append(lists.loads)
    assert loads[0] == loads[1] < 10


def test_a_long_map_still_notices_that_its_subject_is_gone(wf, lists):
    wf.step("t.remove")(lambda ctx: setattr(lists, "gone", True))
    publish(wf, "child", chain(node("a", "t.remove")))
    assert verdict(run(wf, OVER_THE_SUBJECT, "list", subject=("list", 500))) == "subject_missing"
    assert wf.instances.count(definition="child") <= 5


def test_a_long_maps_authoriser_always_sees_the_subject(wf, lists, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.features.fanout.visits._SUBJECT_CHECKS", 1)
    wf.authorize(lambda actor, ability, ctx: ctx.subject is not None)
    publish(wf, "child", chain())
    assert verdict(run(wf, OVER_THE_SUBJECT, "list", subject=("list", 5))) == "completed"


def test_an_authoriser_is_asked_for_each_item_without_a_load_of_the_list(wf, lists, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.features.fanout.visits._SUBJECT_CHECKS", 2)
    asked, loads = [], []
    wf.authorize(lambda actor, ability, ctx: asked.append(ctx.subject) or len(asked) < 50)
    publish(wf, "child", chain())
    one_by_one = fanning(items={"ref": "subject.items"}, concurrency=1)
    for size in (10, 30):
        lists.loads = 0
        assert verdict(run(wf, one_by_one, "list", subject=("list", size))) == "completed"
        loads.append(lists.loads)
    assert loads[0] == loads[1] < 10
    assert None not in asked
    assert verdict(run(wf, one_by_one, "list", subject=("list", 90))) == "authorization_denied"
    assert wf.instances.count(definition="child") < 50


def test_a_long_maps_children_and_escalations_still_get_the_subject(wf, lists, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.features.fanout.visits._SUBJECT_CHECKS", 1)
    publish(wf, "child", chain(node("a", "delay", {"for": "PT1H"})), "list")
    publish(wf, "late", chain(), "list")
    level = {"after": "PT90M", "actions": [{"type": "start_workflow", "definition": "late"}]}
    document = fanning(items={"ref": "subject.items"}, concurrency=1, more={"escalations": [level]})
    with Harness(wf, MONDAY) as harness:
        run(wf, document, "list", subject=("list", 3))
        harness.travel(timedelta(hours=4))
        found = [(each.definition, each.subject, each.status) for each in wf.instances.list()]
    keys = ["child", "child", "child", "flow", "late"]
    assert sorted(found) == [(key, ("list", "3"), "completed") for key in keys]


def test_counting_business_time(wf, client):
    wf.calendars.put("rare", hours={"mon": ["09:00-09:01"]})
    wf.calendars.put("once", hours={}, exceptions={"2030-01-08": ["09:00-10:00"]})
    two_days = {"amount": 2, "unit": "business_days"}
    assert "calendar_never_open" in refusal(wf.calendars.add, "once", MONDAY, two_days)
    longest = {"amount": 100_000, "unit": "business_days"}
    assert wf.calendars.add("weekdays", MONDAY, longest).year == 2413
    body = {"start": MONDAY.isoformat(), "duration": longest | {"unit": "business_hours"}}
    assert "over 1000000 days" in client().call("POST /calendars/rare/add", body).text


def test_all_of_an_attempts_durations_share_one_search(wf, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.language.calendars.MAX_SEARCH", 10_000)
    wf.step("t.take")(lambda ctx: {"count": len(ctx.config["a"])})
    later = {"relative": {"amount": 1000, "unit": "business_days"}}
    assert verdict(run(wf, chain(node("a", "t.take", {"a": [later] * 4})))) == "completed"
    assert (
        verdict(run(wf, chain(node("a", "t.take", {"a": [later] * 5})))) == "duration_out_of_range"
    )


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("{% for i in (1..data.a) %}{% assign b = i %}{% endfor %}", 10**12),
        ("{% for i in data.a %}{% for j in data.a %}{% endfor %}{% endfor %}", [0] * 10_000),
        ("{% tablerow i in (1..data.a) %}{% endtablerow %}", 10**12),
        ("{% assign all = (1..data.a) %}{{ all | reverse | first }}", 10**12),
        ("{% assign all = (1..data.a) %}{{ all | first }}", 10**30),
        (
            "{% assign a = 3 %}{% for i in (1..60) %}{% assign a = a | times: a %}{% endfor %}",
            0,
        ),
        (
            "{% capture a %}x{% endcapture %}{% for i in (1..60) %}"
            "{% capture a %}{{ a }}{{ a }}{% endcapture %}{% endfor %}",
            0,
        ),
        ("{{ data.a }}", "x" * 32_769),
    ],
    ids=["range", "nested", "table", "filter", "huge", "squares", "capture", "output"],
)
def test_a_notifications_template(wf, body, value):
    wf.notification("n", title="", body=body)
    assert verdict(notified(wf, value)) == "notification_refused:template_failed"


def test_a_template_just_within_its_limits(wf):
    wf.notification("n", title="", body="{% for i in (1..10000) %}{{ data.a }}{% endfor %}")
    assert verdict(notified(wf, "abc")) == "completed"
    assert wf.notifications.inbox(user="ada")[0].body == "abc" * 10_000


def notified(wf, value):
    to = [{"kind": "user", "id": "ada"}]
    tell = node("a", "notify", {"notification": "n", "recipients": to, "data": {"a": GIVEN}})
    return run(wf, chain(tell), input={"a": value})


def asking(schema):
    to = [{"kind": "user", "id": "ada"}]
    ask = node("a", "stepwell.form", {"assignees": to, "schema": {"properties": {"a": schema}}})
    return graph([ask], ["start a", "a submitted done"])


def test_a_tenants_pattern_cannot_backtrack(wf):
    assert not wf.validate(asking({"pattern": "((a{100}){100}){100}"})).valid
    run(wf, asking({"pattern": "^(a+)+$"}))
    (form,) = wf.forms.pending(user="ada")
    for text, code in [("a" * 9999 + "!", "invalid_form_data"), ("a" * 10_001, "too_costly")]:
        assert code in refusal(wf.forms.submit, form.id, user="ada", data={"a": text})
    assert wf.forms.submit(form.id, user="ada", data={"a": "a" * 10_000}).data


def going_round(config, times):
    nodes = [node("a", "t.choose", config), node("b", "loop", {"max": times})]
    return graph(nodes, ["start a", "a yes b", "a no b", "b continue a", "b exhausted done"])


def test_what_an_exploration_gives(wf, client):
    wf.step("t.choose", outcomes=["yes", "no"])(lambda ctx: None)
    api, large = client(), {"a": "x" * 60_000}
    assert wf.explore(going_round({}, 3)).complete
    assert wf.dry_run(going_round(large, 90)).ended_at == "done"
    refused = api.refused("POST /graphs/explore", {"graph": going_round(large, 90)})
    assert refused == (422, "dry_run_too_costly")
    for document in (going_round(large, 8), going_round({}, 97)):
        answer = api.call("POST /graphs/explore", {"graph": document})
        assert len(answer.content) < 33 * MIB
        assert answer.json()["complete"] is False


def test_a_dry_runs_time(wf, monkeypatch):
    monkeypatch.setattr("stepwell.workflows.authoring.dry_runs.effort.MAX_SECONDS", 0.1)
    wf.step("t.choose", outcomes=["yes", "no"])(lambda ctx: None)
    slow = {"a": {"relative": {"amount": 100_000, "unit": "business_days"}}}
    assert "s of processor time" in refusal(wf.dry_run, going_round(slow, 90))
