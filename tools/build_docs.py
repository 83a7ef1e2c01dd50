"""Fill the generated blocks of the README and the docs from the recorded results: python tools/build_docs.py"""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd

from rgbtdog_lib.report.tables import study
from rgbtdog_lib.store.files import read_json, read_text, write_text

ROOT = Path(__file__).parents[1]
PAGES, FIGURES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ROOT / "figures/laptop"


def cell(table: str, row: str, column: str) -> str:
    frame = pd.read_csv(FIGURES / f"table_{table}.csv", index_col=0, dtype=str)
    return frame[frame.index.str.startswith(row)].iloc[0][column]


def headline() -> str:
    columns = ("paper: {}", "hourglass, {}", "our head, {}")
    rows = {
        f"Table {table} {measure}, trained on {name}": [cell(table, row, column.format(name)) for column in columns]
        for table, row, measure in (("2", "Average", "PCK"), ("3", "Mean", "part IoU"))
        for name in ("Synth", "Mixed")
    }
    for name in ("Synth", "Mixed"):
        for measure, row in (("PCK@0.15", "PCK@0.15, test dogs"), ("silhouette IoU", "silhouette IoU, both")):
            theirs = cell("4", "paper: hourglass, Mixed", "Avg") if (name, measure) == ("Mixed", "PCK@0.15") else ""
            ours = [cell("independent", row, column.format(name)) for column in columns[1:]]
            rows[f"{measure} against people's labels, trained on {name}"] = [theirs, *ours]
    frame = pd.DataFrame(rows, ["the paper", "its hourglass, small, here", "our head on DINOv2"]).T
    fitted, hidden, iou = (cell("fits", "with masks", column) for column in ("PCK, fitted", "PCK, hidden", "IoU"))
    fits = f"Fits to the test dogs with masks reach PCK {fitted} on their keypoints, {hidden} on hidden ones,"
    return f"{frame.to_markdown(disable_numparse=True)}\n\n{fits} and IoU {iou}.\n"


def block(kind: str, name: str) -> str:
    if kind == "figure":
        caption = read_json(FIGURES / "manifest.json")["files"][f"figure_{name}.png"]["caption"]
        return f"![{caption}](../figures/laptop/figure_{name}.png)\n"
    if kind == "table":
        return read_text(FIGURES / f"table_{name}.md")
    return study(name)._repr_markdown_() if kind == "study" else headline()


def filled(text: str) -> str:
    pattern = r"(<!-- (figure|table|study|headline) ?(\w*) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda m: f"{m[1]}\n{block(m[2], m[3])}\n{m[4]}", text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        write_text(page, filled(read_text(page)))
