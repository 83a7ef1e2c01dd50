"""Matplotlib layouts, and how figures and tables appear in a notebook."""

from __future__ import annotations

import base64
import html
import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rgbtdog_lib.report.pictures import GROUP_COLOURS
from rgbtdog_lib.store.files import ASSETS, read_text
from rgbtdog_lib.store.images import Picture

WIDTH = 11.0  # inches
LINE_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


@dataclass(frozen=True)
class Shown:
    """A figure whose caption is also its alt text."""

    figure: Figure
    caption: str

    def png(self, dpi: int = 100) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=dpi, metadata={"Description": self.caption})
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        source = f"data:image/png;base64,{base64.b64encode(self.png()).decode()}"
        return f'<img src="{source}" alt="{html.escape(self.caption)}" style="max-width:100%">'


def _captioned(height: float, caption: str, legend: bool = False) -> tuple[Figure, float]:
    """A figure with `height` inches above its caption, and the share of it that lies below them."""
    lines = textwrap.wrap(caption, 135)
    below = 0.12 + 0.19 * len(lines) + 0.32 * legend
    figure = Figure((WIDTH, height + below))
    figure.text(0.01, 0.07 / (height + below), "\n".join(lines), size=10, parse_math=False)
    if legend:
        patches = [Patch(facecolor=colour, label=name) for name, colour in GROUP_COLOURS.items()]
        at = (0.5, (below - 0.34) / (height + below))
        figure.legend(handles=patches, loc="lower center", bbox_to_anchor=at, ncols=8, frameon=False, fontsize=9)
    return figure, below / (height + below)


def sheet(
    pictures: Sequence[Picture],
    caption: str,
    titles: Sequence[str] = (),
    columns: int | None = None,
    rows: Sequence[str] = (),
    legend: bool = False,
) -> Shown:
    """Pictures in a grid. `titles` go over the first pictures, and `rows` down the left."""
    columns = columns or len(pictures)
    count, left = -(-len(pictures) // columns), 0.028 if rows else 0.005
    width = min((0.995 - left) / columns, 0.42)
    tall = WIDTH * width * pictures[0].shape[0] / pictures[0].shape[1]
    above = [0.26 * (row * columns < len(titles)) for row in range(count)]
    figure, _ = _captioned(tall * count + sum(above), caption, legend)
    height = figure.get_figheight()
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        bottom = 1 - (tall * (row + 1) + sum(above[: row + 1])) / height
        axes = figure.add_axes((left + column * width, bottom, 0.985 * width, 0.985 * tall / height))
        axes.imshow(picture)
        axes.axis("off")
        if index < len(titles):
            axes.set_title(titles[index], size=10, pad=4, parse_math=False)
        if rows and column == 0:
            axes.text(-0.02, 0.5, rows[row], transform=axes.transAxes, rotation=90, ha="right", va="center", size=10)
    return Shown(figure, caption)


def chart(panels: Mapping[str, Mapping[str, tuple[Any, Any]]], xlabel: str, caption: str, log: bool = False) -> Shown:
    """Line plots side by side: for each y label, named (x, y) curves."""
    figure, below = _captioned(3.0, caption)
    layout = {"left": 0.075, "right": 0.98, "top": 0.96, "bottom": below + 0.13, "wspace": 0.25}
    for axes, (ylabel, curves) in zip(
        figure.subplots(1, len(panels), squeeze=False, gridspec_kw=layout)[0], panels.items()
    ):
        for index, (name, (x, y)) in enumerate(curves.items()):
            style = {"color": LINE_COLOURS[index % 6], "linestyle": ("-", "--", ":")[index % 3]}
            axes.plot(x, y, label=name, marker="o" if len(x) < 15 else "", **style)
        axes.set(xlabel=xlabel, ylabel=ylabel, yscale="log" if log else "linear")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return Shown(figure, caption)


def curves(histories: Mapping[str, Sequence[Mapping[str, float]]], keys: Sequence[str], caption: str) -> Shown:
    """Training losses against steps, smoothed."""
    frames = {name: pd.DataFrame(history) for name, history in histories.items()}
    panels = {
        f"{key} loss": {
            name: (f["step"], f[key].ewm(span=len(f) / 12 + 1).mean()) for name, f in frames.items() if key in f
        }
        for key in keys
    }
    return chart(panels, "step", caption)


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    caption: str
    digits: int = 1

    @property
    def rounded(self) -> pd.DataFrame:
        def text(value: Any) -> str:
            return "" if pd.isna(value) else f"{value:.{self.digits}f}" if isinstance(value, float) else str(value)

        return self.frame.astype(object).apply(lambda column: column.map(text))

    def _repr_markdown_(self) -> str:
        return f"{self.rounded.to_markdown(disable_numparse=True)}\n\n{self.caption}\n"


def study(name: str) -> Table:
    """What `make studies` or `make bench` recorded, with its method."""
    method, rest = read_text(ASSETS / "studies" / f"{name}.csv").split("\n", 1)
    command = "bench" if name.startswith("speed") else "studies"
    frame = pd.read_csv(io.StringIO(rest), index_col=0)
    frame = frame.astype({title: "Int64" for title, column in frame.items() if (column.dropna() % 1 == 0).all()})
    return Table(frame, f"Recorded by `make {command}`, not by this run. {method[2:]}", 2)
