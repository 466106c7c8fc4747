"""A picture as a Mermaid flowchart."""

import json
import re
from collections import defaultdict

from .picture import COLOURS, Arrow, Box, Kind, Picture

_SHAPES: dict[Kind, tuple[str, str]] = {
    "trigger": ("([", "])"),
    "end": ("([", "])"),
    "failure": ("([", "])"),
    "choice": ("{{", "}}"),
    "pause": ("(", ")"),
    "people": ("[/", "/]"),
    "child": ("[[", "]]"),
    "action": ("[", "]"),
    "note": (">", "]"),
}
# Even in quotes Mermaid reads HTML, Markdown, maths, icons, directives and "direction TB".
_MEANINGFUL = re.compile(
    r"""["#$%&*<>`~\\\[\]|;@]|:(?!\ )|(?<![^\W_])_|_(?![^\W_])|(?<=direction)\ |^[-+]"""
    r"|(?<=\d)[.)](?=\ |$)|(?<=www)\."
)
_IN_A_TITLE = re.compile("[%<>#&$]")


def as_mermaid(picture: Picture) -> str:
    lines = [
        *(_box(name, box) for name, box in picture.boxes.items()),
        *map(_arrow, picture.arrows),
        *_box_styles(picture),
        *_arrow_styles(picture),
    ]
    title = json.dumps(picture.title, ensure_ascii=False)
    title = _IN_A_TITLE.sub(lambda found: f"\\x{ord(found[0]):x}", title)
    heading = f"title: {title}\n" if picture.title else ""
    front = f"---\n{heading}config:\n  flowchart:\n    wrappingWidth: 400\n---\n"
    return f"{front}flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _box(name: str, box: Box) -> str:
    label = "<br>".join([f"<b>{_text(box.title)}</b>", *map(_text, box.lines)])
    opening, closing = _SHAPES[box.kind]
    return f'{name}{opening}"{label}"{closing}'


def _arrow(arrow: Arrow) -> str:
    line = "-.->" if arrow.dashed else "==>" if arrow.taken else "-->"
    label = f'|"{_text(arrow.label)}"|' if arrow.label.strip() else ""
    return f"{arrow.source} {line}{label} {arrow.target}"


def _box_styles(picture: Picture) -> list[str]:
    members = defaultdict(list)
    for name, box in picture.boxes.items():
        fill, line, text = COLOURS[box.look]
        style = f"fill:{fill},stroke:{line},color:{text}"
        style += ",stroke-width:3px" * box.is_bold + ",stroke-dasharray:4" * box.dashed
        members[f"is_{box.look}{'_dashed' * box.dashed}", style].append(name)
    return [
        line
        for (look, style), names in members.items()
        for line in (f"classDef {look} {style}", f"class {','.join(names)} {look}")
    ]


def _arrow_styles(picture: Picture) -> list[str]:
    numbers = defaultdict(list)
    for number, arrow in enumerate(picture.arrows):
        if arrow.taken is not None:
            numbers[arrow.colour].append(str(number))
    return [f"linkStyle {','.join(each)} stroke:{colour}" for colour, each in numbers.items()]


def _text(text: str) -> str:
    return _MEANINGFUL.sub(lambda found: f"#{ord(found[0])};", text)
