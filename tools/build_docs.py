"""Fill the generated blocks of the README and the docs from the recorded results: python tools/build_docs.py"""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd

from rgbtdog_lib.report.tables import study
from rgbtdog_lib.store.files import read_json, read_text, write_text

ROOT = Path(__file__).parents[1]
PAGES, FIGURES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ROOT / "figures/laptop"
LARGE = "model-labelled Mixed"


def cell(table: str, row: str, column: str) -> str:
    frame = pd.read_csv(FIGURES / f"table_{table}.csv", index_col=0, dtype=str)
    return frame[frame.index.str.startswith(row)].iloc[0][column]


def headline() -> str:
    """Like with like: the paper's numbers stand only beside its own network and recipe."""
    baseline = "baseline: the average dog"
    columns = {
        "its hourglass (small) and recipe, here": "hourglass, {} (paper recipe)",
        "with our rich recipe": "hourglass, {} (rich recipe)",
        "and our head on DINOv2": "our head, {} (rich recipe)",
        "the average dog": baseline,
    }
    measures = {
        "Table 2 PCK": ("2", "Average"),
        "Table 3 part IoU": ("3", "Mean"),
        "PCK@0.15 against people's keypoints": ("independent", "PCK@0.15, test dogs"),
        "silhouette IoU against people's masks": ("independent", "silhouette IoU, test dogs"),
    }
    networks = pd.read_csv(FIGURES / "table_2.csv").columns
    mixes = [mix for mix in ("Synth", "Mixed", LARGE) if f"hourglass, {mix} (paper recipe)" in networks]
    rows = {}
    for measure, (table, row) in measures.items():
        for mix in mixes:
            kind = mix.split()[-1]
            theirs = cell(table, row, f"paper: {kind}") if table.isdigit() else ""
            if (row, kind) == ("PCK@0.15, test dogs", "Mixed"):
                theirs = cell("4", "paper: hourglass, Mixed", "Avg")
            names = [column.format(mix) for column in columns.values()]
            rows[f"{measure}, trained on {mix}"] = [theirs, *(cell(table, row, name) for name in names)]
    frame = pd.DataFrame(rows, ["the paper", *columns]).T

    fitted, hidden, iou = (cell("fits", "with masks", column) for column in ("PCK, fitted", "PCK, hidden", "IoU"))
    theirs_fitted, theirs_iou = (cell("fits", "reference solver", column) for column in ("PCK, fitted", "IoU"))
    fits = f"Given their keypoints and masks, the paper's solver fits {cell('fits', 'with masks', 'dogs')} test dogs"
    fits += f" with PCK {theirs_fitted} and IoU {theirs_iou}."
    fits += f" Ours has {fitted} and {iou}, and PCK {hidden} on keypoints hidden from it."
    return f"{frame.to_markdown(disable_numparse=True)}\n\n{fits}\n"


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
