"""What a picture shows, whatever its format."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...steps.appearance import Symbol

Kind = Symbol | Literal["failure", "note"]
Mark = Literal["done", "live", "failed", "cancelled", "skipped", "untaken"]


class Colours(NamedTuple):
    fill: str
    line: str
    text: str = "#1f2328"


_GREEN, _RED = Colours("#dafbe1", "#1a7f37"), Colours("#ffebe9", "#cf222e")
_GREY, _BLUE = Colours("#f6f8fa", "#57606a"), Colours("#ddf4ff", "#0969da")
COLOURS: dict[Kind | Mark, Colours] = {
    "trigger": _GREEN,
    "end": _GREEN,
    "failure": _RED,
    "choice": Colours("#fff8c5", "#9a6700"),
    "pause": _BLUE,
    "people": Colours("#fbefff", "#8250df"),
    "child": _GREY,
    "action": _GREY,
    "note": Colours("#ffffff", "#8c959f", "#57606a"),
    "done": _GREEN,
    "live": Colours("#fae17d", "#9a6700"),
    "failed": Colours("#ffcecb", "#cf222e"),
    "cancelled": Colours("#d0d7de", "#57606a"),
    "skipped": _BLUE,
    "untaken": Colours("#ffffff", "#afb8c1", "#6e7781"),
}


@dataclass(slots=True)
class Box:
    title: str
    kind: Kind
    lines: list[str]
    mark: Mark | None = None  # only in an instance's picture
    dashed: bool = False

    @property
    def look(self) -> Kind | Mark:
        return self.mark or self.kind

    @property
    def is_bold(self) -> bool:
        return self.mark in ("live", "failed", "cancelled")


@dataclass(slots=True)
class Arrow:
    source: str
    target: str
    outcome: str | None
    taken: int | None = None  # how often; only in an instance's picture
    dashed: bool = False

    @property
    def label(self) -> str:
        times = f"{self.taken} times" if (self.taken or 0) > 1 else None
        return ", ".join(filter(None, [self.outcome, times]))

    @property
    def colour(self) -> str:
        look: Kind | Mark = "action" if self.taken is None else "done" if self.taken else "untaken"
        return COLOURS[look].line


@dataclass(slots=True)
class Picture:
    """The keys of `boxes` are made by `box_id` and `note_id`, so no format takes one for a word."""

    title: str
    boxes: dict[str, Box] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)


def box_id(node: str) -> str:
    return f"n_{node}"


def note_id(node: str) -> str:
    return f"e_{node}"
