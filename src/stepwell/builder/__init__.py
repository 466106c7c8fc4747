"""Workflows written in Python. A `Flow` gives the same document as a definition file."""

from .conditions import Condition, Ref, all_of, any_of, ref
from .flow import Flow
from .nodes import Node, Step
from .parts import (
    Action,
    Escalation,
    Input,
    Retry,
    Stage,
    after,
    every,
    notify,
    reassign,
    role,
    start_workflow,
    triggered_by,
    user,
)
from .values import Duration, Party, duration, relative

__all__ = [
    "Action",
    "Condition",
    "Duration",
    "Escalation",
    "Flow",
    "Input",
    "Node",
    "Party",
    "Ref",
    "Retry",
    "Stage",
    "Step",
    "after",
    "all_of",
    "any_of",
    "duration",
    "every",
    "notify",
    "reassign",
    "ref",
    "relative",
    "role",
    "start_workflow",
    "triggered_by",
    "user",
]
