import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from stepwell import Field
from stepwell.testing import Harness
from stepwell.workflows.engine.execute import effects
from tests.engine.models import Order, Receipt, register_orders
from tests.engine.steering import (
    PATIENCE,
    Crash,
    Gate,
    deliver,
    deliver_and_crash,
    in_thread,
    outlast_leases,
    rows,
    step,
)
from tests.support.graphs import chain, graph, node, publish

FLOW = {"submit": ("draft", "review"), "drop": (["draft", "review", None], "dropped")}
STATE = {"state": Field("string", writable=True)}


class Remote:
    """Records in another system, whose writes no transaction undoes."""

    def __init__(self):
        self.record, self.writes = {}, []

    def load(self, record_id):
        return dict(self.record)

    def write(self, record_id, field, value):
        self.record[field] = value
        self.writes.append(value)


def kept(wf, host):
    wf.subject("order", fields=STATE)
    return SimpleNamespace(
        set=lambda state: wf.subjects.put("order", 1, {"state": state}),
        get=lambda: wf.subjects.get("order", 1)["state"],
    )


def mapped(wf, host):
    register_orders(wf)

    def put(state):
        with Session(host) as session, session.begin():
            session.merge(Order(id=1, state=state))

    def get():
        with Session(host) as session:
            return session.get(Order, 1).state

    return SimpleNamespace(set=put, get=get)


def adapted(wf, host):
    remote = Remote()
    wf.subject("order", remote, fields=STATE)
    return SimpleNamespace(
        set=lambda state: remote.record.update(state=state),
        get=lambda: remote.record["state"],
        remote=remote,
    )


@pytest.fixture(params=[kept, mapped, adapted])
def order(request, wf, host):
    order = request.param(wf, host)
    order.set("draft")
    return order


def publish_move(wf, transition="submit", *, denied=True, **config):
    edges = ["start move", "move transitioned done", *["move denied done"] * denied]
    move = node("move", "transition", {"transition": transition, **config})
    publish(wf, "move", graph([move], edges), "order")


def start(wf, **options):
    return wf.start("move", subject=("order", 1), **options).id


def run(wf, harness, **options):
    started = start(wf, **options)
    harness.drain()
    return wf.instances.get(started)


def outcome(wf, instance_id):
    return step(wf.instances.get(instance_id), "move").outcome


def test_a_transition_moves_the_state_once_and_wakes_condition_waits(wf, harness, order):
    wf.lifecycle("order", field="state", transitions=FLOW)
    publish_move(wf)
    in_review = {"field": "subject.state", "op": "equals", "value": "review"}
    publish(wf, "watch", chain(node("wait", "wait", {"condition": in_review})), "order")
    watcher = wf.start("watch", subject=("order", 1))
    harness.drain()

    first, second = step(run(wf, harness), "move"), step(run(wf, harness), "move")

    assert (first.outcome, first.output) == ("transitioned", {"transition": "submit"})
    assert second.outcome == "denied"
    assert second.output == {
        "transition": "submit",
        "code": "wrong_state",
        "message": 'submit needs state to be "draft", but it is "review"',
    }
    assert (order.get(), rows(wf, "moves")) == ("review", 0)
    assert wf.instances.get(watcher.id).status == "completed"


