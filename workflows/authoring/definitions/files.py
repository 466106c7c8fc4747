"""Reading templates from a dict, a file or a folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...language import jsontext
from ...language.errors import StepwellError
from ...language.jsondata import Place
from ...language.limits import Limits
from ...language.templates import Template, outcomes_as_text, read_template
from ...language.validation import InvalidGraph, Report, check_structure
from ...language.validation.places import line_of, written_at
from ...language.validation.report import NUMBER_AS_TEXT, Issue

if TYPE_CHECKING:
    from .lookup import Validator

Source = Mapping[str, Any] | str | os.PathLike[str]

_SPACIOUS = 20  # how much larger than its graph an indented UTF-16 file may be
_UNFOLDED = 2  # and YAML, with its aliases written out


@dataclass
class Document:
    """A file's content. Its lines are worked out only when there is an issue to place."""

    file: Path
    limits: Limits
    data: bytes = field(repr=False)
    respelled: dict[Place, str] = field(default_factory=dict)  # filled as YAML is read

    @classmethod
    def read(cls, file: Path, limits: Limits) -> "Document":
        most = _SPACIOUS * limits.max_graph_bytes
        try:
            with file.open("rb") as stream:
                data = stream.read(most + 1)
        except OSError as error:
            raise StepwellError("unreadable_file", f"{file}: {error.strerror}") from error
        if len(data) > most:
            raise StepwellError("graph_too_large", f"{file} is larger than {most} bytes")
        return cls(file, limits, data)

    @cached_property
    def value(self) -> Any:
        if is_yaml(self.file):
            return outcomes_as_text(self._parse_yaml(None))
        return jsontext.parse(self.data, str(self.file))

    def located(self, report: Report) -> Report:
        """The report, with a line on each issue."""
        return Report(
            [
                replace(issue, line=issue.line or line_of(issue, self.value, self._lines))
                for issue in map(self._judged, report.issues)
            ]
        )

    def _judged(self, issue: Issue) -> Issue:
        """In YAML, text needs no quotes, so a bare 1.10 in the place of text was misread."""
        written = issue.code == NUMBER_AS_TEXT and written_at(issue, self.value, self.respelled)
        if not written:
            return issue
        message = f'text is wanted here, and YAML reads {written} as a number; write "{written}"'
        return replace(issue, severity="error", message=message)

    @cached_property
    def _lines(self) -> dict[Place, int]:
        if not is_yaml(self.file):
            return jsontext.lines_of(self.data)
        lines: dict[Place, int] = {}
        self._parse_yaml(lines)
        return lines

    def _parse_yaml(self, lines: dict[Place, int] | None) -> Any:
        from ...language import yamltext  # PyYAML is slow to import, and workers never need it

        return yamltext.parse(
            self.data,
            str(self.file),
            _UNFOLDED * self.limits.max_graph_bytes,
            lines,
            self.respelled,
        )


@dataclass(frozen=True, slots=True)
class Loaded:
    """A template, or the reason why there is none."""

    file: Path | None
    template: Template | None
    fault: StepwellError | None = None
    document: Document | None = None

    @property
    def key(self) -> str:
        return self.template.key if self.template else self.file.stem if self.file else ""

    def located(self, report: Report) -> Report:
        return self.document.located(report) if self.document else report

    def draft_report(self, validator: "Validator") -> Report:
        """Misread text stops a draft too, which would not keep how it was written."""
        template = self.require()
        report = validator.validate_draft(template)
        if report.valid and self.document and self.document.respelled:
            whole = self.located(
                validator.validate(template.graph, template.subject_type, self.key)
            )
            report.issues += [issue for issue in whole.errors if issue.code == NUMBER_AS_TEXT]
        return report

    def require(self) -> Template:
        """The template, or else its fault is raised, with the line where there is one."""
        if self.template and not self.fault:
            return self.template
        assert self.fault
        if self.file is None or "faults" not in self.fault.details:
            raise self.fault
        issues = self.located(report_of(self.fault)).issues
        message = "; ".join(f"{issue.place_in(self.file)}: {issue.message}" for issue in issues)
        raise StepwellError(self.fault.code, message, {"line": issues[0].line})

    def require_structure(self, graph: Any, limits: Limits) -> None:
        """Raises `invalid_graph`, with lines, unless its graph is sound enough to be stored."""
        report = check_structure(graph, limits)
        if not report.valid:
            raise InvalidGraph(self.located(report), self.file)


def load(source: Source, limits: Limits) -> Iterator[Loaded]:
    """A folder gives its templates in name order. Only a missing source raises."""
    if not isinstance(source, str | os.PathLike):
        yield load_one(source, limits)
        return
    path = Path(source)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for an over-long name
        raise StepwellError("source_missing", f"there is no file or folder {str(path)[:200]}")
    for file in templates_in(path) if path.is_dir() else [path]:
        yield load_one(file, limits)


def load_one(source: Source, limits: Limits) -> Loaded:
    """A dict or a file."""
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    document = None
    try:
        document = Document.read(file, limits) if file else None
        return Loaded(file, read_template(document.value if document else source), None, document)
    except StepwellError as error:
        return Loaded(file, None, error, document)


def templates_in(folder: Path) -> list[Path]:
    """Editors' lock files and macOS's "._" companions are hidden ones, and are left out."""
    return sorted(file for file in folder.iterdir() if is_template(file) and file.name[0] != ".")


def is_template(file: Path) -> bool:
    return file.suffix.lower() == ".json" or is_yaml(file)


def is_yaml(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def read_document(file: Path, limits: Limits) -> Any:
    """The JSON in a file, which is read as YAML if its name ends in .yaml or .yml."""
    return Document.read(file, limits).value


def report_of(error: StepwellError) -> Report:
    report: Report = getattr(error, "report", None) or Report()
    for fault in error.details.get("faults", ()):
        report.add(error.code, fault["message"], fault["place"])
    if report.valid:
        report.add(error.code, error.message, line=error.details.get("line"))
    return report
