"""An instance in a worker's hands."""

import time
from typing import Any

from ..language.graph import Node
from ..store.instances import Instance
from . import commands as c
from .decide import decide
from .program import Program
from .runtime import Runtime


class Claim:
    """Gathers transitions until the worker commits them as one."""

    def __init__(self, runtime: Runtime, program: Program, instance: Instance) -> None:
        self._clock = runtime.clock
        self.program = program
        self.origin, self.state = instance
        self.stored = self.state  # as its row has it
        self.pending: c.Transition | None = None
        self.outputs: dict[str, Any] = {}
        self.since = time.monotonic()
        self.first_step = self.state.steps
        self.was_late = False  # whether its last commit was slow
        self.needs_commit = False  # before anything more may run, even a step without effects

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
        if isinstance(command, c.Waits):
            self.needs_commit = True