def test_of_two_instances_that_race_for_a_transition_one_is_denied(wf, harness, order):
    """Both have read "draft" before either begins its transaction."""
    both, perform = threading.Barrier(2, timeout=PATIENCE), effects.perform
    wf.lifecycle("order", field="state", transitions=FLOW)
    publish_move(wf)
    ids = [start(wf), start(wf)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(effects, "perform", lambda *given: (both.wait(), perform(*given))[1])
        for worker in [in_thread(lambda id=id: deliver(wf, id)) for id in ids]:
            worker.result(PATIENCE)

    assert sorted(outcome(wf, id) for id in ids) == ["denied", "transitioned"]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_subject_stays_locked_from_the_check_to_the_write(wf, harness, order, host):
    """SQLite has only one writer anyway."""
    gate = Gate()
    wf.lifecycle("order", field="state", transitions=FLOW, guard=lambda move: gate() is None)
    publish_move(wf)
    first = start(wf)
    holder = in_thread(lambda: deliver(wf, first))
    gate.wait()
    second = start(wf)
    rival = in_thread(lambda: deliver(wf, second))

    with host.connect() as connection:
        blocked = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
        while not (rival.done() or connection.scalar(blocked)):
            pass
    gate.open()

    assert holder.result(PATIENCE) is rival.result(PATIENCE) is None
    assert [outcome(wf, first), outcome(wf, second)] == ["transitioned", "denied"]


def test_a_crash_after_the_move_neither_repeats_nor_denies_it(wf, harness, order):
    asked, perform = [], effects.perform
    wf.lifecycle("order", "state", FLOW, guard=lambda move: asked.append(move.state) is None)
    publish_move(wf)
    started = start(wf)

    def crash(*given):
        perform(*given)
        raise Crash

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(effects, "perform", crash)
        deliver_and_crash(wf, started)
    outlast_leases(harness)
    harness.travel(timedelta(hours=1))

    assert (outcome(wf, started), asked) == ("transitioned", ["draft"])


def test_an_adapters_write_whose_reply_was_lost_counts_for_its_own_visit(wf, host):
    order = adapted(wf, host)
    order.set("draft")
    write = order.remote.write

    def time_out(*given):
        write(*given)
        raise TimeoutError

    order.remote.write = time_out
    wf.lifecycle("order", "state", FLOW)
    publish_move(wf)

    with Harness(wf, raise_errors=False) as harness:
        first, second = run(wf, harness).id, run(wf, harness).id
        harness.travel(timedelta(hours=1))

    assert [outcome(wf, first), outcome(wf, second)] == ["transitioned", "denied"]
    assert (order.remote.writes, rows(wf, "moves")) == (["review"], 0)


def test_a_denial_without_an_edge_fails_the_instance_for_good(wf, host, harness):
    kept(wf, host).set(None)
    wf.lifecycle("order", "state", FLOW)
    publish_move(wf, denied=False)

    assert run(wf, harness).failure.code == "transition_denied:wrong_state"
    publish_move(wf, "drop", denied=False)
    assert run(wf, harness).status == "completed"


@pytest.mark.parametrize("answer", [False, None, "yes"])
def test_a_guard_allows_only_by_giving_true(wf, host, harness, answer):
    order = kept(wf, host)
    order.set("draft")
    wf.lifecycle("order", "state", FLOW, guard=lambda move: answer)
    publish_move(wf)

    assert (step(run(wf, harness), "move").output["code"], order.get()) == ("refused", "draft")


def test_an_adapter_is_retried_if_it_says_so_and_only_its_last_writes_stay(wf, host, harness):
    mapped(wf, host).set("draft")
    moves = []

    def apply(move):
        moves.append(move)
        move.session.add(Receipt(text=f"try {len(moves)}"))
        move.session.flush()
        return move.deny("busy", retryable=True) if len(moves) == 1 else None

    wf.lifecycle("order", adapter=SimpleNamespace(transitions=["submit"], apply=apply))
    publish_move(wf, denied=False)

    started = run(wf, harness).id
    harness.travel(timedelta(hours=1))

    assert outcome(wf, started) == "transitioned"
    assert {(move.reason, move.idempotency_key) for move in moves} == {
        (f"workflow move v1 #{started}", f"wf:{started.lower()}:move:1")
    }
    with Session(host) as session:
        assert session.execute(select(func.count(), func.max(Receipt.text))).one() == (1, "try 2")


def test_a_subject_that_changes_owner_meanwhile_is_not_moved(wf, harness):
    wf.subject("order", fields=STATE)
    wf.subjects.put("order", 1, {"state": "draft"}, "acme")
    wf.authorize(lambda *_: wf.subjects.put("order", 1, {}, "globex") is None)
    wf.lifecycle("order", "state", FLOW)
    publish_move(wf)

    started = start(wf)
    deliver(wf, started)

    assert wf.instances.get(started).failure.code == "owner_mismatch"
    assert wf.subjects.get("order", 1) == {"state": "draft"}


def test_a_graph_published_before_the_lifecycle_cannot_set_its_field(wf, host, harness):
    order = kept(wf, host)
    order.set("draft")
    write = node("write", "set_field", {"field": "subject.state", "value": "paid"})
    publish(wf, "move", chain(write), "order")
    wf.lifecycle("order", "state", FLOW)

    assert (run(wf, harness).failure.code, order.get()) == ("field_write_refused", "draft")


@pytest.mark.parametrize(
    ("transitions", "code"), [(None, "adapter_missing"), ({"x": ("a", "b")}, "transition_unusable")]
)
def test_a_transition_that_is_no_longer_registered_fails(wf, make, host, transitions, code):
    kept(wf, host).set("draft")
    wf.lifecycle("order", "state", FLOW)
    publish_move(wf)
    later = make()
    kept(later, host)
    if transitions:
        later.lifecycle("order", "state", transitions)

    with Harness(later, raise_errors=False) as harness:
        assert run(later, harness).failure.code == code
