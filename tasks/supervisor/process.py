"""The supervisor: one small process beside each worker's pool that runs none of the host's code.

It answers beat's sweeps, so that a pool full of long handlers cannot starve them. It also vouches
for the pool's processes: one that holds the GIL cannot renew its own lease, and one that has died
need not be waited for. And it serves the metrics port and the probes, and keeps the worker off a
broker that is another database's.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import psutil
from kombu.exceptions import ChannelError

from stepwell.workflows.db.connect import is_full
from stepwell.workflows.engine.background.sweep import Broker, sweep
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.operations.observability.ports import serve_metrics
from stepwell.workflows.operations.upkeep.feature import missing_sweeps
from stepwell.workflows.store import leases
from stepwell.workflows.store.keys import new_id

from .. import names
from ..brokers import connections
from ..publisher import declared_queue
from .broker_guard import BrokerGuard, State
from .probes import Probes

log = logging.getLogger("stepwell")

_PAUSE = 0.5
_TIMEOUT = 3.0


class Supervisor:
    def __init__(
        self, app: Any, runtime: Runtime, *, is_green: bool = False, longest_turn: float = 0
    ) -> None:
        self.id = new_id()
        self._app, self._runtime, self._is_green = app, runtime, is_green
        self.guard = BrokerGuard(app, runtime)
        self.probes = Probes(runtime, app, longest_turn, self.guard)
        self.pause = min(_PAUSE, runtime.settings.lease / 6)  # between two rounds of a duty
        self._worker_pid = os.getpid()
        self._stopping = threading.Event()
        self._process: Any = None
        self._look_at = 0.0  # for beat, unless it is heard before
        self._misses_beat = False

    def start(self) -> None:
        """A green pool's greenlets would live on in a fork, so there it is one of them."""
        if self._is_green or not hasattr(os, "fork"):
            threading.Thread(
                target=self._supervise, name="stepwell-supervisor", daemon=True
            ).start()
        else:
            self._fork()
            threading.Thread(target=self._restart, name="stepwell-supervisor", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._process is not None:
            self._process.kill()  # it holds nothing that another sweep would not pick up

    def _fork(self) -> None:
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=self._run_forked, name="Supervisor", daemon=True)
        self._process.start()

    def _restart(self) -> None:
        while True:
            self._process.join()
            if self._stopping.wait(_PAUSE):
                return
            log.warning(
                "The supervisor ended with code %s and is started again", self._process.exitcode
            )
            self._fork()

    def _run_forked(self) -> None:
        # It serves until the pool has finished, also when the whole process group is signalled.
        for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(name, signal.SIG_IGN)
        self._stopping = threading.Event()
        threading.Thread(target=self._outlive_the_worker_briefly, daemon=True).start()
        self._supervise()

    def _outlive_the_worker_briefly(self) -> None:
        while os.getppid() == self._worker_pid:
            time.sleep(0.1)
        time.sleep(_PAUSE + 0.2)  # one more round, to end the leases of the pool that died with it
        os._exit(0)

    def _supervise(self) -> None:
        self.probes.serve()
        for duty in (self.guard.learn, partial(self.guard.hold, self._is_wanted), self._vouch):
            threading.Thread(target=self._repeat, args=(duty,), daemon=True).start()
        serve = partial(self._repeat, partial(serve_metrics, self._runtime), until_it_works=True)
        threading.Thread(target=serve, daemon=True).start()
        while self.guard.state is not State.ADMITTED:
            if self._stopping.wait(0.05):
                return
        self._repeat(self._answer_sweeps)

    def _repeat(self, duty: Callable[[], None], *, until_it_works: bool = False) -> None:
        complaint = None
        while True:
            try:
                duty()
                if until_it_works:
                    return
                complaint = None
            except Exception as error:
                # A full disk has a line of its own.
                if str(error) != complaint and not is_full(error.__cause__ or error):
                    log.warning("The supervisor is held up: %s", error)
                complaint = str(error)
            if self._stopping.wait(self.pause):
                return

    def _answer_sweeps(self) -> None:
        if self.guard.is_turned_away:
            return
        self._look_at = time.monotonic() + self._runtime.settings.lease
        asked = threading.Event()
        queue = declared_queue(self._app, names.SWEEP_QUEUE)
        with (
            connections.connect(self._app, _TIMEOUT, listening=True) as connection,
            connection.Consumer([queue], on_message=lambda _: asked.set(), no_ack=True),
        ):
            # RabbitMQ closes the channel of a declaration that it refuses, with its consumers.
            self._runtime.local(Broker).is_drained = partial(self._is_drained, connection.channel())
            while self._is_wanted() and not self.guard.is_turned_away:
                with suppress(TimeoutError):
                    connection.drain_events(timeout=1)
                connection.heartbeat_check()
                if asked.is_set():
                    asked.clear()
                    self._sweep()
                elif time.monotonic() > self._look_at:
                    self._look_for_beat()

    def _sweep(self) -> None:
        if self._misses_beat:
            self._misses_beat = False
            log.info("Sweeps have come again")
        more = True
        while more:
            with self.probes.minding("a sweep"):
                more = sweep(self._runtime)
        self._look_at = time.monotonic() + self._runtime.settings.lease

    def _look_for_beat(self) -> None:
        """Other supervisors may be getting all its messages, so the database has the last word."""
        self._look_at = time.monotonic() + self._runtime.settings.lease / 3
        with self._runtime.database.open() as tx:
            missing = missing_sweeps(self._runtime, tx)
        if missing and not self._misses_beat:
            log.warning("Beat seems to be down: %s. Run `stepwell beat` on this broker", missing)
        self._misses_beat = bool(missing)

    def _is_drained(self, channel: Any, name: str) -> bool:
        queue: Any = declared_queue(self._app, name).bind(channel)
        try:
            return not queue.queue_declare().message_count
        except ChannelError:  # the other queues' resends must not wait for this one
            return False

    def _is_wanted(self) -> bool:
        return not self._stopping.is_set() and self._has_worker()

    def _has_worker(self) -> bool:
        return self._worker_pid in (os.getpid(), os.getppid())

    def _vouch(self) -> None:
        alive, dead = [], []
        with self.probes.minding("renewing leases"), self._runtime.database.open() as tx:
            kept = leases.kept_by(tx, self.id)
            if self._has_worker() and self.id not in (row.id for row in kept):
                # It holds no claim. By this lease an idle worker, too, is seen to be alive.
                interval = self._runtime.settings.lease / 3
                leases.renew(
                    tx, self.id, supervisor=self.id, pid=self._worker_pid, interval=interval
                )
            for row in kept:
                status = _status(row.pid)
                if status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
                    dead.append(row.id)
                elif status != psutil.STATUS_STOPPED and (
                    row.now - row.renewed_at >= timedelta(milliseconds=row.interval_ms)
                ):
                    alive.append(row.id)
            if alive:
                leases.vouch(tx, alive)
            if dead:
                leases.end(tx, dead)


def _status(pid: int) -> str:
    try:
        return psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_DEAD
