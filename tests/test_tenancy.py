"""No call for one owner reads or changes another's rows, whatever ids it is given."""

import inspect
import json
import random
import socket
from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import select

from stepwell import StepwellError, Workflows
from stepwell.api.tenancy import Scoped
from stepwell.tasks import public_tasks
from stepwell.testing import Harness
from stepwell.workflows.store.tables import metadata
from tests.engine.conftest import MONDAY
from tests.fanout.support import fanning
from tests.forms.desk import asking
from tests.support.graphs import chain, graph, node, publish, template

VICTIM, CALLER = "victim-co", "caller-co"
SECRET = "only-the-victim-knows"
ADA = [{"kind": "user", "id": "ada"}]
HOURS = {"mon": ["08:00-17:00"]}
CALLS_EACH = 14


def review():
    nodes = [
        node(
            "tell",
            "notify",
            {"notification": "hello", "recipients": ADA, "data": {"text": {"ref": "subject.text"}}},
        ),
        node(
            "post",
            "webhook",
            {"endpoint": "main", "event": "opened", "payload": {"text": {"ref": "subject.text"}}},
        ),
        node("ask", "approval", {"approvers": ADA}),
    ]
    endings = [f"ask {outcome} done" for outcome in ("approved", "rejected", "expired")]
    return graph(nodes, ["start tell", "tell post", "post queued ask", *endings])


