"""An instance in a worker's hands."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ..engine.observer import Trace
from ..engine.runtime import Runtime
from ..engine.state import commands as c
from ..engine.state.decide import decide
from ..engine.state.program import Program
from ..language.graph import Node
from ..steps.contract import StepType
from ..store.instances import Instance
from ..store.rows import State


@dataclass(frozen=True, slots=True)
class Source:
    """The message that led to a claim."""

    trace: Trace
    queue: str | None = None  # whose handlers it may run; None for every queue's


class Move(Enum):
    RUN = auto()  # in this slot, now
    ASK = auto()  # for the permits that it needs
    COMMIT = auto()  # and then go on
    MARK = auto()  # as running, in a commit, once a slot is free for it
    HAND_BACK = auto()  # to the broker


class Claim:
    """Gathers transitions until the worker commits them as one."""

    step: StepType  # the live visit's, once a slot has looked at it

    def __init__(
        self, runtime: Runtime, program: Program, instance: Instance, source: Source
    ) -> None:
        self._clock = runtime.clock
        self.program, self.source = program, source
        self.origin, self.state = instance
        self.stored = self.state  # as its row has it
        self.pending: c.Transition | None = None
        self.outputs: dict[str, Any] = {}
        self.since = self.queued_at = time.monotonic()
        self.first_step = self.state.steps
        self.move = Move.COMMIT  # what it left its slot for
        self.is_marked = False  # so a slot is set aside for it
        self.has_result = False  # of a handler, among what is pending
        self.has_begun_to_wait = False  # likewise
        self.was_late = False  # whether its mark took so long to commit that it was made again

    @property
    def node(self) -> Node:
        return self.program.graph.nodes[self.state.node]

    def take(self, command: c.Command) -> None:
        transition = decide(self.program, self.origin, self.state, command, self._clock.now())
        self.state = transition.state
        for run in transition.runs:
            if run.outcome is not None:
                self.outputs[run.node] = run.output or {}
        if self.pending is None:
            self.pending = transition
        else:
            self.pending.state = transition.state
            self.pending.runs += transition.runs
            self.pending.writes += transition.writes
        self.has_begun_to_wait |= isinstance(command, c.Waits)

    def committed(self, state: State) -> None:
        self.state = self.stored = state
        self.pending = None
        self.has_result = self.has_begun_to_wait = False
