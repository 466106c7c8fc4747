"""The records of a subject type with no owner are the application's, unless it shares them."""

from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from stepwell import Field, StepwellError, Workflows
from stepwell.testing import Harness
from tests.support.graphs import chain, node, publish

from .support import Client

READ = node("note", "shop.note", {"pay": {"ref": "subject.pay"}})
RAISE = node("raise", "set_field", {"field": "subject.pay", "value": 1})
READING, RAISING = chain(READ), chain(RAISE)


class Salaries:
    def __init__(self):
        self.rows = {name: {"id": name, "pay": 9000, "team": "acme"} for name in ("1", "2")}
        self.loads = 0

    def load(self, record_id):
        self.loads += 1
        return self.rows.get(record_id)

    def write(self, record_id, field, value):
        self.rows[record_id][field] = value

    def page(self, owner, after, limit):
        return [name for name in self.rows if name > (after or "")][:limit]


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def salaries():
    return Salaries()


@pytest.fixture
def make(url, salaries):
    """Each call is the application as one deploy registers it."""
    made = []

    def make(**options):
        made.append(wf := Workflows(database_url=url, dispatch="inline"))
        fields = {"id": "string", "pay": Field("integer", writable=True)}
        wf.subject("salary", salaries, fields, **options)
        wf.step("shop.note")(lambda ctx: {})
        return wf

    yield make
    for wf in made:
        wf.close()


@pytest.fixture
def wf(make):
    wf = make()
    publish(wf, "reads", READING, "salary")
    publish(wf, "raises", RAISING, "salary")
    return wf


@pytest.mark.parametrize("record", ["1", "absent"])
def test_an_owners_author_reaches_no_record_that_has_no_owner(wf, client_of, salaries, record):
    publish(wf, "hears", chain(RAISE, trigger={"trigger": "event", "event": "raised"}), "salary")
    author, about = client_of("author", "acme"), {"subject": ["salary", record]}
    requests = [
        ("POST /graphs/dry-run", {"definition": "reads", **about}),
        ("POST /graphs/explore", {"definition": "reads", **about}),
        ("POST /graphs/dry-run", {"graph": READING, "subject_type": "salary", **about}),
        ("POST /instances", {"definition": "raises", **about}),
        ("POST /bulk/start", {"starts": [{"definition": "raises", **about}]}),
        ("POST /events", {"event": "raised", **about}),
        (f"POST /subjects/salary/{record}/touch", None),
    ]

    answers = [author.call(*each) for each in requests]

    assert [each.status_code for each in answers] == [403] * len(requests)
    assert {each.json()["code"] for each in answers} == {"subject_not_shared"}
    assert author.refused(f"GET /subjects/salary/{record}") == (409, "records_not_kept")
    with pytest.raises(StepwellError, match="subject_not_shared"):
        wf.for_owner("acme").dry_run("reads", ("salary", record))
    assert (salaries.loads, wf.instances.count()) == (0, 0)


def test_an_owners_webhook_looks_up_no_record_that_has_no_owner(wf, salaries):
    lookup = {"lookup": "id", "value": {"ref": "payload.id"}}
    trigger = {"trigger": "webhook", "idempotency": {"from": "payload:id"}, "subject": lookup}
    publish(wf, "hooked", chain(RAISE, trigger=trigger), "salary")
    sender = TestClient(wf.asgi())

    def deliver(owner):
        hook = wf.hooks.configure("hooked", owner, verify="unsigned")
        return sender.post(hook.path, json={"id": "1"}).status_code

    assert (deliver("acme"), salaries.rows["1"]["pay"]) == (403, 9000)
    assert (deliver(None), salaries.rows["1"]["pay"]) == (202, 1)


def test_an_owners_dry_run_does_not_tell_whether_a_childs_record_exists(wf, salaries):
    child = {"definition": "reads", "subject": {"field": "input.whose"}}
    inputs = {"trigger": "manual", "inputs": [{"name": "whose", "type": "string"}]}
    publish(wf, "parent", chain(node("child", "start_workflow", child), trigger=inputs))

    def warnings(who):
        return [each.code for each in who.dry_run("parent", input={"whose": "9"}).report.warnings]

    assert (warnings(wf.for_owner("acme")), salaries.loads) == ([], 0)
    assert warnings(wf) == ["subject_missing"]


def test_the_application_still_uses_its_records_for_an_owner(wf, api, client_of, salaries):
    started = wf.for_owner("acme").start("raises", ("salary", 1))
    api.start("raises", subject=["salary", "2"], owner="acme")

    assert wf.for_owner("acme").instances.get(started.id).status == "completed"
    assert [row["pay"] for row in salaries.rows.values()] == [1, 1]
    sample = {"definition": "reads", "fields": {"pay": 5}}
    assert client_of("author", "acme").ok("POST /graphs/dry-run", sample)["ended_by"] == "end"


def test_an_owners_published_graph_stops_once_the_type_has_no_owner(make, salaries):
    later = chain(node("hold", "wait", {"event": "go"}), RAISE)
    before = make(owner="team").for_owner("acme")
    publish(before, "own", later, "salary")
    waiting = before.start("own", ("salary", 1))

    wf = make()
    wf.signal(waiting.id, "go")

    assert salaries.rows["1"]["pay"] == 9000
    assert wf.instances.get(waiting.id).failure.code == "subject_not_shared"
    with pytest.raises(StepwellError, match="subject_not_shared"):
        wf.start("own", ("salary", 2), owner="acme")
    assert wf.for_owner("acme").validate(later, "salary").errors[0].code == (
        "subject_owner_unresolvable"
    )


def test_every_owner_may_use_a_shared_type(make, app, salaries):
    app.state.wf = wf = make(shared=True)
    author, trial = Client(wf, app, "author", "acme"), {"subject_type": "salary", "graph": READING}

    run = author.ok("POST /graphs/dry-run", trial | {"subject": ["salary", "1"]})
    publish(wf, "own", RAISING, "salary", "acme")
    author.start("own", subject=["salary", "1"])

    assert run["path"][1]["input"] == {"pay": 9000}
    assert [row["pay"] for row in salaries.rows.values()] == [1, 9000]


def test_an_owners_schedule_covers_a_type_only_while_it_is_shared(make):
    daily = chain(READ, trigger={"trigger": "schedule", "cron": "0 9 * * *", "for_each": {}})
    with Harness(wf := make(shared=True)) as harness:
        publish(wf, "daily", daily, "salary", "acme")
        harness.travel(timedelta(days=1))
        runs = wf.instances.list()
    assert [(each.owner, each.status) for each in runs] == [("acme", "completed")] * 2

    with Harness(wf := make(), now=harness.now) as harness:
        harness.travel(timedelta(days=1))
        assert wf.instances.count() == 2


def test_a_type_whose_records_have_owners_cannot_be_shared(make):
    with pytest.raises(StepwellError, match="has an owner, so the type cannot be shared"):
        make(owner="team", shared=True)
