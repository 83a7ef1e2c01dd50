"""DeepLabCut's tables: header rows, and then one photo a row, whose path may span three columns."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path

import numpy as np

from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.store.files import read_text
from rgbtdog_lib.store.images import turned_upright

LIKELY_FROM = 0.6  # DeepLabCut's own default `pcutoff`
NOT_AN_ANIMAL = "single"  # its name for the points that belong to no individual

Row = list[str]


def _rows(path: Path) -> list[tuple[int, Row]]:
    """Each line that is not blank, with its number. A spreadsheet that writes semicolons writes decimal commas."""
    text = read_text(path)
    after = re.search(r'bodyparts"? *(.)', text, re.IGNORECASE)
    if not after or not re.search(rf'^\W*coords"? *{re.escape(after[1])}', text, re.IGNORECASE | re.MULTILINE):
        raise ValueError("a DeepLabCut table has header rows that start with bodyparts and coords")
    reader = csv.reader(io.StringIO(text), delimiter=after[1])
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        if after[1] != ",":
            cells = [cell.replace(",", ".") if re.fullmatch(r"-?\d+,[\dEe+-]+", cell) else cell for cell in cells]
        if any(cells):
            rows.append((reader.line_num, cells))
    return rows


def _points(row: Row, columns: list[int], has_likelihood: bool) -> np.ndarray:
    """(x, y, flag) for the body parts whose x is in these columns."""
    cells = [[row[column + offset] or "nan" for offset in range(2 + has_likelihood)] for column in columns]
    numbers = np.array(cells, float)
    unlikely = numbers[:, 2] < LIKELY_FROM if has_likelihood else np.zeros(len(columns), bool)  # blank means clicked
    return np.column_stack([numbers[:, :2], ~unlikely])


def _stored_path(cells: Row, table: Path) -> str:
    stored = "/".join(cells).replace("\\", "/")
    if stored.isdigit():
        raise ValueError("it names a video's frame, not a photo; give the CollectedData table")
    beside_table = "/" not in stored and (table.parent / stored).is_file()
    return f"{table.absolute().parent.name}/{stored}" if beside_table else stored


def read_deeplabcut(path: Path, harvest: Harvest) -> None:
    """Its labelling tool ignores EXIF, so the points are on the stored pixels, and are turned with the photo."""
    rows = _rows(path)
    first = 1 + [row[0].lower() for _, row in rows].index("coords")
    header = {row[0].lower(): row for _, row in rows[:first]}
    coords = [cell.lower() for cell in header["coords"]]
    has_likelihood, start = "likelihood" in coords, coords.index("x")
    expected = ["x", "y", "likelihood"][: 2 + has_likelihood] * coords.count("x")
    if [coord for coord in coords[start:] if coord] != expected:
        raise ValueError("each body part needs an x column and then a y column")

    animals: dict[str, list[int]] = {}  # the x columns of each individual
    for column in np.flatnonzero(np.array(coords) == "x").tolist():
        animals.setdefault(header["individuals"][column] if "individuals" in header else "", []).append(column)
    if len(animals) > 1:
        animals.pop(NOT_AN_ANIMAL, None)
    layouts = {who: harvest.layout(path, [header["bodyparts"][at] for at in animals[who]]) for who in animals}

    for number, row in rows[first:]:
        with harvest.entry(f"{path}, line {number}", "a row of coordinates"):
            if len(row) < start + len(expected):
                raise ValueError(f"it has {len(row)} cells, the header {start + len(expected)}")
            stored = _stored_path(row[:start], path)
            photo = harvest.photo(stored)["photo"]
            for who, columns in animals.items():
                points = _points(row, columns, has_likelihood)
                if np.isnan(points[:, :2]).all():
                    harvest.passed_over["without keypoints"] += 1
                    continue
                if photo:
                    points[:, :2] = turned_upright(points[:, :2], photo)
                harvest.add(stored, layouts[who], points)
