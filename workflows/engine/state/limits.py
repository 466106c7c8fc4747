"""Which limits an instance must pass next, and what it gives up in a transition. No I/O.

A permit is for the instance, under its definition's limits, or for one run of a handler, under
its step type's.
"""

from decimal import Decimal

from msgspec.structs import replace

from ...language.controls import Limit
from ...language.jsondata import encode
from ...language.values import as_key
from ...store.rows import Permits, State, Tenure
from . import commands as c
from .program import Program

NONE = Permits()


def key_text(value: object) -> str:
    """So that 7, 7.00 and "7" are one account, and "007" is another."""
    if isinstance(value, float | Decimal):
        value = as_key(value)
    return value if isinstance(value, str) else encode(value).decode()


def to_pass(program: Program, state: State) -> tuple[Tenure, tuple[Limit, ...]] | None:
    graph, step = program.graph, program.catalogue.get(state.step_type)
    if not (graph.limits or (step and step.limits)) or state.step_type == "end":
        return None
    if state.wait and not state.wait.watch:  # a watcher may start children, and so needs its slot
        return None
    has, limits = state.permits or NONE, graph.limits
    if state.step_type != "trigger":  # it has lost its slot by a failure or a pause
        limits = tuple(limit for limit in limits if limit.kind == "concurrency")
    elif graph.one_per_subject == "queue" and not state.signal:  # its turn comes first
        limits = ()
    if limits and has.instance != "granted":
        return "instance", limits
    if step and step.limits and has.attempt != "granted":
        return "attempt", step.limits
    return None


def account(program: Program, before: State, command: c.Command, after: c.Transition) -> None:
    """Spend a rate's permit as the work begins, and free all that has no more use."""
    state, graph = after.state, program.graph
    has = before.permits or NONE
    if isinstance(command, c.Hold) and command.running and has.attempt:
        step = program.catalogue.get(state.step_type)
        _spend(after, "attempt", step.limits if step else ())
    if before.step_type == "trigger" != state.step_type and has.instance:
        _spend(after, "instance", graph.limits)
    if isinstance(command, c.Begin | c.Hold | c.Deferred):
        return
    if isinstance(command, c.Release) and not before.running:
        return
    if state.ended_at and state.worker_id:  # until the attempt that was overtaken has stopped
        return
    keeps = not (state.ended_at or isinstance(command, c.Held))
    if isinstance(command, c.Move):
        keeps &= has.instance == "granted"
    if isinstance(command, c.Move) or state.step_type != "trigger":
        keeps &= any(limit.kind == "concurrency" for limit in graph.limits)
    free(after, "attempt", *(() if keeps else ("instance",)))


def free(transition: c.Transition, *tenures: Tenure) -> None:
    has = transition.state.permits or NONE
    if freed := [tenure for tenure in tenures if getattr(has, tenure)]:
        transition.writes.append(c.FreePermits(freed))
        left = replace(has, **dict.fromkeys(freed), held_by=None)
        transition.state.permits = None if left == NONE else left


def _spend(transition: c.Transition, tenure: Tenure, limits: tuple[Limit, ...]) -> None:
    transition.writes += [c.SpendPermit(tenure, limit.window) for limit in limits if limit.per]