@pytest.fixture
def url():
    """A port of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@pytest.fixture
def wf(database_url):
    wf = Workflows(database_url=database_url, allowed_networks=["127.0.0.1/32"])
    wf.subject("ticket", fields={"text": "string"})
    wf.owner(fields={"text": "string"})
    wf.notification("hello", title="{{ text }}", body="Hello")
    wf.step("t.fail")(lambda ctx: ctx.fail("no", "no"))

    @wf.channel("pager")
    def pager(message):
        raise ConnectionError

    yield wf
    wf.close()


def furnish(wf, harness, owner, text, url):
    """Give the owner one of everything, under the same names as the other. Gives the ids."""
    own = wf.for_owner(owner)
    own.owners.put(owner, {"text": text})
    own.subjects.put("ticket", f"{owner}-1", {"text": text})
    own.calendars.put("main", hours=HOURS, timezone="UTC")
    own.endpoints.create("main", url + text)
    publish(own, "main", review(), "ticket")
    publish(own, "waits", chain(node("wait", "wait", {"event": "go", "match": "any"})))
    publish(own, "fills", asking(values={"city": text}))
    publish(own, "fails", chain(node("fail", "t.fail", {"text": text})))
    publish(
        own, "hooked", chain(trigger={"trigger": "webhook", "idempotency": {"from": "payload:id"}})
    )
    publish(own, "fans", fanning(id="wait", definition="waits", items=[text]))
    hook = own.hooks.get("hooked")
    instances = [own.start("main", ("ticket", f"{owner}-1"), key="k").id]
    keys = ("waits", "fails", "fills", "fans")
    instances += [own.start(key, input={"text": text}).id for key in keys]
    refused = json.dumps([[], {"definition": "absent", "owner": owner, "input": {"text": text}}])
    public_tasks.receive(wf.runtime, "stepwell.start", f"task-{owner}", refused)
    harness.drain()
    deliveries = [*own.endpoints.deliveries(), *own.notifications.deliveries()]
    return {
        "instance": instances,
        "approval": [each.id for each in own.approvals.pending(user="ada")],
        "form": [each.id for each in own.forms.pending(user="ada")],
        "delivery": [each.id for each in deliveries],
        "refusal": [each.id for each in own.refused.list()],
        "notification": [each.id for each in own.notifications.inbox(user="ada")],
        "token": [own.tokens.create("ada", "viewer").id],
        "hook": [hook.id, hook.secret],
    }


def choices(ids, url):
    """What may be passed for each parameter of any call: the caller's own, or the victim's."""
    tickets = [f"{owner}-1" for owner in (VICTIM, CALLER)]
    keys = ["main", "waits", "fails", "hooked", "new"]
    pools = {
        "owner": [None, None, VICTIM, CALLER],
        "subject": [None, *(("ticket", each) for each in tickets)],
        "id": [*tickets, VICTIM, CALLER],
        "key": keys,
        "definition": keys,
        "name": ["main", "main", "new"],
        "endpoint": [None, "main"],
        "ids": ids["notification"],
        "user": ["ada"],
        "to": ["bob"],
        "role": ["viewer"],
        "token_id": ids["token"],
        "decision": ["approve", "reject"],
        "data": [{"city": "changed"}],
        "type": ["ticket"],
        "fields": [{"text": "changed"}],
        "event": ["go"],
        "graph": [chain()],
        "source": [template("waits", chain())],
        "starts": [[{"definition": "main", "subject": ("ticket", each)}] for each in tickets],
        "hours": [{"tue": ["08:00-09:00"]}],
        "timezone": ["UTC"],
        "start": [MONDAY],
        "duration": [{"amount": 1, "unit": "business_days"}],
        "url": [url],
        "verify": ["unsigned"],
        "overlap": [timedelta(hours=1)],
        "timeout": [0],
        "node": ["ask", "wait"],
        "template": [template("waits", chain())],
        "version": [1, 2],
        "since": [MONDAY - timedelta(days=1)],
        "until": [MONDAY],
        "instance": ids["instance"],
    }
    return pools | {
        f"{kind}_id": ids[kind] for kind in ("instance", "approval", "form", "delivery", "refusal")
    }


def public_calls(interface):
    parts = {"": interface} | {
        f"{n}.": v for n, v in vars(interface).items() if isinstance(v, Scoped)
    }
    parts["bulk."] = interface.instances.bulk
    return {
        prefix + name: getattr(part, name)
        for prefix, part in parts.items()
        for name, _ in inspect.getmembers(type(part), inspect.isfunction)
        if not name.startswith("_")
    }


def all_rows(wf):
    with wf.runtime.database.open() as tx:
        return {
            f"{table.name} {dict(row._mapping)}"
            for table in metadata.sorted_tables
            if table.name not in ("stepwell_workers", "stepwell_counts")
            for row in tx.run(select(table))
        }


@pytest.mark.parametrize("seed", range(2))
def test_no_call_for_one_owner_reads_or_changes_anothers_rows(wf, url, seed):
    chance = random.Random(seed)
    with Harness(wf, MONDAY) as harness:
        theirs = furnish(wf, harness, VICTIM, SECRET, url)
        assert all(theirs.values())
        before = all_rows(wf)
        mine = furnish(wf, harness, CALLER, "nothing-special", url)
        pools = choices({kind: theirs[kind] + mine[kind] for kind in theirs}, url)
        private = [
            SECRET,
            *(str(each) for ids in theirs.values() for each in ids if len(str(each)) > 9),
        ]

        calls = public_calls(wf.for_owner(CALLER))
        plan = chance.sample([*calls] * CALLS_EACH, len(calls) * CALLS_EACH)
        plan.sort(key=lambda name: name == "erase")  # it leaves the other calls nothing to act on
        succeeded = Counter()
        for name in plan:
            wanted = list(inspect.signature(calls[name]).parameters)
            wanted += ["owner", "subject"] if "filters" in wanted else []
            wanted += ["owner", "definition"] if "options" in wanted else []
            arguments = {key: chance.choice(pools[key]) for key in wanted if key in pools}
            try:
                told = repr(calls[name](**arguments))
                succeeded[name] += 1
                assert [each for each in private if each in told] == [], (name, arguments)
            except StepwellError as refusal:
                new = [
                    each for each in private if each in str(refusal) and each not in repr(arguments)
                ]
                assert new == [], (name, arguments)
        harness.drain()

        after = all_rows(wf)
    assert before - after == set()
    assert [
        row
        for row in after - before
        if any(each in row for each in [f"'owner': '{VICTIM}'", *private])
    ] == []
    assert (len(calls) > 60, len(succeeded) > len(calls) * 0.7) == (True, True)
