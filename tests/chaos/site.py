"""One deployment: its database, its broker, three workers and two beats."""

import os
from contextlib import ExitStack, closing
from datetime import timedelta

from sqlalchemy import func, select, update

from stepwell import Workflows
from stepwell.workflows.engine.outages import persist
from stepwell.workflows.store.tables import definitions, instances, outbox
from tests.fleet.fleet import ROOT
from tests.fleet.processes import LocalProcess
from tests.fleet.waiting import PATIENCE, until
from tests.support.faketime import WrongClock
from tests.support.pgbouncer import PgBouncer
from tests.support.rabbitmq import RabbitMQ
from tests.support.servers import Redis

from . import flows, steps
from .cluster import Cluster
from .disk import Disk
from .proxy import HOST, Proxy

LEASE, BACKOFF, ATTEMPTS = 1.5, 1, 10
DATABASE_TIMEOUT = 1
POOL = 2  # processes in a worker
WORKERS, BEATS = ("worker-a", "worker-b", "worker-c"), ("beat-a", "beat-b")
SKEWED = WORKERS[0]

i = instances.c


class Site:
    """`setup` is redis, rabbitmq, pgbouncer or embedded."""

    def __init__(self, setup, folder, workers=WORKERS, threads=1):
        self.threads = threads
        self.folder, self.workers, self.pool_size = folder, workers, POOL * len(workers)
        self.cluster = self.broker = self.broker_proxy = self.clock = None
        self.processes = {}
        self._launches = 0
        (folder / "gates").mkdir(parents=True)
        (folder / "calls").touch()
        (folder / "heard").touch()
        with ExitStack() as stack:
            self.disk = stack.enter_context(closing(Disk()))
            settings = {"lease": LEASE, "backoff": [BACKOFF], "max_attempts": ATTEMPTS}
            settings |= {"database_timeout": DATABASE_TIMEOUT, "threads": threads}
            settings |= {"home": folder / "home"} | self._start_servers(setup, stack)
            self._environment = {
                **{k: v for k, v in os.environ.items() if not k.startswith(("STEPWELL", "CELERY"))},
                **{f"STEPWELL_{name.upper()}": str(value) for name, value in settings.items()},
                "STEPWELL_APP": "tests.chaos.app:wf",
                "CHAOS_FOLDER": str(folder),
                "PYTHONPATH": os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(ROOT)])),
                "PYTHONUNBUFFERED": "1",
                **({} if self.cluster else self.disk.holding(settings["home"])),
            }
            self.wf = stack.enter_context(closing(Workflows(**settings)))
            self._install()
            stack.callback(self.kill_all)
            self.launch_all()
            self._stack = stack.pop_all()

    def close(self):
        self._stack.close()

    def _start_servers(self, setup, stack):
        if setup == "embedded":  # one machine has one clock
            return {}
        self.clock = WrongClock(self.folder / "clock")
        self.cluster = stack.enter_context(closing(Cluster(self.disk)))
        self.broker = stack.enter_context(RabbitMQ() if setup == "rabbitmq" else Redis())
        settings = {"database_url": self.cluster.url, "broker_url": self.broker.url}
        if setup == "redis":
            self.broker_proxy = stack.enter_context(closing(Proxy(self.broker.port, plain=True)))
            settings["broker_url"] = f"redis://{HOST}:{self.broker_proxy.port}/0"
        if setup == "pgbouncer":
            pooler = stack.enter_context(PgBouncer(self.cluster.proxy.port, server_login_retry=1))
            settings |= {"database_url": pooler.through(self.cluster.url), "pgbouncer": True}
        return settings

    def _install(self):
        steps.register(self.wf, self.folder)
        self.wf.migrate()
        flows.publish_all(self.wf)
        slot = definitions.c.next_slot_at
        with self.wf.runtime.database.open() as tx:
            steps.effects.create(tx.connection)
            # Two minutes back, so that even the shortest run has slots for its sweeps to race for.
            self.first_slot = tx.run(select(func.min(slot))).scalar() - timedelta(minutes=2)
            tx.run(update(definitions).where(slot.is_not(None)).values({slot: self.first_slot}))

    # Processes

    def launch(self, name):
        """In the place of any that had this name, and without waiting for it."""
        self.kill(name)
        self._launches += 1
        arguments = ["beat"] if name in BEATS else ["worker", f"-c{POOL}", f"-n{name}@chaos"]
        module, environment = "stepwell", self._environment
        if name == SKEWED and self.clock:
            module, environment = "tests.chaos.skewed", environment | self.clock.environment
        self.processes[name] = LocalProcess(
            f"{self._launches:03}-{name}", [*arguments, "--quiet"], self.folder, environment, module
        )

    def launch_all(self):
        for name in (*self.workers, *BEATS):
            self.launch(name)

    def kill(self, name):
        if process := self.processes.pop(name, None):
            process.teardown()

    def kill_all(self):
        for name in list(self.processes):
            self.kill(name)

    def wait_until_staffed(self):
        """A process that has ended by itself fails the run."""
        for process in self.processes.values():
            until(lambda p=process: " ready." in p.logs() or not p.ready(), f"{process.name} ready")
            assert process.ready(), f"{process.name} has exited:\n{process.logs()[-3000:]}"

    def worker_of(self, pid):
        group = os.getpgid(pid)
        return next(name for name, process in self.processes.items() if process.pid == group)

    # The database

    def read(self, query):
        def rows(_repeated):
            with self.wf.runtime.database.open() as tx:
                return tx.run(query).all()

        return persist(rows, 3 * PATIENCE)

    def count(self, *conditions):
        return self.read(select(func.count()).select_from(instances).where(*conditions))[0][0]

    def have_ended(self, *ids):
        return not self.count(i.id.in_(ids), i.ended_at.is_(None))

    def is_idle(self):
        return not (self.read(select(outbox.c.id).limit(1)) or self.count(i.ended_at.is_(None)))

    def calls(self, *, from_now=False):
        file = (self.folder / "calls").open("rb")
        file.seek(0, os.SEEK_END if from_now else os.SEEK_SET)
        return file

    def times_said(self, words):
        """By PostgreSQL since it last started, or else by the workers and beats that use SQLite."""
        if self.cluster:
            return self.cluster.primary.log().count(words)
        return sum(process.logs().count(words) for process in self.processes.values())

    def open_gate(self, instance_id):
        (self.folder / "gates" / instance_id).touch()
