"""Two applications, with a database each, on one broker."""

import shutil
import threading
from contextlib import closing

import pytest
import redis
from celery import Celery

from stepwell import Workflows
from stepwell.tasks.brokers.spool import spool_url
from stepwell.workflows.store.tables import metadata
from tests.support.asking import fetch
from tests.support.servers import Redis, free_port

from .fleet import Fleet
from .test_addresses import Sentinel
from .test_joining import APP as JOINED
from .waiting import until


@pytest.fixture
def two_fleets(new_fleet, tmp_path):
    """The first has a worker, and the second has the first one's broker."""
    first = new_fleet(None, redis=True)
    first.only_worker = first.worker()
    (tmp_path / "second").mkdir()
    url = first.broker_url
    shared = {"STEPWELL_BROKER_URL": url, "FLEET_REDIS": url, "FLEET_SCHEDULE": "before"}
    with closing(Fleet(tmp_path / "second", env=shared)) as second:
        first.only_worker.ready()
        yield first, second


def send_starts(fleet, flow, count):
    for _ in range(count):
        fleet.wf.celery.send_task("stepwell.start", kwargs={"definition": flow}, queue="stepwell")


def queues_by_worker(fleet, workers):
    replies = fleet.wf.celery.control.inspect(timeout=60, limit=workers).active_queues()
    return sorted(sorted(each["name"] for each in queues) for queues in replies.values())


def test_a_refused_worker_never_takes_over_and_one_that_replaces_it_can(two_fleets):
    first, second = two_fleets
    stray = second.worker("-n", "stray", env={"STEPWELL_PROBE_PORT": str(port := free_port())})
    until(lambda: " ready." in stray.logs() or not stray.container.ready(), "a decision")
    assert "broker_shared" in stray.logs()
    assert "a Redis database of its own" in stray.logs()
    assert stray.container.ready(), "it has ended, so a process manager would start it again"
    assert queues_by_worker(first, 2) == [[], ["far", "stepwell"]]
    assert (fetch(port, "/healthz")[0], fetch(port, "/readyz")) == (200, (503, "broker_shared\n"))

    first.only_worker.container.teardown()
    send_starts(first, flow := first.publish(), 1)
    restarted = first.worker()
    first.completed(first.only_instance(flow))

    restarted.container.teardown()
    stray.container.teardown()
    send_starts(first, flow := second.publish(), 1)
    second.worker()
    second.completed(second.only_instance(flow))


def test_a_joined_worker_that_is_refused_takes_no_start_and_runs_its_other_tasks(two_fleets):
    first, second = two_fleets
    joined = second.worker(app=JOINED, env={"STEPWELL_PROBE_PORT": str(port := free_port())})
    joined.ready()
    send_starts(first, flow := first.publish(), 20)
    until(lambda: first.wf.instances.count(definition=flow) == 20 or second.wf.refused.list())
    assert second.wf.refused.list() == []
    assert "broker_shared" in joined.logs()
    assert fetch(port, "/readyz") == (503, "broker_shared\n")

    first.wf.celery.send_task("host.tick", queue="host")
    second.journal.wait("tick")


def test_a_worker_that_starts_without_its_database_takes_no_start_until_it_knows_it(new_fleet):
    fleet = new_fleet(None, redis=True)
    send_starts(fleet, flow := fleet.publish(), 1)
    fleet.wf.close()
    fleet.engine.dispose()
    away = (fleet.folder / "data").rename(fleet.folder / "away")
    fleet.worker().ready()
    assert queues_by_worker(fleet, 1) == [["far"]]

    away.rename(fleet.folder / "data")
    fleet.completed(fleet.only_instance(flow))


class Keeping:
    """The part of a worker's supervisor that holds the broker."""

    def __init__(self, wf):
        from stepwell.tasks.supervisor.broker_guard import BrokerGuard

        self.wf, self.guard = wf, BrokerGuard(wf.celery, wf.runtime)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self.guard.learn()

    def _keep(self):
        while not self._stopping.is_set():
            try:
                self.guard.hold(lambda: not self._stopping.is_set())
            except Exception as error:  # as the supervisor does
                self.error = error
            self._stopping.wait(0.05)

    def start(self):
        self._thread.start()
        return self

    @property
    def state(self):
        return until(lambda: self.guard.state, "a decision").name

    def close(self):
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self.wf.close()


@pytest.fixture(scope="module")
def shared_redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["redis", "rabbitmq", "folder"])
def broker_url(request, tmp_path):
    if request.param == "folder":
        return spool_url(tmp_path / "broker")
    return request.getfixturevalue({"redis": "shared_redis"}.get(request.param, "rabbitmq")).url


