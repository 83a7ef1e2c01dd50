"""Tables for a notebook, and those that studies and benchmarks record."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rgbtdog_lib.labels.metrics import interval, mean
from rgbtdog_lib.store.code import PACKAGE
from rgbtdog_lib.store.files import ASSETS, read_text, write_text

STUDIES = ASSETS / "studies"
PUBLISHED = "laptop"  # the profile whose results are committed
SOURCE = "source"  # the last column of a table's CSV file, which says where each row comes from


@dataclass(frozen=True)
class Table:
    """Numbers, and a caption that says what they are."""

    frame: pd.DataFrame
    caption: str
    digits: int = 1

    @property
    def rounded(self) -> pd.DataFrame:
        """Every cell as the text that is shown."""

        def text(value: Any) -> str:
            if pd.isna(value):
                return ""
            return f"{value:.{self.digits}f}" if isinstance(value, float) else str(value)

        return self.frame.astype(object).apply(lambda column: column.map(text))

    def _repr_markdown_(self) -> str:
        text = f"{self.rounded.to_markdown(disable_numparse=True)}\n\n{self.caption}\n"
        return text.replace("@", "&#64;")  # Jupyter would take PCK@0.15 for an email address


def interval_text(rows: np.ndarray, statistic: Callable[[np.ndarray], float] = mean) -> str:
    """The 95% bootstrap interval of a statistic of one row a dog, as a table's cell."""
    low, high = interval(rows, statistic)
    return "" if np.isnan(low) else f"{low:.1f} to {high:.1f}"


def published(name: int | str) -> pd.DataFrame:
    """One of the committed tables, whatever this run has made."""
    folder = PACKAGE / "published" if (PACKAGE / "published").is_dir() else PACKAGE.parent / "figures" / PUBLISHED
    return pd.read_csv(folder / f"table_{name}.csv", index_col=0).iloc[:, :-1]


def write_study(name: str, method: str | None, rows: Mapping[str, Mapping[str, float]]) -> None:
    """Print the rows, and keep them where `study` reads them, with their method on the first line."""
    frame = pd.DataFrame(rows).T.astype(float).round(3)
    write_text(STUDIES / f"{name}.csv", f"# {' '.join((method or '').split())}\n{frame.to_csv()}")
    print(frame.to_markdown())


def study(name: str) -> Table:
    """What `make studies` or `make bench` recorded, with its method."""
    method, rest = read_text(STUDIES / f"{name}.csv").split("\n", 1)
    command = "bench" if name.startswith("speed") else "studies"
    frame = pd.read_csv(io.StringIO(rest), index_col=0)
    frame = frame.astype({title: "Int64" for title, column in frame.items() if (column.dropna() % 1 == 0).all()})
    return Table(frame, f"Recorded by `make {command}`, not by this run. {method.removeprefix('# ')}", digits=2)
