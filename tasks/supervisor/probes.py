"""`/healthz` and `/readyz` for a worker and for beat.

A restart mends a main loop or a supervisor that has stopped. It mends no outage, so only readiness
minds those.
"""

import ctypes
import mmap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.observability.ports import ProbeServer

from ..brokers import connections
from .broker_guard import BrokerGuard, State

_TIMEOUT = 2.0


class Pulse(ctypes.Structure):
    """What a main loop last said of itself, in memory that a forked supervisor shares."""

    _fields_ = (
        ("turned_at", ctypes.c_double),
        ("is_taking_work", ctypes.c_bool),
        ("is_stopping", ctypes.c_bool),
    )

    def turn(self) -> None:
        self.turned_at, self.is_taking_work = time.monotonic(), True


class Probes:
    """Takes the port at once: another process's answers must not pass for this one's.

    Only a worker has a `guard`. Beat has none, and needs no database.
    """

    def __init__(
        self, runtime: Runtime, app: Any, longest_turn: float, guard: BrokerGuard | None = None
    ) -> None:
        self.pulse = Pulse.from_buffer(mmap.mmap(-1, ctypes.sizeof(Pulse)))
        self.pulse.turned_at = time.monotonic()
        self._runtime, self._app, self._guard = runtime, app, guard
        self._patience = runtime.settings.lease + longest_turn
        self._excused_at = 0.0
        self._duties: dict[str, float] = {}  # of the supervisor, each with when it began
        host, port = runtime.settings.probe_host, runtime.settings.probe_port
        checks = {"/healthz": self.why_not_alive, "/readyz": self.why_not_ready}
        self._server = None if port is None else ProbeServer(host, port, checks)

    def serve(self) -> None:
        if server := self._server:
            threading.Thread(
                target=server.serve_forever, name="stepwell-probes", daemon=True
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
        if self._guard is None:
            return None
        if self._guard.is_turned_away:
            return "broker_shared"
        fault = self._stuck_duty() or self._database_fault()
        if not fault and self._guard.state is not State.ADMITTED:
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


def serve_for_beat(runtime: Runtime, beat: Any) -> None:
    if runtime.settings.probe_port is None:
        return
    probes = Probes(runtime, beat.app, longest_turn=runtime.settings.sweep_interval)
    tick = beat.scheduler.tick

    def tick_and_turn() -> Any:
        pause = tick()
        probes.pulse.turn()
        return pause

    beat.scheduler.tick = tick_and_turn
    probes.serve()
