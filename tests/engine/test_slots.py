"""Handlers share a process in slots, and the slots share commits."""

import asyncio
import contextvars
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import pytest

from stepwell.workflows.operations.upkeep import doctor
from stepwell.workflows.store import claims
from stepwell.workflows.store.tables import instances
from stepwell.workflows.worker import committer, load, slots
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import PATIENCE, Gate, deliver, in_thread, log, lose_messages, rows
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish

pytestmark = pytest.mark.usefixtures("harness")


@pytest.fixture
def threads():
    return 4


@pytest.fixture
def wf(make, threads):
    return make(threads=threads)


@pytest.fixture
def worker(wf, harness):
    worker = Worker(wf.runtime)
    yield worker
    worker.slots.finish()


def start(wf, count, *types, key="flow"):
    publish(wf, key, chain(*(node(f"s{n}", each) for n, each in enumerate(types))))
    ids = [each.id for each in wf.start_many([{"definition": key}] * count)]
    lose_messages(wf)
    return ids


def send(wf, worker, ids):
    return in_thread(lambda: deliver(wf, ids, worker, "stepwell"))


def completed(wf, count):
    until(lambda: wf.instances.count(status="completed") == count)


def marked(wf):
    with wf.runtime.database.open() as tx:
        return len(tx.run(instances.select().where(instances.c.running)).all())


def test_plain_handlers_overlap_up_to_the_threads_and_only_they_are_marked(wf, worker):
    together, release = threading.Barrier(5), threading.Event()

    @wf.step("t.block")
    def block(ctx):
        if not release.is_set():
            together.wait(PATIENCE)
            release.wait(PATIENCE)

    wf.step("t.after")(lambda ctx: None)
    answered = send(wf, worker, start(wf, 7, "t.block", "t.after"))
    together.wait(PATIENCE)
    assert (marked(wf), answered.done()) == (4, False)
    release.set()
    completed(wf, 7)


@pytest.mark.parametrize("threads", [1])
def test_without_threads_a_handler_runs_in_the_thread_that_took_the_message(wf, worker):
    ran_in = set()
    wf.step("t.note")(lambda ctx: ran_in.add(threading.current_thread()))
    deliver(wf, start(wf, 3, "t.note", "t.note"), worker, "stepwell")
    assert (ran_in, wf.instances.count(status="completed")) == ({threading.current_thread()}, 3)


def test_results_that_finish_during_a_commit_share_the_next(wf, worker, monkeypatch):
    gate, sizes, write, begun = Gate(), [], committer.write, threading.Barrier(4)

    def held_up(runtime, batch):
        if any(claim.has_result for claim in batch):
            sizes.append(len(batch))
            gate()
        return write(runtime, batch)

    @wf.step("t.work")
    def work(ctx):
        if begun.wait(PATIENCE):
            gate.wait()

    monkeypatch.setattr(committer, "write", held_up)
    send(wf, worker, start(wf, 4, "t.work"))
    until(lambda: len(worker.slots._finished) == 3)
    gate.open()
    completed(wf, 4)
    assert sizes == [1, 3]


def test_a_slow_handler_holds_up_no_other_slots_result(wf, worker):
    gate = Gate()
    wf.step("t.slow")(lambda ctx: gate())
    send(wf, worker, start(wf, 1, "t.slow", key="slow") + start(wf, 9, *["t.nothing"] * 3))
    gate.wait()
    completed(wf, 9)
    gate.open()
    completed(wf, 10)


def test_finishing_waits_for_running_handlers_and_hands_all_else_back(wf, worker):
    begun, release = threading.Barrier(5), threading.Event()

    @wf.step("t.block")
    def block(ctx):
        begun.wait(PATIENCE)
        release.wait(PATIENCE)

    ids = start(wf, 6, "t.block", "t.nothing")
    send(wf, worker, ids)
    begun.wait(PATIENCE)
    finishing = in_thread(worker.slots.finish)
    until(lambda: len(wf.runtime.dispatcher.messages) == 2)
    assert not finishing.done()
    release.set()
    finishing.result(PATIENCE)
    assert Counter(tuple(log(wf.instances.get(each))[-1]) for each in ids) == {
        ("s0", 1, "queued"): 2,
        ("s1", 1, "queued"): 4,
    }


