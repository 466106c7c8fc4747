"""The surroundings of one attempt: its owner, its subject and the `ctx` that a step sees."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from ...db.transaction import Action
from ...language.scope import Scope
from ...steps.context import StepContext
from ...store import instances
from ...store.rows import Ancestor, Origin, State, key_node, names_of
from ...subjects.sources import Reader, Subject
from ..runtime import CAUSE, Cause, Runtime
from ..state.program import Program
from .loop import Loop, is_on_loop
from .once import Ledger


class Attempt:
    """`outputs` holds earlier steps' outputs that are known already, committed or not."""

    simulating = False

    def __init__(
        self,
        runtime: Runtime,
        program: Program,
        origin: Origin,
        state: State,
        outputs: dict[str, Any],
    ) -> None:
        self.runtime, self.program, self.origin, self.state = runtime, program, origin, state
        self.node = program.graph.nodes[state.node]
        self.timeout = program.timeout(self.node)
        self.reader = Reader(runtime.database, admit=partial(_admit, runtime, self.timeout))
        self.key_node = key_node(origin, state)
        self.ledger = Ledger(runtime, self.reader, state, self.timeout, self.key_node)
        self.subject: Subject | None = None
        self._outputs = outputs

    @contextmanager
    def entered(self) -> Iterator[None]:
        ancestor = Ancestor.of(self.state.id, self.origin)
        outer = CAUSE.set(Cause(self.runtime, self.state.chain, self.state.id, ancestor))
        give_back = self.runtime.database.lend()
        try:
            with self.runtime.acting_for(self.origin.owner), self.reader:
                yield
        finally:
            give_back()
            CAUSE.reset(outer)

    def load_subject(self) -> None:
        origin, subjects = self.origin, self.runtime.subjects
        if not origin.subject_type:
            return
        subjects.refuse_if_private(origin.subject_type, self.program.owner)
        with self.runtime.database.explaining(host_code=True):
            try:
                self.subject = subjects.load(
                    self.reader, origin.subject_type, origin.subject_id, origin.owner
                )
            finally:
                self.reader.release()

    def now(self) -> datetime:
        return self.runtime.clock.now()

    def scope(self) -> Scope:
        origin = self.origin
        return self.runtime.scope(
            self.program.graph,
            self.now(),
            self.reader,
            origin.owner,
            input=origin.input,
            trigger=origin.trigger,
            starter=origin.starter,
            subject=self.subject,
            output=self._output,
        )

    def context(self) -> StepContext:
        origin, state = self.origin, self.state
        acts_for_user = self.program.graph.actor == "on_behalf_of"
        return StepContext(
            self.scope(),
            self.node,
            self.ledger,
            instance_id=state.id,
            visit=state.visit,
            attempt=state.attempt,
            signal=state.signal,
            earlier_output=state.live_output,
            entered_at=state.first_started_at or state.started_at,
            key_node=self.key_node,
            simulating=self.simulating,
            subject=self.subject and self.subject.value,
            subject_type=origin.subject_type or None,
            subject_id=origin.subject_id or None,
            owner=origin.owner or None,
            actor=origin.starter if acts_for_user else self.runtime.settings.system_user,
        )

    def authorize(self, ability: str, ctx: StepContext) -> None:
        """Before each side effect. A guard refuses by raising."""
        for guard in self.runtime.guards:
            guard(self, ability, ctx)

    def call(self, hook: Callable[[StepContext], Any], ctx: StepContext) -> Any:
        result = hook(ctx)
        if inspect.isawaitable(result):
            result = self.runtime.local(Loop).wait_for(result, self.timeout)
            self.ledger.check_all_awaited()
        return result

    def _output(self, node_id: str) -> dict[str, Any] | None:
        if node_id == self.program.graph.trigger.id:
            return trigger_output(self.origin)
        if node_id not in self._outputs:
            self._outputs[node_id] = self.ledger.patiently(lambda: self._stored_output(node_id))
        output: dict[str, Any] | None = self._outputs[node_id]
        return output

    def _stored_output(self, node_id: str) -> dict[str, Any] | None:
        with self.runtime.transaction() as tx:
            names = names_of(self.origin, node_id)
            found = (instances.latest_output(tx, self.state.id, name) for name in names)
            return next((each for each in found if each is not None), None)


def _admit(runtime: Runtime, patience: float) -> Action | None:
    """The event loop does not queue, since the steps that it would wait for need it to finish."""
    return None if is_on_loop() else runtime.database.admit(patience)


def trigger_output(origin: Origin) -> dict[str, Any]:
    """Read from the instance and not stored a second time."""
    return {"input": origin.input, "trigger": origin.trigger}
