"""Draws the engines' steps a second as an SVG for light and dark pages alike."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .figures import STEPWELL, TITLES

# Middle tones, which stand out from both white and near black.
INK, OURS = "#787878", "#2f7bd9"
THEIRS = "#9a9a9a"


def draw(speeds: Mapping[str, float], path: Path) -> None:
    engines = sorted(speeds, key=speeds.__getitem__)
    # Text stays text, and the ids are not random, so equal figures give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "stepwell"}):
        figure = Figure(figsize=(8, 0.6 + 0.36 * len(engines)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            [TITLES[engine] for engine in engines],
            [speeds[engine] for engine in engines],
            height=0.65,
            color=[OURS if engine.startswith(STEPWELL) else THEIRS for engine in engines],
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=4, color=INK, fontsize=11)
        axes.set_title("Steps a second, ten empty steps an instance", loc="left", color=INK)
        axes.set_xticks([])
        axes.margins(x=0.12, y=0.02)
        axes.tick_params(length=0, pad=8, labelcolor=INK, labelsize=11)
        axes.set_frame_on(False)
        figure.savefig(
            path, format="svg", transparent=True, metadata={"Date": None, "Creator": None}
        )