def test_each_slot_has_its_own_owner_context(wf, worker):
    owner, together, seen = contextvars.ContextVar("owner"), threading.Barrier(4), []

    @wf.owner_context
    @contextmanager
    def acting_for(name):
        token = owner.set(name)
        yield
        owner.reset(token)

    @wf.step("t.look")
    def look(ctx):
        together.wait(PATIENCE)
        seen.append((ctx.owner, owner.get()))

    publish(wf, "flow", chain(node("look", "t.look")))
    send(wf, worker, [wf.start("flow", owner=name).id for name in "abcd"])
    completed(wf, 4)
    assert sorted(seen) == [(name, name) for name in "abcd"]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_any_mix_runs_each_handler_once_in_order_and_an_exclusive_one_alone(
    wf, worker, threads, seed, monkeypatch
):
    """Three callers, as in Celery's thread pool."""
    monkeypatch.setattr(slots, "PATIENCE", 0.02)
    monkeypatch.setattr(slots, "TIME_SLICE", 0.05)
    chance, calls, running, company = random.Random(seed), [], [], []

    @contextmanager
    def noted(ctx, kind):
        calls.append((ctx.instance_id, ctx.node, ctx.attempt))
        running.append(kind)
        company.append(list(running))
        yield chance.choice([0, 0, 0.002, 0.01])
        running.remove(kind)

    def plain(kind):
        def handler(ctx):
            with noted(ctx, kind) as pause:
                time.sleep(pause)

        return handler

    wf.step("t.plain")(plain("plain"))
    wf.step("t.exclusive", exclusive=True)(plain("exclusive"))

    @wf.step("t.async")
    async def overlapping(ctx):
        with noted(ctx, "async") as pause:
            await asyncio.sleep(pause)

    kinds, ids = ["t.plain", "t.plain", "t.async", "t.exclusive"], []
    for number in range(4):
        ids += start(wf, 4, *chance.sample(kinds, 4), key=f"flow{number}")
    messages, done = wf.runtime.dispatcher.messages, threading.Event()

    def consume(first):
        deliver(wf, first, worker, "stepwell")
        while not done.wait(0.001):
            try:
                hint = messages.popleft()
            except IndexError:
                continue
            deliver(wf, hint.instance_id, worker, "stepwell")

    callers = [in_thread(lambda n=n: consume(ids[n::3])) for n in range(3)]
    try:
        completed(wf, 16)
    finally:
        done.set()
    assert [each.result(PATIENCE) for each in callers] == [None] * 3
    for each in ids:
        assert [call[1:] for call in calls if call[0] == each] == [(f"s{n}", 1) for n in range(4)]
    assert {tuple(each) for each in company if "exclusive" in each} == {("exclusive",)}
    assert max(each.count("plain") for each in company) <= max(threads, 3)


def test_a_handler_that_overruns_retires_its_process_once_the_other_slots_have_finished(
    wf, harness, worker
):
    stuck, other, ends_in = Gate(), Gate(), []
    wf.step("t.stuck", timeout=0.2)(lambda ctx: stuck() or ctx.once("late", lambda session: None))
    wf.step("t.other")(lambda ctx: other())
    worker.slots.overruns.end_process = ends_in.append
    (overrun,) = start(wf, 1, "t.stuck", key="stuck")
    (innocent,) = start(wf, 1, "t.other", "t.nothing")
    deliver(wf, innocent, worker, "stepwell")
    other.wait()
    send(wf, worker, [overrun])
    stuck.wait()
    until(lambda: worker.slots.overruns.is_retiring and rows(wf, "workers") == 2)
    harness.jump(timedelta(seconds=0.5))
    wf.sweep()
    assert log(wf.instances.get(overrun))[-1] == ("s0", 1, "running")  # so no retry runs beside it
    assert 25 < ends_in[-1] < 31
    other.open()
    until(lambda: ends_in[-1] <= 0)
    assert log(wf.instances.get(innocent))[1:] == [("s0", 1, "completed"), ("s1", 1, "queued")]
    stuck.open()
    worker.slots.finish()
    assert rows(wf, "effects") == 0


@pytest.mark.parametrize(("count", "says_so"), [(3, False), (4, True)])
def test_the_doctor_says_when_every_slot_only_waits(wf, worker, monkeypatch, count, says_so):
    monkeypatch.setattr(load, "PERIOD", 0.5)
    monkeypatch.setattr(load, "_IDLE", 2)  # this process also runs the test
    release, periods, begin = threading.Event(), [], load.Load._begin
    monkeypatch.setattr(load.Load, "_begin", lambda self: periods.append(begin(self)))
    wf.step("t.block")(lambda ctx: {"released": release.wait(PATIENCE)})
    send(wf, worker, start(wf, count + 1, "t.block")[1:])

    def found():
        return "workers_mostly_wait" in (each.code for each in doctor.examine(wf.runtime))

    until(found if says_so else lambda: len(periods) > 1)
    assert found() == says_so
    release.set()


def test_a_handler_that_has_returned_leaves_no_timer_for_the_next(wf, worker):
    ends_in, seen = [], []
    worker.lease.working = lambda *_: nullcontext()  # as when a handler holds the GIL
    worker.slots.overruns.end_process = ends_in.append
    wf.step("t.brief", timeout=5)(lambda ctx: None)
    wf.step("t.long")(lambda ctx: seen.append(ends_in[-1]))
    send(wf, worker, start(wf, 1, "t.brief", "t.long"))
    completed(wf, 1)
    assert seen[0] > 600


def test_a_run_of_exclusive_steps_gives_way_after_its_time_slice(wf, worker, monkeypatch):
    wf.step("t.alone", exclusive=True)(lambda ctx: monkeypatch.setattr(slots, "TIME_SLICE", 0))
    send(wf, worker, start(wf, 1, "t.alone", "t.alone"))
    assert until(lambda: wf.runtime.dispatcher.messages)[0].node == "s1"


def test_a_messages_first_visit_runs_even_if_the_others_cannot_be_claimed(wf, worker, monkeypatch):
    monkeypatch.setattr(claims, "named", lambda *_, **__: 1 / 0)
    send(wf, worker, start(wf, 3, "t.nothing")).result(PATIENCE)
    completed(wf, 1)
