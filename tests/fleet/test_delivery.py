"""Messages come early, twice, to the wrong worker or never, and the database decides."""

from datetime import timedelta

from sqlalchemy.orm import Session

from tests.support.graphs import node

from .apps.steps import Order
from .fleet import attempts
from .waiting import until


def test_nothing_runs_before_the_callers_commit_and_the_first_step_sees_its_rows(fleet):
    flow = fleet.publish(node("read", "t.note"), subject_type="order")
    with Session(fleet.engine) as session:
        session.add(order := Order(id=flow, total=70))
        session.flush()
        run = fleet.wf.start(flow, subject=order, session=session).id

        early = f"wf:{run}:start:1"
        fleet.wf.celery.send_task("stepwell.visit", (run, "start", 1), task_id=early)
        if fleet.redis:  # on SQLite the worker waits for the caller's lock
            fleet.journal.wait("signal", name="postrun", id=f"wake:{early}")
        else:
            fleet.journal.wait("signal", name="prerun", id=f"wake:{early}")
        assert fleet.calls(run) == []
        assert fleet.wf.instances.count(definition=flow) == 0
        session.commit()

    assert fleet.completed(run).steps[1].output["total"] == 70
    assert len(fleet.calls(run)) == 1


def test_a_start_on_a_bare_connection_is_sent_by_the_sweep(fleet):
    flow = fleet.publish(node("note", "t.note"))
    with fleet.engine.begin() as connection:
        run = fleet.wf.start(flow, session=connection).id

    assert fleet.completed(run).path == ["start", "note", "done"]


def test_a_start_that_is_rolled_back_leaves_no_instance_and_runs_nothing(fleet):
    flow = fleet.publish(node("read", "t.note"), subject_type="order")
    with Session(fleet.engine) as session:
        session.add(order := Order(id=flow, total=70))
        session.flush()
        run = fleet.wf.start(flow, subject=order, session=session).id
        session.rollback()

    fleet.completed(fleet.start(node("pause", "delay", {"for": "PT1S"})))
    assert fleet.wf.instances.count(definition=flow) == 0
    assert fleet.journal.find("message", id=f"wf:{run}:start:1") == []
    assert fleet.calls(run) == []


def test_a_redelivered_visit_does_nothing_while_its_lease_is_live(new_fleet, server):
    fleet = new_fleet(server, redis=True)
    workers = [fleet.worker(), fleet.staff()]
    run = fleet.start(
        node("act", "t.far_hold"), node("pause", "delay", {"for": "PT2S"}), node("tell", "t.note")
    )
    (idle,) = {each.pid for each in workers} - {fleet.called(run, node="act").group}

    act = f"wf:{run}:act:1"
    fleet.wf.celery.send_task("stepwell.visit", (run, "act", 1), task_id=act, queue="far")
    fleet.journal.wait("message", id=act, group=idle)
    copies = len(fleet.journal.find("message", id=act, group=idle))
    fleet.journal.wait("signal", count=copies, name="postrun", id=f"wake:{act}", group=idle)
    fleet.journal.open(run)

    assert attempts(fleet.completed(run), "act") == ["completed"]
    assert [call.node for call in fleet.calls(run)] == ["act", "tell"]


def test_all_work_completes_from_the_database_after_redis_restarts_empty(new_fleet, server):
    fleet = new_fleet(server, redis=True)
    fleet.staff("-Qstepwell")
    timed = fleet.publish(node("pause", "delay", {"for": "PT5S"}), node("pay", "t.pay"))
    sleepers = fleet.start_many(timed, 50)
    for run in sleepers:
        until(lambda run=run: fleet.wf.instances.get(run).node != "start")
    fleet.called(blocker := fleet.start(node("block", "t.hold")))
    plain = fleet.publish(node("pay", "t.pay"))
    queued = fleet.start_many(plain, 50)

    fleet.redis.stop()
    late = fleet.wf.start(plain).id
    assert fleet.wf.instances.count(definition=plain, status="running") == 51
    fleet.redis.start()
    fleet.journal.open(blocker)

    for run in [*sleepers, *queued, late]:
        assert attempts(fleet.completed(run), "pay") == ["completed"]
        assert len(fleet.calls(run)) == 1


def test_a_worker_that_lacks_a_step_type_puts_it_back_for_one_that_has_it(new_fleet, server):
    fleet = new_fleet(server)
    fleet.staff()
    run = fleet.start(node("text", "t.send_sms"))

    fleet.journal.wait("message", count=2, id=f"wf:{run}:text:1")
    until(lambda: fleet.wf.instances.get(run).stalled, "the worker's putting it back")
    stalled = fleet.wf.instances.get(run)
    assert stalled.status == "running"
    assert 'no step type "t.send_sms"' in stalled.stalled

    new = fleet.worker(env={"FLEET_KNOWS_SMS": "1"})
    instance = fleet.completed(run)
    assert attempts(instance, "text") == ["completed"]
    assert instance.stalled is None
    assert [(call.group, call.attempt) for call in fleet.calls(run)] == [(new.pid, 1)]


def test_timers_fire_once_and_not_early_with_two_beats_and_two_workers(new_fleet, server):
    fleet = new_fleet(server)
    beats = [fleet.beat(), fleet.beat()]
    for worker in [fleet.worker(), fleet.worker()]:
        worker.ready()
    until(lambda: all("beat: Starting" in beat.logs() for beat in beats))

    flow = fleet.publish(node("pause", "delay", {"for": "PT2S"}), node("tell", "t.note"))
    for run in fleet.start_many(flow, 20):
        _, pause, tell, _ = fleet.completed(run).steps
        assert tell.started_at - pause.started_at >= timedelta(seconds=2)
        assert len(fleet.calls(run)) == 1
    assert [beat.status for beat in beats] == ["running", "running"]


def test_a_listener_hears_of_a_failure_from_a_worker(fleet):
    run = fleet.start(node("charge", "t.decline"))

    assert fleet.ended(run).failure.code == "declined"
    assert fleet.journal.wait("failed", instance=run).group == fleet.shared_worker.pid
