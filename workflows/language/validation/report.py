"""What validation finds."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..errors import StepwellError, did_you_mean
from ..jsondata import Place, pointer, printable

MAX_ERRORS = 200
NUMBER_AS_TEXT = "number_as_text"
_MAX_HINTS = 50
_errors_left: ContextVar[int | None] = ContextVar("errors_left", default=None)


class _Full(BaseException):
    """Passes through whatever a step type's own check may catch."""


@dataclass(frozen=True, slots=True)
class Issue:
    """One fault. `path` is a JSON pointer: into the node's config, for most that name a node."""

    code: str
    message: str
    severity: Literal["error", "warning"] = "error"
    node: str | None = None
    edge: dict[str, str | None] | None = None
    path: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    line: int | None = None  # for a graph that was read from a file

    def place_in(self, file: object) -> str:
        """`file:line`, as editors and terminals follow it."""
        return f"{file}:{self.line}" if self.line else str(file)

    def __str__(self) -> str:
        subject = self.node and f"node {self.node}"
        if self.edge:
            subject = f"edge {self.edge['from']} -> {self.edge['to']}"
        place = ", ".join(part for part in (subject, self.path) if part)
        line = f"{self.code}{' at ' if place else ''}{place}: {self.message}"
        return "\\n".join(line.splitlines())


@dataclass(slots=True)
class Report:
    issues: list[Issue] = field(default_factory=list)

    @property
    def errors(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "error"]

    @property
    def warnings(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "warning"]

    @property
    def valid(self) -> bool:
        """Warnings do not make a graph invalid."""
        return not self.errors

    def to_dict(self) -> dict[str, Any]:
        return {
            "valid": self.valid,
            "errors": [asdict(issue) for issue in self.errors],
            "warnings": [asdict(issue) for issue in self.warnings],
        }

    @contextmanager
    def bounded(self) -> Iterator[None]:
        """Ends the block at the error that is one too many, since each takes time to explain."""
        token = _errors_left.set(MAX_ERRORS - len(self.errors))
        try:
            yield
        except _Full:
            message = f"checking stopped after {MAX_ERRORS} faults; mend these to see the rest"
            self.issues.append(Issue("too_many_faults", message, params={"limit": MAX_ERRORS}))
        finally:
            _errors_left.reset(token)

    def near(self, name: object, known: Iterable[str]) -> str:
        """`did_you_mean`, which is slow among hundreds of names, while the report is short."""
        return did_you_mean(name, known) if len(self.issues) < _MAX_HINTS else ""

    def add(
        self,
        code: str,
        message: str,
        place: Place = (),
        /,
        *,
        node: str | None = None,
        edge: Mapping[str, Any] | None = None,
        severity: Literal["error", "warning"] = "error",
        line: int | None = None,
        **params: Any,
    ) -> None:
        if severity == "error" and (left := _errors_left.get()) is not None:
            if not left:
                raise _Full
            _errors_left.set(left - 1)
        ends = {key: edge.get(key) for key in ("from", "to", "outcome")} if edge else None
        path = printable(pointer(place)) or None
        self.issues.append(
            Issue(code, printable(message), severity, node, ends, path, params, line)
        )


class InvalidGraph(StepwellError):
    """A graph was refused. `report` holds every fault, and the message lists them."""

    def __init__(self, report: Report, file: object = None) -> None:
        errors = [f"{each.place_in(file)}: {each}" if file else str(each) for each in report.errors]
        heading = f"the graph has {len(errors)} fault{'' if len(errors) == 1 else 's'}:"
        super().__init__("invalid_graph", "\n  ".join([heading, *errors]), report.to_dict())
        self.report, self.file = report, file

    def __reduce__(self) -> tuple[Any, ...]:
        return InvalidGraph, (self.report, self.file)
