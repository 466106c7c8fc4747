"""Where the next visit runs: dispatch modes and queues."""

import os

from tests.support.graphs import node

from .waiting import until

THREE = [node(name, "t.note") for name in "abc"]


def messages(fleet, run):
    """The nodes for which a worker got a message, in order and without repeats."""
    ids = [each.id for each in fleet.journal.find("message") if each.id.startswith(f"wf:{run}:")]
    return list(dict.fromkeys(each.split(":")[2] for each in ids))


def test_by_default_one_message_carries_an_instance_through_several_visits(fleet):
    flow = fleet.publish(*THREE)

    def runs_on_one_message():  # on a busy machine the time slice can end first
        run = fleet.completed(fleet.wf.start(flow).id).id
        return messages(fleet, run) == ["start"] and run

    calls = fleet.calls(until(runs_on_one_message))
    assert [call.node for call in calls] == ["a", "b", "c"]
    assert len({call.pid for call in calls}) == 1


def test_broker_dispatch_sends_a_message_for_every_visit(new_fleet, server):
    fleet = new_fleet(server, dispatch="broker")
    fleet.worker().ready()

    for run in fleet.start_many(fleet.publish(*THREE, node("d", "t.async_pay")), 8):
        fleet.completed(run)
        assert messages(fleet, run) == ["start", "a", "b", "c", "d", "done"]
        assert len(fleet.calls(run)) == 4


def test_inline_dispatch_runs_in_the_caller_and_leaves_timers_to_the_workers(new_fleet, server):
    fleet = new_fleet(server, dispatch="inline")

    run = fleet.start(
        node("a", "t.far_note"), node("pause", "delay", {"for": "PT3S"}), node("b", "t.note")
    )

    assert fleet.wf.instances.get(run).path == ["start", "a", "pause"]
    worker = fleet.staff()
    fleet.completed(run)
    first, second = fleet.calls(run)
    assert (first.pid, second.group) == (os.getpid(), worker.pid)
    assert messages(fleet, run)[0] == "pause"


def test_a_type_with_its_own_queue_runs_only_on_a_worker_that_consumes_it(new_fleet, server):
    fleet = new_fleet(server)
    near = fleet.worker("-Qstepwell")
    flow = fleet.publish(node("a", "t.note"), node("b", "t.far_note"), node("c", "t.note"))
    runs = fleet.start_many(flow, 10)

    until(lambda: all(fleet.wf.instances.get(run).node == "b" for run in runs))
    fleet.completed(fleet.start(node("a", "t.note")))
    assert fleet.journal.find("call", node="b") == []

    far = fleet.worker("-Qfar")
    for run in runs:
        fleet.completed(run)
        assert [call.group for call in fleet.calls(run)] == [near.pid, far.pid, near.pid]
