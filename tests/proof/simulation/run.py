"""One seed: empty the database, publish its graphs, run until all is quiet, and check."""

import logging
import random
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from unittest.mock import patch

from sqlalchemy import select

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.operations.upkeep import deep
from stepwell.workflows.store.tables import metadata
from stepwell.workflows.worker import committer
from tests.proof import checker
from tests.proof.checker import Start, Violation
from tests.proof.simulation import flows, standins
from tests.proof.simulation.application import HANDLERS, Application, effects
from tests.proof.simulation.drivers import Wire
from tests.proof.simulation.faults import Faults
from tests.proof.simulation.fleet import Fleet
from tests.proof.simulation.oracle import Oracle
from tests.proof.simulation.outside import OWNERS, Outside
from tests.proof.simulation.scheduler import Crash, Scheduler
from tests.support.graphs import publish

_PATIENCE = 400  # seconds with no call of a handler, after which whatever has not ended is stuck
_LONGEST = 4000
_SLOT = "2027-01-04T09:00:00+00:00"
_UNDONE = {
    "an active instance": "instances WHERE ended_at IS NULL",
    "a claim": "instances WHERE worker_id IS NOT NULL",
    "an outbox entry": "outbox",
    "an unmatched event": "events WHERE NOT matched",
    "a permit": "permits WHERE instance_id IS NOT NULL",
    "an open approval or form": "approvals WHERE status = 'pending'",
    "an open task call": "task_calls WHERE status = 'open'",
    "an unsent webhook": "webhook_deliveries WHERE status = 'pending'",
    "an unsent notification": "notification_deliveries WHERE status = 'pending'",
}
_LEFT = " UNION ".join(f"SELECT '{what}' FROM stepwell_{rows}" for what, rows in _UNDONE.items())


@dataclass
class Result:
    seed: int
    violations: list[Violation]
    digest: str  # of every statement, with its sender and time
    counts: dict[str, Counter]


