"""Writing for people and for programs. No string is ever read as markup or sent as a control."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from stepwell.workflows.language.errors import StepwellError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Part = str | tuple[str, str] | None  # text, or text and its style

# C0 and C1 controls, line separators, the overrides of writing direction, and lone surrogates.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED = 100_000
_COLOURS = {
    "green": ("completed", "published", "active", "valid"),
    "yellow": ("waiting", "draft", "drafted", "created", "untracked", "paused", "skipped"),
    "red": ("failed", "invalid"),
    "cyan": ("running", "queued"),
}


def clean(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def clean_record(record: logging.LogRecord) -> bool:
    """A logging filter."""
    record.msg, record.args = clean(record.getMessage()), ()
    if record.exc_info and record.exc_info[1]:
        lines = "".join(traceback.format_exception(record.exc_info[1])).rstrip().split("\n")
        record.exc_text = "\n".join(map(clean, lines))
    return True


def status(word: str) -> tuple[str, str]:
    return str(word), next((colour for colour, words in _COLOURS.items() if word in words), "dim")


def moment(instant: datetime | None) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z" if instant else ""


def brief(value: Any, most: int = 200) -> str:
    """JSON on one line, cut short if it is long."""
    text = json.dumps(jsonable(value), ensure_ascii=False)
    return text if len(text) <= most else text[: most - 3] + "..."


def say(*parts: Part, stderr: bool = False) -> None:
    _console(stderr).print(_text(*parts), soft_wrap=True)


def warn(message: str) -> None:
    say(("warning: ", "yellow"), message, stderr=True)


def table(headings: Sequence[str] | None, rows: Iterable[Sequence[Part]]) -> None:
    """Empty columns are left out. The first never wraps, so that an id can be copied."""
    from rich.table import Table

    columns = list(zip(*([_text(cell) for cell in row] for row in rows), strict=True))
    kept = [index for index, cells in enumerate(columns) if any(cells)]
    grid = Table(box=None, pad_edge=False, show_header=headings is not None)
    for index in kept:
        grid.add_column(headings[index] if headings else "", no_wrap=index == 0, overflow="fold")
    for row in zip(*(columns[index] for index in kept), strict=True):
        grid.add_row(*row)
    console = _console()
    for segments in console.render_lines(grid, pad=False):
        line = _text(*((segment.text, str(segment.style or "")) for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives `report(done, total)`. The bar is drawn on stderr, and only on a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    console = _console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def report(result: object, sentence: str, as_json: bool) -> None:
    """What a command has done: its result for a program, or a sentence for a person."""
    if as_json:
        print_json(result)
    else:
        say(sentence)


def listing(
    found: Sequence[object],
    headings: Sequence[str],
    rows: Iterable[Sequence[Part]],
    if_empty: str,
    as_json: bool,
) -> None:
    if found and not as_json:
        table(headings, rows)
    else:
        report(found, if_empty, as_json)


def print_json(value: Any) -> None:
    """To the real stdout: under `--json`, `sys.stdout` leads to stderr."""
    print(json.dumps(jsonable(value), indent=2), file=sys.__stdout__, flush=True)


def jsonable(value: Any) -> Any:
    if isinstance(value, StepwellError):
        return {"code": value.code, "message": value.message, "details": jsonable(value.details)}
    if is_dataclass(value):
        names = [field.name for field in fields(value) if not field.name.startswith("_")]
        return {name: jsonable(getattr(value, name)) for name in names}
    if hasattr(value, "__struct_fields__"):
        return {name: jsonable(getattr(value, name)) for name in value.__struct_fields__}
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _text(*parts: Part) -> "Text":
    from rich.text import Text

    styled = ((part, "") if isinstance(part, str) else part for part in parts if part)
    return Text.assemble(*((clean(text), style) for text, style in styled))


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    make = partial(Console, stderr=stderr, highlight=False, markup=False, emoji=False)
    console = make()
    return console if console.is_terminal else make(width=_UNWRAPPED)
