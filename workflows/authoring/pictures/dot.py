"""A picture as Graphviz's DOT."""

import html

from .picture import COLOURS, Arrow, Box, Kind, Picture

_SHAPES: dict[Kind, str] = {
    "trigger": "shape=ellipse",
    "end": "shape=ellipse, peripheries=2",
    "failure": "shape=ellipse, peripheries=2",
    "choice": "shape=hexagon, margin=0.04",
    "pause": "shape=box",
    "people": "shape=tab",
    "child": "shape=box, peripheries=2",
    "action": "shape=box",
    "note": "shape=note",
}


def as_dot(picture: Picture) -> str:
    title = f"label=<{_text(picture.title)}>, labelloc=t, " if picture.title else ""
    lines = [
        f'graph [{title}fontname="Helvetica", pad=0.2]',
        'node [fontname="Helvetica", fontsize=11, margin="0.15,0.08"]',
        'edge [fontname="Helvetica", fontsize=10]',
        *(f"{name} [{_box(box)}]" for name, box in picture.boxes.items()),
        *(f"{arrow.source} -> {arrow.target} [{_arrow(arrow)}]" for arrow in picture.arrows),
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _box(box: Box) -> str:
    colours = COLOURS[box.look]
    label = "<br/>".join([f"<b>{_text(box.title)}</b>", *map(_text, box.lines)])
    style = "filled" + ",rounded" * (box.kind == "pause") + ",dashed" * box.dashed
    return (
        f'label=<{label}>, {_SHAPES[box.kind]}, style="{style}", fillcolor="{colours.fill}", '
        f'color="{colours.line}", fontcolor="{colours.text}"' + ", penwidth=3" * box.is_bold
    )


def _arrow(arrow: Arrow) -> str:
    label = f"label=< {_text(arrow.label)} >, " if arrow.label else ""
    more = ", penwidth=2.5" * bool(arrow.taken) + ", style=dashed" * arrow.dashed
    return f'{label}color="{arrow.colour}"{more}'


def _text(text: str) -> str:
    # Graphviz expands \N and the like even in an HTML label.
    return html.escape(text).replace("\\", "\\\\")
