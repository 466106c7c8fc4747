"""What a dry run finds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ...language.validation import Report
from ...store.rows import Failure


@dataclass(frozen=True, slots=True)
class Visit:
    """`at` is the virtual clock after the step, and `input` its resolved config."""

    node: str
    type: str
    outcome: str | None
    assumed: bool
    at: datetime
    input: dict[str, Any]
    output: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Action:
    """Something that a real run would do."""

    node: str
    type: str
    status: Literal["simulated", "would_run"]
    description: str
    details: dict[str, Any]


@dataclass(slots=True)
class DryRun:
    """`ended_at` is the id of the end node that was reached."""

    report: Report
    valid: bool = True
    started: bool = False
    reason: str | None = None
    path: list[Visit] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    ended_at: str | None = None
    ended_by: Literal["end", "limit", "invalid", "not_started", "failure"] = "not_started"
    failure: Failure | None = None


@dataclass(slots=True)
class Branch:
    """A run, and the runs that differ from it at its next step with a choice."""

    result: DryRun
    branches_at: str | None = None
    branches: dict[str, "Branch"] = field(default_factory=dict)


@dataclass(slots=True)
class Exploration(Branch):
    """Unless it is `complete`, there were more paths than could be walked."""

    runs: list[DryRun] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    complete: bool = True
