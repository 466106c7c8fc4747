"""Visits that share a process do not share each other's bad luck."""

from tests.support.graphs import node

from .batches import queue_up, run_in_a_batch
from .fleet import attempts


def assert_unharmed(fleet, runs):
    for run in runs:
        steps = fleet.completed(run).steps
        assert [(step.node, step.attempt) for step in steps] == [
            ("start", 1),
            ("a", 1),
            ("b", 1),
            ("done", 1),
        ]


def test_a_crash_in_a_batch_is_an_attempt_on_record_and_repeats_no_other_handler(new_fleet, server):
    fleet = new_fleet(server)
    fleet.staff()

    killer, mates = run_in_a_batch(fleet, "die")

    instance = fleet.ended(killer)
    assert instance.status == "failed"
    assert attempts(instance, "a") == ["lease_expired", "lease_expired"]
    assert [call.attempt for call in fleet.calls(killer)] == [1, 2]
    assert_unharmed(fleet, mates)
    assert {len(fleet.calls(run)) for run in mates} == {2}


def test_a_type_that_always_kills_its_process_fails_and_harms_no_other(new_fleet, server):
    fleet = new_fleet(server)
    fleet.staff()
    fleet.completed(run_in_a_batch(fleet, "none").odd_one)
    plain = {"definition": fleet.publish(node("a", "t.quick"), node("b", "t.quick"))}
    deadly = {"definition": fleet.publish(node("a", "t.quick"), node("b", "t.die"))}

    runs = queue_up(fleet, [*[plain] * 5, deadly, *[plain] * 5])

    killer = runs.pop(5)
    instance = fleet.ended(killer)
    assert instance.status == "failed"
    assert attempts(instance, "b") == ["lease_expired", "lease_expired"]
    assert [call.node for call in fleet.calls(killer)] == ["a", "b", "b"]
    assert_unharmed(fleet, runs)
    assert {len(fleet.calls(run)) for run in runs} == {2}


def test_a_quick_type_that_suddenly_hangs_does_not_hold_up_its_batch(new_fleet, server):
    fleet = new_fleet(server)
    fleet.staff()

    hanging, mates = run_in_a_batch(fleet, "hold")
    fleet.worker()

    assert_unharmed(fleet, mates)
    assert {len(fleet.calls(run)) for run in mates} == {2}
    assert attempts(fleet.wf.instances.get(hanging), "a") == ["running"]
    fleet.journal.open(hanging)
    assert attempts(fleet.completed(hanging), "a") == ["completed"]
    assert len(fleet.calls(hanging)) == 1


def test_a_handler_that_exits_fails_with_its_cause_and_its_process_goes_on(new_fleet, postgres):
    fleet = new_fleet(postgres)
    fleet.staff()

    quitter, mates = run_in_a_batch(fleet, "exit")

    instance = fleet.ended(quitter)
    assert attempts(instance, "a") == ["exception", "exception"]
    assert instance.failure.message == "SystemExit: 3"
    assert_unharmed(fleet, mates)
    assert len({call.pid for run in (quitter, *mates) for call in fleet.calls(run)}) == 1
