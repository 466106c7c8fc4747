"""`/healthz` and `/readyz` for a worker and for beat.

A restart mends a main loop or a supervisor that has stopped. It mends no outage, so only readiness
minds those.
"""

import mmap
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from celery import bootsteps
from celery.concurrency import solo

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.language.errors import StepwellError

from ..brokers import connections
from .broker_guard import BrokerGuard, State

_TURNED_AT, _IS_TAKING_WORK, _IS_STOPPING = range(3)
_TIMEOUT = 2.0


class Pulse:
    """What a main loop last said of itself, in memory that a forked supervisor shares."""

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 24)).cast("d")
        self._cells[_TURNED_AT] = time.monotonic()

    @property
    def turned_at(self) -> float:
        return self._cells[_TURNED_AT]

    @property
    def is_taking_work(self) -> bool:
        return bool(self._cells[_IS_TAKING_WORK])

    @property
    def is_stopping(self) -> bool:
        return bool(self._cells[_IS_STOPPING])

    def turn(self) -> None:
        self._cells[_TURNED_AT] = time.monotonic()
        self._cells[_IS_TAKING_WORK] = 1.0

    def disconnect(self) -> None:
        self._cells[_IS_TAKING_WORK] = 0.0

    def stop(self) -> None:
        self._cells[_IS_STOPPING] = 1.0


class Probes:
    """Takes the port at once: another process's answers must not pass for this one's."""

    def __init__(
        self, runtime: Runtime, app: Any, *, longest_turn: float, needs_database: bool
    ) -> None:
        self.pulse = Pulse()
        self._runtime, self._app, self._needs_database = runtime, app, needs_database
        self._patience = runtime.settings.lease + longest_turn
        self._excused_at = 0.0
        self.guard: BrokerGuard | None = None  # a worker's
        self._duties: dict[str, float] = {}  # of the supervisor, each with when it began
        self._server = _Server(runtime.settings.probe_host, runtime.settings.probe_port or 0, self)

    def serve(self) -> None:
        threading.Thread(
            target=self._server.serve_forever, name="stepwell-probes", daemon=True
        ).start()

    @contextmanager
    def minding(self, duty: str) -> Iterator[None]:
        """Around what the supervisor should finish well within a lease."""
        self._duties[duty] = time.monotonic()
        try:
            yield
        finally:
            del self._duties[duty]

    def why_not_alive(self) -> str | None:
        if self.pulse.is_stopping:
            return None
        if (stuck := self._stuck_duty()) and not self._database_fault():
            return stuck
        if not self._is_silent_since(self.pulse.turned_at):
            return None
        if not self._broker_answers():  # the loop is waiting for it
            self._excused_at = time.monotonic()
        return self._silence() if self._is_silent_since(self._excused_at) else None

    def why_not_ready(self) -> str | None:
        if self.pulse.is_stopping:
            return "it is shutting down"
        if not self._broker_answers():
            return "the broker does not answer"
        if not self.pulse.is_taking_work:
            return "it has not connected to the broker yet"
        if self._is_silent_since(self.pulse.turned_at):
            return self._silence()
        if self.guard and self.guard.is_turned_away:
            return "broker_shared"
        fault = self._stuck_duty() or (self._database_fault() if self._needs_database else None)
        if not fault and self.guard and self.guard.state is not State.ADMITTED:
            return "it has not yet checked whether another database's workers use the broker"
        return fault

    def _database_fault(self) -> str | None:
        try:
            self._runtime.database.check()
        except StepwellError as error:
            return error.code  # its message may name the server, and the port has no login
        return None

    def _stuck_duty(self) -> str | None:
        for duty, began in self._duties.copy().items():
            if (taken := time.monotonic() - began) > self._runtime.settings.lease:
                return f"its supervisor has been stuck in {duty} for {taken:.0f} s"
        return None

    def _is_silent_since(self, moment: float) -> bool:
        return time.monotonic() - moment > self._patience

    def _silence(self) -> str:
        return f"its main loop has not turned for {time.monotonic() - self.pulse.turned_at:.0f} s"

    def _broker_answers(self) -> bool:
        try:
            with connections.connect(self._app, _TIMEOUT):
                return True
        except Exception:  # each transport has its own
            return False


def of_worker(runtime: Runtime, worker: Any, guard: BrokerGuard) -> Probes | None:
    """Before the pool and the supervisor fork. The supervisor is to serve them."""
    if runtime.settings.probe_port is None:
        return None
    is_solo = issubclass(worker.pool_cls, solo.TaskPool)  # whose main loop runs the handlers
    longest_turn = runtime.longest_timeout() if is_solo else 0
    probes = Probes(runtime, worker.app, longest_turn=longest_turn, needs_database=True)
    probes.guard = guard
    interval = min(runtime.settings.lease / 6, 1)
    worker.app.steps["consumer"].add(_pulse_step(probes.pulse, interval))
    return probes


def serve_for_beat(runtime: Runtime, beat: Any) -> None:
    if runtime.settings.probe_port is None:
        return
    interval = runtime.settings.sweep_interval
    probes = Probes(runtime, beat.app, longest_turn=interval, needs_database=False)
    tick = beat.scheduler.tick

    def tick_and_turn() -> Any:
        pause = tick()
        probes.pulse.turn()
        return pause

    beat.scheduler.tick = tick_and_turn
    probes.serve()


def _pulse_step(pulse: Pulse, interval: float) -> type[bootsteps.StartStopStep]:
    """A step of the worker's consumer, which Celery stops whenever it loses the broker."""

    class PulseStep(bootsteps.StartStopStep):
        label = "stepwell-pulse"
        requires = ("celery.worker.consumer.tasks:Tasks",)
        entry: Any = None

        def start(self, parent: Any) -> None:
            pulse.turn()
            self.entry = parent.timer.call_repeatedly(interval, pulse.turn)

        def stop(self, parent: Any) -> None:
            if self.entry is not None:
                self.entry.cancel()
            pulse.disconnect()

    return PulseStep


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, probes: Probes) -> None:
        self.checks = {"/healthz": probes.why_not_alive, "/readyz": probes.why_not_ready}
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:
            # Celery would log any other exception in a signal's receiver, and carry on.
            raise SystemExit(
                f"error: cannot_listen: STEPWELL_PROBE_PORT: {host} port {port}: {error}"
            ) from None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # or the prober has given up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        check = self.server.checks.get(self.path)
        if check is None:
            self._answer(HTTPStatus.NOT_FOUND, "there are only /healthz and /readyz")
        elif fault := check():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, fault)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response(status, text)  # as the reason too, which is all that some probers show
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every probe would bury the log."""
