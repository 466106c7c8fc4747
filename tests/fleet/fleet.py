"""One database and broker, the processes that run on them, and a caller's view of it all."""

import json
import os
import secrets
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from sqlalchemy import create_engine, select

from stepwell import Workflows
from stepwell.tasks.brokers.spool import spool_url
from tests.support.graphs import chain, publish
from tests.support.keys import SECRET_KEY
from tests.support.servers import Redis

from .apps import steps
from .journal import Journal
from .processes import LocalProcess, Worker
from .waiting import PATIENCE, until

ROOT = Path(__file__).parents[2]
SETTINGS = {"backoff": [0], "max_attempts": 2, "secret_key": SECRET_KEY}
QUICK_START = ("--without-mingle", "--without-gossip")

# Redis hands an unacknowledged message out again after a second.
QUICK_REDELIVERY = {
    "FLEET_TRANSPORT": json.dumps({"visibility_timeout": 1, "unacked_restore_interval": 0.5})
}


class Fleet:
    """PostgreSQL and Redis; or without `postgres`, SQLite and the file broker or else `redis`."""

    def __init__(self, folder, *, postgres=None, redis=False, app="plain", env=None, **settings):
        self.folder, self.journal = folder, Journal(folder)
        self.processes = []
        with ExitStack() as stack:
            if postgres:
                database_url = postgres.create_database(copy_of=_migrated(postgres))
                stack.callback(postgres.drop_database, database_url)
            else:
                (folder / "data").mkdir()
                database_url = f"sqlite:///{folder / 'data' / 'fleet.db'}"
            self.redis = stack.enter_context(Redis()) if redis or postgres else None
            self.broker_url = self.redis.url if self.redis else spool_url(folder / "broker")
            settings = SETTINGS | settings
            settings |= {"database_url": database_url, "broker_url": self.broker_url}
            self.environment = _environment(folder, app, settings) | (env or {})

            self.wf = Workflows(**settings)
            stack.callback(self.wf.close)
            steps.register(self.wf, self.journal)
            steps.register_sms(self.wf, self.journal)
            self.wf.migrate()
            self.engine = create_engine(self.wf.database_url, pool_pre_ping=True)
            stack.callback(self.engine.dispose)
            steps.Base.metadata.create_all(self.engine)
            self._stack = stack.pop_all()

    def close(self):
        self._stack.close()

    def logs(self):
        return "\n".join(f"--- {each.name}\n{each.logs()[-6000:]}" for each in self.processes)

    def celery(self, *arguments, name="celery", env=None):
        name = f"{name}{len(self.processes)}"
        process = LocalProcess(name, arguments, self.folder, self.environment | (env or {}))
        self._stack.callback(process.teardown)
        self.processes.append(process)
        return process

    def beat(self, app="stepwell"):
        return self.celery("-A", app, "beat", "-linfo", name="beat")

    def worker(self, *options, app="stepwell", env=None):
        """Started, and not waited for. It has one pool process unless `options` say otherwise."""
        name = f"-nworker{len(self.processes)}@fleet"
        arguments = ("-A", app, "worker", "-linfo", "-c1", name, *QUICK_START, *options)
        return Worker(self.celery(*arguments, name="worker", env=env), self.wf.celery)

    def staff(self, *options):
        """Start beat and a worker, and give the worker once it is ready."""
        self.beat()
        worker = self.worker(*options)
        worker.ready()
        return worker

    def publish(self, *nodes, subject_type=None, **options):
        key = f"flow-{secrets.token_hex(4)}"
        return publish(self.wf, key, chain(*nodes, **options), subject_type)

    def start(self, *nodes, **arguments):
        return self.wf.start(self.publish(*nodes), **arguments).id

    def start_many(self, definition, count):
        return [each.id for each in self.wf.start_many([{"definition": definition}] * count)]

    def ended(self, instance_id):
        return self.wf.instances.wait(instance_id, timeout=PATIENCE)

    def completed(self, instance_id):
        instance = self.ended(instance_id)
        assert instance.status == "completed", instance.failure
        return instance

    def waiting(self, instance_id):
        until(lambda: self.wf.instances.get(instance_id).status == "waiting", "a waiting instance")
        return self.wf.instances.get(instance_id)

    def only_instance(self, definition):
        (instance,) = until(lambda: self.wf.instances.list(definition=definition), "an instance")
        return instance.id

    def calls(self, instance_id, **equal):
        """Each call of a handler, in order."""
        return self.journal.find("call", instance=instance_id, **equal)

    def called(self, instance_id, **equal):
        return self.journal.wait("call", instance=instance_id, **equal)

    def receipts(self, instance_id):
        """The attempts whose `once` committed."""
        query = select(steps.Receipt.attempt).where(steps.Receipt.instance == instance_id)
        with self.engine.connect() as connection:
            return connection.scalars(query).all()


def attempts(instance, node):
    """The status of each of the node's attempts, or its failure's code."""
    runs = [step for step in instance.steps if step.node == node]
    return [step.error.code if step.error else step.status for step in runs]


@cache
def _migrated(postgres):
    """Copying a database is quicker than migrating one."""
    url = postgres.create_database()
    with closing(Workflows(database_url=url)) as wf:
        wf.migrate()
    return url


def _environment(folder, app, settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("STEPWELL_", "CELERY_"))}
    return inherited | {
        **{f"STEPWELL_{name.upper()}": str(value) for name, value in settings.items()},
        "STEPWELL_APP": f"tests.fleet.apps.{app}:wf",
        "FLEET_FOLDER": str(folder),
        "PYTHONPATH": str(ROOT),
        "PYTHONUNBUFFERED": "1",
    }
