"""Moving an instance to another version of its definition, if it can go on there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...engine.state import apply
from ...engine.state import commands as c
from ...engine.state.decide import decide
from ...language.cycles import reached
from ...language.errors import StepwellError, did_you_mean
from ...language.graph import Graph
from ...language.jsondata import shown
from ...language.values import outputs_read, paths_read
from ...store import definitions, events, instances
from ...store.instances import Instance
from ...store.rows import Escalation, Renames, key_node, names_of
from . import actions, queries
from .bypassed import bypassed_steps
from .due_times import WAITING_TYPES, Due, due


@dataclass(frozen=True, slots=True)
class Moved:
    """With `waits_anew`, its delay or wait is worked out again, from when it was entered.

    A due time is when the step's delay ends, its wait times out or its request expires.
    """

    instance_id: str
    from_version: int
    from_node: str
    to_version: int
    to_node: str
    waits_anew: bool
    old_due_at: datetime | None
    new_due_at: datetime | None
    old_escalation_at: datetime | None  # of the step's next level
    new_escalation_at: datetime | None
    due_error: str | None  # why the new times cannot be told
    passed_over: list[str]  # the new version's steps before `to_node` that it has not run
    escalations_passed_over: list[int]  # the step's new levels, from 1, that count as fired


class Mover:
    """To the version with this number, or else to the published one. `mapping` renames nodes.

    With `definition_id`, instances of another definition with the same key are left alone.
    """

    def __init__(
        self,
        runtime: Runtime,
        version: int | None,
        mapping: object,
        definition_id: str | None = None,
    ) -> None:
        if version is not None and type(version) is not int:
            message = f"to must be a version's number, not {shown(version)}"
            raise StepwellError("invalid_argument", message)
        mapping = {} if mapping is None else mapping
        if not isinstance(mapping, Mapping) or not all(
            isinstance(each, str) for pair in mapping.items() for each in pair
        ):
            raise StepwellError("invalid_argument", "mapping must map old node ids to new ones")
        self._runtime, self._version, self._mapping = runtime, version, mapping
        self._definition_id = definition_id
        self._routes: dict[str, _Route | None] = {}

    def preview(self, tx: Transaction, instance: Instance) -> Moved | None:
        """None if it is on that version already."""
        plan = self._plan(tx, instance)
        return plan.moved(tx) if plan else None

    def move(self, tx: Transaction, locked: Instance, by: By) -> Moved | None:
        plan = self._plan(tx, locked)
        if plan is None:
            return None
        actions.refuse_if_busy(locked.state)
        moved = plan.moved(tx)
        apply.command(self._runtime, tx, *plan.change())
        numbers = {"from_version": moved.from_version, "to_version": moved.to_version}
        actions.record(tx, locked, by, "instance.moved", to_node=moved.to_node, **numbers)
        return moved

    def _plan(self, tx: Transaction, instance: Instance) -> "_Plan | None":
        actions.refuse_if_over(instance.state)
        source = instance.origin.version_id
        if source not in self._routes:
            self._routes[source] = self._route(tx, instance.origin.definition, source)
        route = self._routes[source]
        if route is None or route.version_id == source:
            return None
        plan = _Plan(self._runtime, route, instance, instances.visited(tx, instance.state))
        for why in plan.faults():
            raise StepwellError(
                "instance_would_strand",
                f"instance {instance.state.id} cannot move to version {route.to_number}: {why}",
                {"reason": why},
            )
        if plan.waits_anew and _holds_an_event(tx, instance):
            raise StepwellError(
                "instance_busy",
                f"instance {instance.state.id} has an event that the move would take from it;"
                " let it go on first, by resuming it if it is paused",
            )
        return plan

    def _route(self, tx: Transaction, key: str, source_id: str) -> "_Route | None":
        source = definitions.version(tx, source_id)
        if self._definition_id not in (None, source.definition_id):
            return None
        versions = definitions.versions_of(tx, source.definition_id)
        usable = {each.number: each for each in versions if each.status != "draft"}
        target = usable.get(max(usable) if self._version is None else self._version)
        if target is None:
            raise StepwellError(
                "unknown_version", f"{key} has no published version {shown(self._version)}"
            )
        old, new = (self._runtime.program(tx, each.id).graph for each in (source, target))
        ever = {node["id"] for each in usable.values() for node in each.graph["nodes"]}
        for before, after in self._mapping.items():
            for name, known, place in (
                (before, ever, f"no version of {key} has a"),
                (after, new.nodes, f"version {target.number} of {key} has no"),
            ):
                if name not in known:
                    message = f"{place} node {shown(name)}{did_you_mean(name, known)}"
                    raise StepwellError("invalid_mapping", message)
        same = {name: name for name in old.nodes if name in new.nodes}
        given = {name: self._mapping[name] for name in old.nodes if name in self._mapping}
        targets = same | given | {old.trigger.id: new.trigger.id}
        reads = {
            node.id: outputs_read([node.config, node.escalations]) for node in new.nodes.values()
        }
        return _Route(old, new, source.number, target.number, target.id, targets, reads)


@dataclass(frozen=True, slots=True)
class _Route:
    old: Graph
    new: Graph
    from_number: int
    to_number: int
    version_id: str
    targets: dict[str, str]  # of each old node that has one
    reads: dict[str, set[str]]  # the nodes whose output each new node reads


class _Plan:
    """One instance on a route. Until `faults` has found none, nothing else may be asked."""

    def __init__(
        self, runtime: Runtime, route: _Route, instance: Instance, logged: dict[str, int]
    ) -> None:
        self._runtime, self._route, self._logged = runtime, route, logged
        self._origin, state = instance
        self._state, self._old = state, route.old.nodes[state.node]
        # One that is `alone` was in a batch that crashed, and may have had effects unrecorded.
        self._has_begun = bool(
            state.started_at or state.attempt > 1 or state.failure or state.alone
        )
        self._names: dict[str, list[str]] = {}  # under which each new node is in the step log
        for before, after in route.targets.items():
            if before != after == route.targets.get(after):  # `before` is removed, not renamed
                continue
            names = [name for name in names_of(self._origin, before) if name in logged]
            self._names[after] = [*self._names.get(after, ()), *names]

    def faults(self) -> Iterator[str]:
        if self._old.id not in self._route.targets:
            yield f"it is at {self._old.id}, which that version lacks; map it to a node there"
        self._new = self._route.new.nodes[self._route.targets[self._old.id]]
        self._ahead = _ahead(self._route.new, self._new.id)
        yield from self._faults_of_the_live_step()
        taken = self._visits(self._new.id)
        if self._new.id != self._old.id:
            taken = max(taken, self._state.all_visits.get(self._new.id, 0))
        self.visit = self._state.visit if self._has_begun else taken + 1
        if taken >= self.visit:
            yield f"it has begun {self._old.id}, and has been through {self._new.id} already"
        yield from self._faults_ahead()

    def _faults_of_the_live_step(self) -> Iterator[str]:
        old, new, state = self._old, self._new, self._state
        if new.type == "trigger" != old.type:
            yield f"{old.id} is mapped to the trigger"
        if self.waits_anew or not (state.wait or state.signal):
            return
        if old.type != new.type:
            yield (
                f"it waits in {old.id} ({old.type}), which {new.id} ({new.type}) cannot take over;"
                " skip the step, or let it finish"
            )
        step = self._runtime.catalogue.get(old.type)
        if step and step.outcomes_vary:
            for outcome in old.edges.keys() - new.edges.keys() - set(step.optional_outcomes):
                yield f'its wait may end with "{outcome}", and {new.id} has no such edge'
        for name in outputs_read(state.wait and state.wait.where) - self._route.new.nodes.keys():
            yield f"its wait reads the output of {name}, which that version lacks"

    def _faults_ahead(self) -> Iterator[str]:
        route, graph = self._route, self._route.new
        for name, declared in graph.inputs.items():
            if declared.required and self._origin.input.get(name) is None:
                yield f'that version requires the input "{name}", and it was started without'
        if graph.actor == "on_behalf_of" and self._origin.starter is None:
            yield "that version acts on behalf of the starter, and it has none"
        if _started_by(graph) != _started_by(route.old):
            for name in sorted(self._ahead):
                if any(
                    path.startswith("trigger.") for path in paths_read(graph.nodes[name].config)
                ):
                    yield f"{name} reads the data of another trigger than the one that started it"
        if self._state.steps >= (graph.max_steps or self._state.steps + 1):
            yield f"it has made {self._state.steps} visits, and that version allows no more"
        for after, names in self._names.items():
            for name in set(names) & graph.nodes.keys() - {after}:
                yield f"it has run {name}, now called {after}, and that version has another {name}"
        came_anyway = {route.targets.get(name) for name in _ahead(route.old, self._old.id)}
        for name in sorted(self._ahead):
            if self._visits(name) and name not in came_anyway and not self._is_pure(name):
                yield f"it has run {name}, and would run it again after {self._new.id}"
            for read in sorted(route.reads[name] - self._ahead - self._names.keys()):
                if read in graph.nodes and read not in self._logged:
                    yield (
                        f"{name} reads the output of {read}, which it has not run and will not;"
                        f" if {read} is a new name, map the old one to it"
                    )

    @property
    def waits_anew(self) -> bool:
        old, new = self._old, self._new
        if self._state.wait is None or old.type == "trigger":
            return False
        was_pure = self._runtime.catalogue.get(old.type)
        changed = (old.type, old.config) != (new.type, new.config)
        return changed and self._is_pure(new.id) and bool(was_pure and was_pure.pure)

    def moved(self, tx: Transaction) -> Moved:
        """The new times are read from the state that the move itself would write."""
        runtime, route, now = self._runtime, self._route, self._runtime.clock.now()
        (origin, state), command = self.change()
        state = decide(runtime.program(tx, route.version_id), origin, state, command, now).state
        old = due(runtime, tx, Instance(self._origin, self._state), now)
        new = due(runtime, tx, Instance(origin, state), now)
        if self.waits_anew and not (state.ended_at or self._new.type in WAITING_TYPES):
            new = Due(now)
        return Moved(
            instance_id=state.id,
            from_version=route.from_number,
            from_node=self._old.id,
            to_version=route.to_number,
            to_node=self._new.id,
            waits_anew=self.waits_anew,
            old_due_at=old.at,
            new_due_at=new.at,
            old_escalation_at=old.escalation_at,
            new_escalation_at=new.escalation_at,
            due_error=new.error,
            passed_over=self._passed_over(tx),
            escalations_passed_over=self._escalations_passed_over(),
        )

    def _passed_over(self, tx: Transaction) -> list[str]:
        """Without those that an earlier move has passed over already."""
        route = self._route
        run = {name: () for name in route.new.nodes if self._visits(name)}
        if not bypassed_steps(
            route.new, self._new.id, run
        ):  # on any branch, so the log need not be read
            return []
        logged = queries.outcomes_taken(tx, self._state.id)

        def taken(names: Mapping[str, list[str]]) -> dict[str, set[str]]:
            return {
                node: {outcome for name in known for outcome in logged.get(name, ())}
                for node, known in names.items()
                if logged.keys() & known
            }

        old = taken({name: names_of(self._origin, name) for name in route.old.nodes})
        new = taken({name: [name, *self._names.get(name, ())] for name in route.new.nodes})
        already = {route.targets.get(name) for name in bypassed_steps(route.old, self._old.id, old)}
        return [
            name for name in bypassed_steps(route.new, self._new.id, new) if name not in already
        ]

    def _escalations_passed_over(self) -> list[int]:
        fired = self._state.escalation.level - 1 if self._state.escalation else 0
        done = [level["actions"] for level in self._old.escalations[:fired]]
        levels = enumerate(self._new.escalations[:fired], 1)
        return [number for number, level in levels if level["actions"] not in done]

    def change(self) -> tuple[Instance, c.Move]:
        """The instance at its new node, and the command that settles it there."""
        command = self._command()
        origin = replace(self._origin, version_id=command.version_id, renames=command.renames)
        return Instance(origin, replace(self._state, node=self._new.id, visit=self.visit)), command

    def _command(self) -> c.Move:
        state, live = self._state, None
        visits = state.all_visits
        if not self._has_begun:
            visits.pop(state.node, None)
        for name in filter(self._visits, self._ahead):
            visits[name] = max(self._visits(name), visits.get(name, 0))
        if self._has_begun and (keyed := key_node(self._origin, state)) != self._new.id:
            live = (state.steps, keyed)
            visits[keyed] = self.visit  # should another node have that id now
        visits[self._new.id] = self.visit
        earlier = {
            after: former
            for after, names in self._names.items()
            if (former := [name for name in names if name != after])
        }
        renames = Renames(earlier, live) if earlier or live else None
        return c.Move(self._route.version_id, renames, visits, self.waits_anew, self._escalation())

    def _escalation(self) -> Escalation | None:
        """Levels that have fired stay so. If none has, the new chain counts from the entry."""
        current, levels = self._state.escalation, self._new.escalations
        if current is None or levels == self._old.escalations:
            return current
        if current.level == 1:
            return None
        if current.level > len(levels):
            return Escalation(current.level, None)
        return current

    def _visits(self, node: str) -> int:
        names = (node, *self._names.get(node, ()))
        return max(self._logged.get(name, 0) for name in names)

    def _is_pure(self, node: str) -> bool:
        step = self._runtime.catalogue.get(self._route.new.nodes[node].type)
        return bool(step and step.pure)


def _holds_an_event(tx: Transaction, instance: Instance) -> bool:
    """One that its wait has not looked at yet. A sleeping wait has turned down all it holds."""
    origin, state = instance
    wait = state.wait
    if not (wait and wait.event and wait.subscription):
        return False
    has_looked = not (state.token or state.sent_at or state.stalled_since)
    return any(
        events.candidates(
            tx,
            state.id,
            each.subscription,
            started=origin.created_at,
            cursor=state.mark,
            probed=wait.probed,
        )[0]
        for each in wait.alternatives
        if each.subscription and not (each.where and has_looked)
    )


def _started_by(graph: Graph) -> tuple[str, object]:
    return graph.trigger_kind, graph.trigger.config.get("event")


def _ahead(graph: Graph, node: str) -> set[str]:
    return reached({each.id: each.edges.values() for each in graph.nodes.values()}, [node])
