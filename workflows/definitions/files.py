"""Reading templates from a dict, a file or a folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..language.errors import StepwellError
from ..language.jsondata import parse
from ..language.limits import Limits
from ..language.templates import Template, read_template
from ..language.validation import Report

Source = Mapping[str, Any] | str | os.PathLike[str]

_SPACIOUS = 20  # how much larger than its graph an indented UTF-16 file may be


@dataclass(frozen=True, slots=True)
class Loaded:
    """A template, or the reason why there is none."""

    file: Path | None
    template: Template | None
    fault: StepwellError | None = None

    @property
    def key(self) -> str:
        return self.template.key if self.template else self.file.stem if self.file else ""


def load(source: Source, limits: Limits) -> Iterator[Loaded]:
    """A folder gives its `*.json` files in name order. Only a missing source raises."""
    if not isinstance(source, str | os.PathLike):
        yield _load(None, source, limits)
        return
    path = Path(source)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for an over-long name
        raise StepwellError("source_missing", f"there is no file or folder {str(path)[:200]}")
    files = [path]
    if path.is_dir():  # editors' lock files and macOS's "._" companions are hidden ones
        files = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() == ".json" and not file.name.startswith(".")
        )
    for file in files:
        yield _load(file, None, limits)


def read_document(file: Path, limits: Limits) -> Any:
    most = _SPACIOUS * limits.max_graph_bytes
    try:
        with file.open("rb") as stream:
            data = stream.read(most + 1)
    except OSError as error:
        raise StepwellError("unreadable_file", f"{file}: {error.strerror}") from error
    if len(data) > most:
        raise StepwellError("graph_too_large", f"{file} is larger than {most} bytes")
    return parse(data, str(file))


def report_of(error: StepwellError) -> Report:
    report: Report = getattr(error, "report", None) or Report()
    if report.valid:
        report.add(error.code, error.message)
    return report


def _load(file: Path | None, document: Any, limits: Limits) -> Loaded:
    try:
        return Loaded(file, read_template(read_document(file, limits) if file else document))
    except StepwellError as error:
        return Loaded(file, None, error)
