"""Figures for a notebook: pictures in a grid, and line plots."""

from __future__ import annotations

import base64
import html
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rgbtdog_lib.motion.gait import PAWS
from rgbtdog_lib.report.pictures import GROUP_COLOURS
from rgbtdog_lib.report.tables import study
from rgbtdog_lib.store.images import Picture

# In inches.
WIDTH = 11.0
CAPTION_MARGIN, CAPTION_LINE, LEGEND, TITLE, CHART = 0.12, 0.19, 0.32, 0.26, 3.0
# In shares of the width.
MARGIN, ROW_LABELS, WIDEST_PICTURE = 0.005, 0.028, 0.42
FILL = 0.985  # of its cell that a picture takes
LETTERS_A_LINE = 135
LINE_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


@dataclass(frozen=True)
class Shown:
    """A figure whose caption is also its alt text. It is drawn when it is shown or saved."""

    draw: Callable[[Figure], None]  # into the top `height` inches
    height: float
    caption: str
    panels: int
    legend: bool = False  # of the parts' colours

    def png(self, dpi: int = 100) -> bytes:
        """The bytes of its file."""
        lines = textwrap.wrap(self.caption, LETTERS_A_LINE)
        caption_height = CAPTION_MARGIN + CAPTION_LINE * len(lines)
        height = self.height + LEGEND * self.legend + caption_height
        figure = Figure((WIDTH, height))
        figure.text(0.01, 0.6 * CAPTION_MARGIN / height, "\n".join(lines), size=10, parse_math=False)
        if self.legend:
            patches = [Patch(facecolor=colour, label=name) for name, colour in GROUP_COLOURS.items()]
            place = (0.5, caption_height / height)
            figure.legend(
                handles=patches, loc="lower center", bbox_to_anchor=place, ncols=len(patches), frameon=False, fontsize=9
            )
        self.draw(figure)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=dpi, metadata={"Description": self.caption})
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        source = f"data:image/png;base64,{base64.b64encode(self.png()).decode()}"
        return f'<img src="{source}" alt="{html.escape(self.caption)}" style="max-width:100%">'


def sheet(
    pictures: Sequence[Picture],
    caption: str,
    titles: Sequence[str] = (),
    columns: int | None = None,
    rows: Sequence[str] = (),
    legend: bool = False,
) -> Shown:
    """Pictures in a grid. `titles` go over the first pictures, and `rows` down the left."""
    across = columns or len(pictures)
    left = ROW_LABELS if rows else MARGIN
    width = min((1 - MARGIN - left) / across, WIDEST_PICTURE)
    tall = WIDTH * width * pictures[0].shape[0] / pictures[0].shape[1]
    row_heights = [tall + TITLE * (first < len(titles)) for first in range(0, len(pictures), across)]

    def draw(figure: Figure) -> None:
        height = figure.get_figheight()
        for index, picture in enumerate(pictures):
            row, column = divmod(index, across)
            bottom = 1 - sum(row_heights[: row + 1]) / height
            axes = figure.add_axes((left + column * width, bottom, FILL * width, FILL * tall / height))
            axes.imshow(picture)
            axes.axis("off")
            if index < len(titles):
                axes.set_title(titles[index], size=10, pad=4, parse_math=False)
            if rows and column == 0:
                axes.text(
                    -0.02, 0.5, rows[row], transform=axes.transAxes, rotation=90, ha="right", va="center", size=10
                )

    return Shown(draw, sum(row_heights), caption, len(pictures), legend)


def by_rows(columns: Sequence[Sequence[Picture]]) -> list[Picture]:
    """Columns of pictures in the order that `sheet` takes them."""
    return [picture for row in zip(*columns) for picture in row]


def chart(panels: Mapping[str, Mapping[str, tuple[Any, Any]]], xlabel: str, caption: str) -> Shown:
    """Line plots side by side: for each y label, named (x, y) curves."""

    def draw(figure: Figure) -> None:
        below = 1 - CHART / figure.get_figheight()
        layout = {"left": 0.075, "right": 0.98, "top": 0.96, "bottom": below + 0.13, "wspace": 0.25}
        (row,) = figure.subplots(1, len(panels), squeeze=False, gridspec_kw=layout)
        for axes, (ylabel, lines) in zip(row, panels.items()):
            for (name, (x, y)), colour, dashes in zip(lines.items(), cycle(LINE_COLOURS), cycle(["-", "--", ":"])):
                axes.plot(x, y, label=name, color=colour, linestyle=dashes, marker="o" if len(x) < 15 else "")
            axes.set(xlabel=xlabel, ylabel=ylabel)
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(frameon=False)

    return Shown(draw, CHART, caption, len(panels))


def study_chart(name: str, xlabel: str) -> Shown:
    """A study whose columns are named "panel: line". Its rows are spaced evenly, whatever their numbers."""
    table = study(name)
    rows = list(map(str, table.frame.index))
    panels: dict[str, dict] = {}
    for title, column in table.frame.items():
        panel, _, line = str(title).partition(": ")
        panels.setdefault(panel, {})[line] = rows, column
    return chart(panels, xlabel, table.caption)


def gait_chart(table: pd.DataFrame, caption: str) -> Shown:
    """A track's table of angles: the elbows and stifles, and under them a bar while each paw is down."""

    def draw(figure: Figure) -> None:
        below = 1 - 1.5 * CHART / figure.get_figheight()
        layout = {"left": 0.1, "right": 0.87, "top": 0.97, "bottom": below + 0.1, "height_ratios": [3, 3, 2]}
        *of_angles, footfalls = figure.subplots(3, sharex=True, gridspec_kw=layout)
        times = table["time"]
        for axes, (end, joint) in zip(of_angles, {"front": "elbow", "hind": "stifle"}.items()):
            for side, dashes in (("left", "-"), ("right", "--")):
                axes.plot(times, table[f"{side}_{joint}"], dashes, color=GROUP_COLOURS[f"{side} {end}"], label=side)
            axes.set_ylabel(f"{joint}, degrees")
            axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        names = [paw.replace("_", " ") for paw in PAWS]
        for row, (paw, name) in enumerate(zip(PAWS, names)):
            down = table[f"{paw}_contact"] == 1
            footfalls.fill_between(times, -row - 0.35, -row + 0.35, down, color=GROUP_COLOURS[name])
        footfalls.set(yticks=range(0, -len(PAWS), -1), yticklabels=names, xlabel="seconds")
        for axes in (*of_angles, footfalls):
            axes.fill_between(
                times, 0, 1, table["trusted"] == 0, color="0.88", transform=axes.get_xaxis_transform(), zorder=0
            )
            axes.spines[["top", "right"]].set_visible(False)

    return Shown(draw, 1.5 * CHART, f"{caption} Grey frames are not to be trusted.", 3)


def curves(histories: Mapping[str, Sequence[Mapping[str, float]]], losses: Sequence[str], caption: str) -> Shown:
    """Training losses against steps, each smoothed over a twelfth of its run."""
    panels: dict[str, dict] = {f"{loss} loss": {} for loss in losses}
    for name, history in histories.items():
        frame = pd.DataFrame(history)
        for loss in frame.columns.intersection(losses):
            rows = frame.dropna(subset=loss)
            panels[f"{loss} loss"][name] = rows["step"], rows[loss].ewm(span=len(rows) / 12 + 1).mean()
    return chart(panels, "step", caption)