@pytest.fixture
def keeping(tmp_path, _migrated_sqlite):
    """Makes one for the database of that name."""
    made = []

    def make(name, **options):
        path = tmp_path / f"{name}.db"
        if not path.exists():
            shutil.copy(_migrated_sqlite, path)
        made.append(Keeping(Workflows(database_url=f"sqlite:///{path}", **options)))
        return made[-1]

    yield make
    for each in made:
        each._stopping.set()
    for each in made:
        each.close()


def test_a_restored_backup_is_the_same_database_and_another_is_not(
    keeping, broker_url, tmp_path, monkeypatch
):
    keeping("shop", broker_url=broker_url).close()
    shutil.copy(tmp_path / "shop.db", tmp_path / "restored.db")
    states = [
        (last := keeping(name, broker_url=broker_url).start()).state
        for name in ("shop", "shop", "restored", "billing")
    ]
    assert states == ["ADMITTED", "ADMITTED", "ADMITTED", "REFUSED"]

    monkeypatch.setattr("stepwell.tasks.doctor_checks.REPLY_TIME", 0.01)
    ours = keeping("shop", broker_url=broker_url).wf
    assert "broker_shared" not in {each.code for each in ours.doctor().findings}
    (finding,) = (each for each in last.wf.doctor().findings if each.code == "broker_shared")
    assert (finding.severity, "of its own" in finding.advice) == ("error", True)


def test_of_two_databases_whose_workers_start_at_once_one_gets_the_broker(
    keeping, broker_url, monkeypatch
):
    from stepwell.tasks.brokers import announcements

    both_have_looked, made = threading.Barrier(2, timeout=60), announcements.of
    turns = iter(range(2))

    def in_step(connection, database):
        here = made(connection, database)
        if next(turns, None) is not None:
            announce = here.announce

            def announce_together():
                del here.announce
                both_have_looked.wait()
                return announce()

            here.announce = announce_together
        return here

    monkeypatch.setattr(announcements, "of", in_step)
    rivals = [keeping(name, broker_url=broker_url).start() for name in ("shop", "billing")]
    assert sorted(each.state for each in rivals) == ["ADMITTED", "REFUSED"]


def test_a_worker_is_not_ready_before_it_is_admitted(keeping, tmp_path):
    from stepwell.tasks.supervisor import probes

    kept = keeping("shop", broker_url=spool_url(tmp_path / "broker"))
    checks = probes.Probes(kept.wf.runtime, kept.wf.celery, longest_turn=0, guard=kept.guard)
    checks.pulse.turn()
    assert "not yet checked" in checks.why_not_ready()
    assert (kept.start().state, checks.why_not_ready()) == ("ADMITTED", None)


def test_a_flushed_or_restarted_redis_is_still_its_workers(keeping):
    with Redis() as server, redis.Redis.from_url(server.url) as client:
        assert keeping("shop", broker_url=server.url).start().state == "ADMITTED"
        client.flushall()
        assert keeping("billing", broker_url=server.url).start().state == "REFUSED"

        server.stop()
        early = keeping("billing", broker_url=server.url).start()
        until(lambda: hasattr(early, "error"), "a failed connection")
        server.start()
        assert early.state == "REFUSED"


def test_a_redis_database_or_key_prefix_keeps_two_apart_and_sentinel_does_not(
    keeping, shared_redis
):
    def joined(name):
        app = Celery("host", broker=shared_redis.url, set_as_current=False)
        app.conf.broker_transport_options = {"global_keyprefix": "[mine]"}
        return keeping(name, celery=app).start().state

    assert keeping("shop", broker_url=shared_redis.url).start().state == "ADMITTED"
    assert keeping("billing", broker_url=shared_redis.url[:-1] + "1").start().state == "ADMITTED"
    assert (joined("mail"), joined("chat")) == ("ADMITTED", "REFUSED")
    with Sentinel(shared_redis) as sentinel:
        url = f"sentinel://127.0.0.1:{sentinel.port}/1?master_name=main"
        assert keeping("shop", broker_url=url).start().state == "REFUSED"


def test_workers_follow_a_database_that_is_replaced_under_them(keeping, tmp_path, monkeypatch):
    url = spool_url(tmp_path / "broker")
    early, late = (keeping("shop", broker_url=url).start() for _ in range(2))
    assert early.state == late.state == "ADMITTED"
    with early.wf.runtime.database.open() as tx:
        tx.run(metadata.tables["stepwell_identity"].delete())

    monkeypatch.setattr("stepwell.tasks.supervisor.broker_guard._READ_EVERY", 0)
    early.guard.learn()
    until(lambda: early.state == "DISPLACED")
    late.guard.learn()
    until(lambda: early.state == late.state == "ADMITTED")


def test_a_redis_that_forbids_the_check_is_used_with_a_warning(keeping, caplog):
    with Redis() as server, redis.Redis.from_url(server.url) as client:
        client.execute_command("ACL", "SETUSER", "default", "-pubsub")
        assert keeping("shop", broker_url=server.url).start().state == "ADMITTED"
    assert "will not say" in caplog.text
