"""`stepwell.task` on the harness."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pytest
from celery.exceptions import Ignore

from stepwell import StepwellError
from stepwell.tasks import replies
from stepwell.workflows.engine.execute import visit
from stepwell.workflows.features.task_calls.allowed import AllowedTasks
from tests.engine.steering import Crash, deliver, deliver_and_crash, outlast_leases, rows, step
from tests.support.graphs import chain, graph, node, publish
from tests.test_docs import test_a_pages_examples_run_in_order as run_examples

TAGGED = {"__type__": "decimal", "__value__": "1"}
ONCE = {"max_attempts": 1}


class Work:
    """The task `shop.work`. It never answers, unless the test says what it does."""

    def __init__(self, wf):
        self.requests, self.does = [], self.nothing

        @wf.allow_task
        @wf.celery.task(name="shop.work", bind=True, shared=False)
        def work(task, *args, **kwargs):
            self.requests.append(task.request)
            return self.does(*args, **kwargs)

    def nothing(self):
        raise Ignore

    @property
    def ids(self):
        return [request.id for request in self.requests]


@pytest.fixture
def work(wf, harness):
    return Work(wf)


def call(retry=None, **config):
    more = {"retry": retry} if retry else {}
    return node("call", "stepwell.task", {"task": "shop.work"} | config, **more)


def start(harness, *nodes):
    run = harness.wf.start(publish(harness.wf, "flow", chain(*nodes))).id
    harness.drain()
    return run


def reply(harness, call_id, *result, **more):
    replies.receive(harness.wf.runtime, "reply", json.dumps([result, {"call": call_id, **more}]))
    harness.drain()


def test_the_manuals_example_runs():
    run_examples("celery-tasks.md")


@pytest.mark.parametrize("dispatch", ["run_on", "broker", "inline"])
def test_the_result_is_the_steps_output(wf, harness, work):
    work.does = lambda *args, **kwargs: [args, kwargs, Decimal("1.10"), date(2027, 1, 2)]
    flow = publish(wf, "flow", chain(call(args=[1, {"ref": "now"}], kwargs={"a": None})))
    run = wf.start(flow, owner="acme").id
    assert step(harness.assert_completed(run), "call").output == {
        "task_id": f"wf:{run}:call:1:1",
        "result": [[1, "2027-01-04T09:00:00+00:00"], {"a": None}, "1.10", "2027-01-02"],
    }
    assert work.requests[0].headers == {
        "stepwell_instance": run,
        "stepwell_owner": "acme",
        "stepwell_key": f"wf:{run}:call:1",
    }


def test_a_failure_spends_the_retry_policy_and_a_manual_retry_renews_it(wf, harness, work):
    run = start(harness, call({"max_attempts": 3, "backoff": [10, 60]}))
    for pause in (10, 60):
        reply(harness, work.ids[-1], error="KeyError", message="'sku'")
        made = len(work.ids)
        harness.travel(timedelta(seconds=pause - 1))
        assert len(work.ids) == made
        harness.travel(timedelta(seconds=1))
    reply(harness, work.ids[-1], error="KeyError", message="'sku'")
    failure = harness.assert_failed(run).failure
    assert (failure.code, failure.message) == ("task_failed", "shop.work failed: KeyError: 'sku'")
    assert failure.details["type"] == "KeyError"
    assert work.ids == [f"wf:{run}:call:1:{attempt}" for attempt in (1, 2, 3)]

    wf.instances.retry(run)
    harness.travel(timedelta(days=1))
    assert (harness.assert_failed(run).failure.code, len(work.ids)) == ("task_timeout", 6)


def test_an_error_edge_gets_the_exception_without_its_secrets(wf, harness, work):
    work.does = lambda password: {}[password]
    nodes = [call(ONCE, kwargs={"password": "hunter2hunter2"})]
    run = wf.start(
        publish(wf, "flow", graph(nodes, ["start call", "call done", "call error done"]))
    )
    failed = step(harness.assert_completed(run), "call")
    assert (failed.outcome, failed.output["code"]) == ("error", "task_failed")
    assert "KeyError" in failed.output["message"]
    assert "hunter2" not in failed.output["message"]


class TestOnBothDatabases:
    @pytest.fixture
    def url(self, database_url):
        return database_url

    def test_only_the_first_reply_to_the_open_call_counts(self, wf, harness, work):
        run = start(harness, call(), node("rest", "wait", {"event": "never"}))
        harness.travel(timedelta(minutes=61))
        late, current = work.ids
        reply(harness, late, "late")
        reply(harness, "wf:nobody:call:1:1", "stray")
        reply(harness, current)
        harness.assert_waiting_at(run, "call")

        wf.instances.pause(run)
        reply(harness, current, "first")
        reply(harness, current, "second")
        reply(harness, current, error="ValueError")
        harness.travel(timedelta(hours=2))
        wf.instances.resume(run)
        calls = [
            each for each in harness.assert_waiting_at(run, "rest").steps if each.node == "call"
        ]
        assert (calls[0].error.code, calls[1].output["result"]) == ("task_timeout", "first")
        assert rows(wf, "events") == 0

    def test_a_crash_after_the_call_commits_makes_no_second(self, wf, harness, work, monkeypatch):
        def crash(attempt, wait):
            raise Crash

        run = wf.start(publish(wf, "flow", chain(call({"backoff": [0]})))).id
        with monkeypatch.context() as patch:
            patch.setattr(visit.waits, "waiting_for", crash)
            deliver_and_crash(wf, run)
        outlast_leases(harness)
        assert step(harness.assert_waiting_at(run, "call"), "call").attempt == 2
        assert work.ids == [f"wf:{run}:call:1:1"]
        reply(harness, work.ids[0], error="OSError")
        errors = [each.error.code for each in harness.instance(run).steps if each.error]
        assert (errors, len(work.ids)) == (["lease_expired", "task_failed"], 2)


def test_a_later_wait_takes_an_event_that_the_task_emitted(wf, harness, work):
    work.does = lambda: wf.emit("paid").id
    harness.assert_completed(start(harness, call(), node("paid", "wait", {"event": "paid"})))


def test_each_visit_of_a_loop_makes_its_own_call(wf, harness, work):
    work.does = lambda: None
    nodes = [node("again", "loop", {"max": 2}), call()]
    edges = ["start again", "again continue call", "call again", "again exhausted done"]
    run = wf.start(publish(wf, "flow", graph(nodes, edges))).id
    harness.assert_completed(run)
    assert work.ids == [f"wf:{run}:call:{visit}:1" for visit in (1, 2)]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (object(), "its result is no JSON"),
        ({"a": [float("nan")]}, "output.result.a[0]"),
        ("\0", "output.result"),
        ("x" * 300_000, "over the limit of 262144"),
    ],
    ids=["object", "nan", "nul", "large"],
)
def test_a_result_that_cannot_be_kept_fails_and_is_not_retried(harness, work, result, words):
    work.does = lambda: result
    failure = harness.assert_failed(start(harness, call())).failure
    assert (failure.code, words in failure.message) == ("invalid_task_result", True)


def test_a_result_may_be_as_large_as_a_payload(harness, work):
    work.does = lambda: "x" * 260_000
    harness.assert_completed(start(harness, call()))


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"kwargs": {"a": [TAGGED]}}, "kwargs.a[0] has just the keys"),
        ({"args": {"ref": "now"}}, "args must be a list"),
        ({"kwargs": {"ref": "now"}}, "kwargs must be an object"),
    ],
)
def test_arguments_that_would_not_arrive_as_written_are_refused(harness, work, config, words):
    failure = harness.assert_failed(start(harness, call(**config))).failure
    assert (failure.code, words in failure.message) == ("invalid_task_arguments", True)
    assert work.ids == []


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"task": "shop.wrok"}, "task_not_allowed"),
        ({"task": "stepwell.start"}, "task_not_allowed"),
        ({"task": {"ref": "now"}}, "invalid_config"),
        ({"args": {"a": 1}}, "invalid_config"),
        ({"args": [{"ref": "input.absent"}]}, "unknown_input"),
        ({"timeout": "PT0S"}, "invalid_config"),
    ],
)
def test_faults_are_found_at_publish(wf, work, config, code):
    assert [each.code for each in wf.validate(chain(call(**config))).errors] == [code]


def test_the_list_is_checked_again_at_run_time(wf, harness, work):
    flow = publish(wf, "flow", chain(call()))
    wf.runtime.feature(AllowedTasks).targets.clear()
    assert harness.assert_failed(wf.start(flow)).failure.code == "task_not_allowed"


def test_an_owners_own_graph_calls_only_a_shared_task(wf, harness, work):
    acme, work.does = wf.for_owner("acme"), lambda: None
    (refusal,) = acme.validate(chain(call())).errors
    assert refusal.code == "task_not_allowed"
    assert "shop.work" not in acme.validate(chain(call(task="shop.wrok"))).errors[0].message

    wf.allow_task("shop.work", shared=True)
    flow = publish(acme, "flow", chain(call()))
    harness.assert_completed(acme.start(flow))
    wf.allow_task("shop.work")
    assert harness.assert_failed(acme.start(flow)).failure.code == "task_not_allowed"
    assert len(work.ids) == 1


@pytest.mark.parametrize(
    ("answer", "calls"), [({"error": "EncodeError"}, 1), ({"error": "KeyError"}, 2)]
)
def test_a_crash_while_reading_a_final_failure_calls_nothing_again(
    wf, harness, work, monkeypatch, answer, calls
):
    def crash(*arguments):
        raise Crash

    run = start(harness, call({"max_attempts": 2, "backoff": [0]}))
    for _ in range(calls - 1):
        reply(harness, work.ids[-1], **answer)
    replies.receive(wf.runtime, "reply", json.dumps([[], {"call": work.ids[-1], **answer}]))
    with monkeypatch.context() as patch:
        patch.setattr(visit, "command_for", crash)
        deliver_and_crash(wf, run)
    outlast_leases(harness)
    harness.drain()
    assert len(work.ids) == calls
    assert harness.assert_failed(run).failure.details["task_id"] == work.ids[-1]


@pytest.mark.parametrize("task", ["stepwell.emit", "celery.starmap", "", print])
def test_some_things_can_never_be_allowed(wf, task):
    with pytest.raises(StepwellError, match=r"no graph may call|takes a Celery task"):
        wf.allow_task(task)


def test_a_task_known_only_by_name_needs_a_stand_in(wf, harness):
    wf.allow_task("shop.work")
    run = start(harness, call())
    assert harness.assert_failed(run).failure.code == "task_not_sent"

    @wf.celery.task(name="shop.work", shared=False)
    def stand_in():
        return 1

    wf.instances.retry(run)
    assert step(harness.assert_completed(run), "call").output["result"] == 1


def test_each_call_is_authorised(wf, harness, work):
    wf.authorize(lambda actor, ability, ctx: ctx.attempt == 1)
    run = start(harness, call())
    harness.travel(timedelta(hours=2))
    assert (harness.assert_failed(run).failure.code, len(work.ids)) == ("authorization_denied", 1)


@pytest.mark.parametrize("repair", ["cancel", "skip"])
def test_a_call_that_has_not_left_is_withdrawn(wf, harness, work, repair):
    run = wf.start(publish(wf, "flow", chain(call()))).id
    deliver(wf, run)
    assert rows(wf, "task_calls") == 1
    getattr(wf.instances, repair)(run)
    harness.drain()
    assert (work.ids, wf.outbox.failing(), rows(wf, "outbox")) == ([], [], 0)


def test_an_erasure_takes_an_open_call_and_its_reply_leaves_nothing(wf, harness, work):
    run = wf.start(publish(wf, "flow", chain(call())), owner="acme")
    harness.assert_waiting_at(run, "call")
    wf.erase(owner="acme")
    reply(harness, work.ids[0], "private")
    assert [rows(wf, table) for table in ("task_calls", "outbox", "events", "refusals")] == [0] * 4


def test_a_task_that_retries_itself_does_so_within_one_attempt(wf, harness, work):
    def flaky():
        if len(work.ids) < 3:
            raise wf.celery.tasks["shop.work"].retry()

    work.does = flaky
    run = start(harness, call(ONCE))
    harness.assert_completed(run)
    assert work.ids == [f"wf:{run}:call:1:1"] * 3


def test_a_moved_instance_keeps_its_call(wf, harness, work):
    run = start(harness, call())
    publish(wf, "flow", chain(call(timeout="PT2H") | {"id": "renamed"}))
    wf.instances.move(run, mapping={"call": "renamed"})
    harness.drain()
    (only,) = work.ids
    reply(harness, only, 5)
    assert step(harness.assert_completed(run), "renamed").output["result"] == 5


def test_a_slow_task_escalates(wf, harness, work):
    publish(wf, "chase", chain())
    chase = {"after": "PT5M", "actions": [{"type": "start_workflow", "definition": "chase"}]}
    run = start(harness, call() | {"escalations": [chase]})
    harness.travel(timedelta(minutes=5))
    assert (wf.instances.count(definition="chase"), len(work.ids)) == (1, 1)
    harness.assert_waiting_at(run, "call")


def test_a_dry_run_sends_nothing(wf, harness, work):
    (action,) = wf.dry_run(chain(call(args=[1]))).actions
    harness.drain()
    assert (action.description, action.details["args"]) == ("Calls the task shop.work", [1])
    assert (work.ids, rows(wf, "task_calls")) == ([], 0)