class Simulation:
    """Keeps one application and its connections for any number of seeds."""

    def __init__(self, database_url):
        self._application = Application(database_url)
        self.wf, self._runtime = self._application.wf, self._application.wf.runtime
        self.wf.migrate()
        self._database = self._runtime.database
        self._wire = Wire(self._database)
        self._tables = [each.name for each in (*reversed(metadata.sorted_tables), effects)]
        with self._database.engine(own=False).begin() as connection:
            effects.create(connection, checkfirst=True)
            if connection.dialect.name == "postgresql":  # or it would reorder rows at any time
                for name in self._tables:
                    connection.exec_driver_sql(f"ALTER TABLE {name} SET (autovacuum_enabled = off)")
        self._database.check()  # read once, and so not to be within a seed

    def close(self):
        self.wf.close()

    def run(self, seed, trace=None):
        runtime, rng = self._runtime, random.Random(seed)
        graphs, scheduler = flows.generate(rng), Scheduler(runtime, rng)
        faults, errors = Faults(scheduler, rng), _Errors()
        with ExitStack() as undo:
            undo.enter_context(standins.installed(scheduler, rng))
            undo.enter_context(self._application.faking_services())
            undo.enter_context(
                patch.object(committer, "_close", _counted(committer._close, faults))
            )
            undo.enter_context(
                patch.multiple(logging.getLogger("stepwell"), handlers=[errors], propagate=False)
            )
            varied = {
                "dispatch": "broker" if rng.random() < 0.2 else "run_on",
                "threads": rng.choice([1, 1, 2, 8]),
            }
            settings = runtime.settings.model_copy(update=varied)
            undo.enter_context(patch.object(runtime, "settings", settings))
            self._prepare(graphs)
            runtime.dispatcher = fleet = Fleet(runtime, scheduler, faults, rng)
            outside = self._application.outside = Outside(self.wf, scheduler, fleet, graphs, rng)
            with patch.object(runtime, "dispatcher", None):  # nothing waits yet
                outside.begin()
            self._wire.begin(scheduler, faults, trace)
            try:
                found = self._until_quiet(scheduler, fleet, outside, errors, rng)
            finally:
                scheduler.end()
                digest = self._wire.end()
            runs = list(checker.runs(self.wf))
            crashes = [checker.Crash(*times, slots=settings.threads) for times in faults.crashes]
            found += errors.found + self._check(graphs, outside, runs, crashes)
        counts = {
            "faults": +faults.counts,
            "requests": +outside.counts,
            "visits": Counter(step.step_type for run in runs for step in run.visits),
            "instances": Counter(run.status for run in runs),
        }
        return Result(seed, list(dict.fromkeys(found)), digest, counts)

    def _prepare(self, graphs):
        self._runtime._programs.clear()  # every seed has the same ids
        self._runtime._locals = {}
        with self._database.open() as tx:
            execute = tx.connection.exec_driver_sql
            if tx.dialect == "postgresql":
                sizes = " UNION ALL ".join(
                    f"SELECT '{name}' WHERE pg_relation_size('{name}') > 0" for name in self._tables
                )
                if used := execute(sizes).scalars().all():
                    execute(f"TRUNCATE {', '.join(used)} RESTART IDENTITY CASCADE")
            else:
                tx.atomic()
                for name in (*self._tables, "sqlite_sequence"):
                    execute(f"DELETE FROM {name}")
        for key, graph in graphs.items():
            publish(self.wf, key, graph, "order" if key in ("root", "child") else None)
        if "'webhook'" in str(graphs):
            for api in (self.wf, *map(self.wf.for_owner, OWNERS)):
                api.endpoints.create("erp", "https://erp.invalid/")

    def _until_quiet(self, scheduler, fleet, outside, errors, rng):
        """The stored rules are checked on the way too, as they must hold after every commit."""
        next_look, next_check = 0, rng.expovariate(1)
        while scheduler.now < min(outside.called_at + _PATIENCE, _LONGEST) and not errors.found:
            if error := scheduler.step():
                errors.add(error)
            if scheduler.now > next_check:
                next_check = scheduler.now + rng.expovariate(1 / (1 + scheduler.now))
                if found := list(deep.violations(self._runtime)):
                    return found
            if not (fleet.unfinished or outside.unfinished) and scheduler.now > next_look:
                next_look = scheduler.now + 1
                if not self._left_over() and self._has_had_its_slot(outside):
                    return []
        return errors.found or [Violation("left_over", "", f"it still has {self._left_over()}")]

    def _left_over(self):
        with self._database.open() as tx:
            return sorted(tx.connection.exec_driver_sql(_LEFT).scalars())

    def _has_had_its_slot(self, outside):
        return "daily" not in outside.graphs or self.wf.instances.count(definition="daily")

    def _check(self, graphs, outside, runs, crashes):
        starts = [Start("daily", _SLOT)] * ("daily" in graphs)
        for key in outside.starts:
            for request in outside.made["start", key]:
                starts.append(Start("root", key, getattr(request.result, "id", None)))
        with self._database.open() as tx:
            rows = tx.run(select(effects)).all()
        oracle = Oracle(graphs, outside, runs, rows, crashes)
        found = checker.check(
            self.wf,
            starts=starts,
            oracle=oracle,
            handlers=HANDLERS,
            max_attempts=oracle.max_attempts,
            calls=outside.calls,
            effects=rows,
            crashes=crashes,
        )
        return found + oracle.violations


class _Errors(logging.Handler):
    """What the engine raises or logs, other than the simulated outages."""

    def __init__(self):
        super().__init__()
        self.found = []

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        if error and not isinstance(error, DatabaseUnavailable | Crash):
            self.add(error)

    def add(self, error):
        self.found.append(Violation("error", "", "".join(traceback.format_exception(error))))


def _counted(close, faults):
    def counting(worker, claim):
        faults.counts["result_fenced_off"] += 1
        close(worker, claim)

    return counting
