"""How many statements the public calls send to PostgreSQL."""

import psycopg
import pytest

from stepwell import Workflows
from tests.support.graphs import chain, graph, node, publish
from tests.support.statements import statements

WAIT = node("wait", "wait", {"event": "never"})
USER = {"user": "user0"}
pytestmark = pytest.mark.usefixtures("steady_counters")


@pytest.fixture
def asked():
    return []


@pytest.fixture
def wf(postgres_url, asked):
    wf = Workflows(database_url=postgres_url, dispatch="inline", public_url="https://shop.example")

    @wf.roles
    def team(role, owner):
        asked.append(role)
        return [f"user{n}" for n in range(int(role.removeprefix("team")))]

    wf.instances.count()  # the first connection asks about the server
    yield wf
    wf.close()


def count(call, *arguments, **keywords):
    with statements() as seen:
        call(*arguments, **keywords)
    return len(seen)


def approval(people, **more):
    config = {"approvers": [{"kind": "role", "role": f"team{people}"}], **more}
    edges = [f"ask {each} done" for each in ("approved", "rejected", "expired")]
    return graph([node("ask", "approval", config)], ["start ask", *edges])


def test_the_counter_sees_the_driver_and_sqlalchemy_alike(postgres_url):
    wf = Workflows(database_url=postgres_url, dispatch="inline")
    wf.instances.count()
    with psycopg.connect(postgres_url) as connection, statements(control=True) as seen:
        connection.execute("SELECT %s", [7])
        connection.cursor().executemany("SELECT %s", iter([[1], [2]]))
        connection.commit()
        wf.instances.count()
    wf.instances.count()
    wf.close()
    assert seen[:3] == [
        ("SELECT %s", [7], False),
        ("SELECT %s", [[1], [2]], True),
        ("COMMIT", None, False),
    ]
    assert ["stepwell_instances" in each.sql for each in seen[3:]] == [True]


def test_reading_does_not_grow_with_what_is_read(wf):
    for size in (2, 8):
        owner = wf.for_owner(f"of{size}")
        for n in range(size):
            key = publish(wf, f"ask{n}", approval(size), owner=f"of{size}")
            run = owner.start(key)
            owner.instances.pause(run.id)
        assert len(owner.approvals.pending(**USER)) == size
        assert {
            "definitions": count(owner.definitions.list),
            "instances": count(owner.instances.list),
            "instance": count(owner.instances.get, run.id),
            "audit": count(owner.audit.list),
            "inbox": count(owner.notifications.inbox, **USER),
            "pending": count(owner.approvals.pending, **USER),
            "rounds": count(owner.approvals.of_instance, run.id),
        } == {
            "definitions": 1,
            "instances": 1,
            "instance": 2,
            "audit": 1,
            "inbox": 1,
            "pending": 5,
            "rounds": 3,
        }


def test_an_approval_does_not_grow_with_its_people(wf):
    wf.start(publish(wf, "first", approval(1)))  # makes the key of the links
    opening = []
    for size in (2, 20):
        key = publish(wf, f"ask{size}", approval(size))
        opening.append(count(wf.start, key))
        (run,) = wf.instances.list(definition=key)
        (round,) = wf.approvals.of_instance(run.id)
        others = [f"other{n}" for n in range(size)]
        assert count(wf.approvals.delegate, round.id, **USER, to="ada") == 11
        assert count(wf.approvals.reassign, round.id, to=others) == 10
        with statements() as seen:
            wf.approvals.decide(round.id, user="other0", decision="approve")
        assert wf.instances.get(run.id).status == "completed"
        # The decision locks the round and closes it, and the step locks it once to read it.
        assert sum(each.sql.startswith("UPDATE stepwell_approvals") for each in seen) == 3
    assert opening[0] == opening[1]


def test_opening_an_approval_asks_for_each_role_once(wf, asked):
    key = publish(wf, "ask", approval(3, exclude=[{"kind": "role", "role": "team1"}]))
    asked.clear()
    wf.start(key)
    assert sorted(asked) == ["team1", "team3"]


@pytest.mark.parametrize(
    ("repair", "options", "each"), [("pause", {}, 4), ("move", {"dry": True}, 3), ("move", {}, 10)]
)
def test_a_repair_in_bulk_for_each_instance(wf, repair, options, each):
    counts = []
    for size in (2, 6):
        key = publish(wf, f"of{size}", chain(WAIT))
        wf.start_many([{"definition": key}] * size)
        publish(wf, key, chain(WAIT, node("later", "wait", {"event": "later"})))
        with statements() as seen:
            repaired = getattr(wf.instances.bulk, repair)(definition=key, **options)
        assert len(repaired.done) == size
        counts.append(len(seen))
    assert counts[1] - counts[0] <= 4 * each


def test_definitions_do_not_grow_with_their_nodes(wf):
    for size in (1, 10):
        key = f"of{size}"
        written = chain(*(WAIT | {"id": f"wait{n}"} for n in range(size)))
        assert count(wf.definitions.create, key, graph=written) == 6
        assert count(wf.definitions.publish, key) == 8
        assert count(wf.dry_run, key) <= 3
        assert count(wf.definitions.export, key) == 4
