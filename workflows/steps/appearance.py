"""The looks that a step type chooses from."""

from typing import Literal

# The heading in the console's palette, and the icon's colour.
Group = Literal["ends", "logic", "people", "time", "action", "host"]

# The shape and colour of its box in a picture.
Symbol = Literal["trigger", "end", "choice", "pause", "people", "child", "action"]

# The Lucide icons in the console's bundle. `TypeIcon.tsx` does not compile while it lacks one.
Icon = Literal[
    "arrow-right-left",
    "bell",
    "box",
    "calculator",
    "clipboard-list",
    "clock",
    "cog",
    "columns-3",
    "database",
    "file-text",
    "flag",
    "git-branch",
    "globe",
    "hourglass",
    "layers",
    "mail",
    "megaphone",
    "pen-line",
    "refresh-cw",
    "repeat",
    "search",
    "split",
    "tag",
    "undo-2",
    "user-check",
    "variable",
    "webhook",
    "workflow",
    "zap",
]
