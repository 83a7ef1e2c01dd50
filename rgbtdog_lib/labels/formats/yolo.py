"""YOLO pose: one text file a photo, and one row a dog, in shares of the photo's size.

A row is the class, the box's centre and size, and then x, y and perhaps a flag for each keypoint. Saved
predictions have a confidence for the flag, and may end in the box's confidence and a track's id.
Ultralytics reads photos upright, so the shares are of the upright photo.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rgbtdog_lib.body.skeleton import mirror_order
from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.layouts import Layout, layout_named
from rgbtdog_lib.labels.meanings import BY_COUNT, name_map
from rgbtdog_lib.store.errors import InputError, reading
from rgbtdog_lib.store.files import read_text, write_text
from rgbtdog_lib.store.images import photo_size

Record = dict[str, Any]
NOT_LABELS = ("classes", "train", "val", "test", "license", "readme")  # text files that lie beside labels
VALIDATE_EVERY = 10  # of the pictures that we write, one in this many is set aside


def _description(path: Path) -> Record:
    """The YAML file that describes the set of a label file. It lies at the set's top, at most three folders up."""
    for folder in list(path.parents)[: 3 if "labels" in path.parts[-3:] else 1]:
        found = []
        for file in sorted(folder.glob("[!.]*.y*ml")):
            with reading(file, "valid YAML"):
                content = yaml.safe_load(read_text(file))
            if isinstance(content, dict) and {"kpt_shape", "kpt_names"} & set(content):
                found.append({key: content.get(key) for key in ("kpt_shape", "kpt_names", "flip_idx", "names")})
        if any(other != found[0] for other in found):
            raise InputError(f"{folder}: its YAML files describe different keypoints; keep one there")
        if found:
            return found[0]
    return {}


def _class_names(description: Record) -> dict[int, str]:
    names = description.get("names") or {}
    return {int(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _keypoint_names(description: Record, number: int) -> list[str] | None:
    """Those of one class. They are listed by the class's number or its name, or once for all."""
    names = description.get("kpt_names")
    if isinstance(names, dict):
        keys = (number, str(number), _class_names(description).get(number))
        names = next((names[key] for key in keys if key in names), None)
    return [str(name) for name in names] if names else None


def _keypoints(numbers: np.ndarray, counts: Sequence[int], stated: bool) -> np.ndarray:
    """The numbers after the box as (x, y, flag) rows, for the first of `counts` that explains them all."""
    flags = numbers[2::3]
    if not stated and len(numbers) % 3 == 0 and flags.any() and set(flags) <= {0, 1, 2}:
        return numbers.reshape(-1, 3)
    for count in counts:
        for width in (3, 2):
            extra = numbers[count * width :]  # nothing, a confidence or an id, or both
            if len(numbers) >= count * width and (len(extra) < 2 or (len(extra) == 2 and extra[1] % 1 == 0)):
                rows = numbers[: count * width].reshape(count, width)
                return rows if width == 3 else np.column_stack([rows, (rows > 0).all(1)])
    raise ValueError(f"the {len(numbers)} numbers after its box are not {counts[0]} keypoints; give --layout")


def _layout(path: Path, description: Record, number: int, count: int, harvest: Harvest) -> Layout:
    titles, mapping = _keypoint_names(description, number), name_map(harvest.given_layout)
    if titles and not (mapping and set(mapping).isdisjoint(titles)):  # a map may also just list them in order
        return harvest.layout(path, titles)
    layout, flips = harvest.layout(path, count), description.get("flip_idx")
    if not harvest.given_layout and flips and flips not in (sorted(flips), mirror_order(layout.keypoints).tolist()):
        raise InputError(f"{path}: the set's flip_idx is not that of layout {layout.name}; give --layout")
    return layout


def _stored_path(path: Path) -> str:
    """Ultralytics' rule: the photo's path is the label's, with its last `labels` replaced by `images`."""
    return "/images/".join(path.with_suffix("").as_posix().rsplit("/labels/", 1))


def _read_file(path: Path, description: Record, harvest: Harvest) -> None:
    classes, stored = _class_names(description), _stored_path(path)
    wanted = harvest.wanted(classes.values())
    given = harvest.given_layout and (name_map(harvest.given_layout) or layout_named(harvest.given_layout).keypoints)
    stated = (description.get("kpt_shape") or [len(given or _keypoint_names(description, 0) or ())])[0]

    rows = []
    with harvest.entry(path, "a YOLO file"):
        photo = harvest.photo(stored)["photo"]
        size = np.array(photo_size(photo) if photo else (1, 1))
        rows = [(number, line.split()) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    for number, words in rows:
        points = None
        with harvest.entry(f"{path}, line {number}", "a YOLO pose row"):
            (class_number,), centre, sides, rest = np.split(np.array(words, float), [1, 3, 5])
            category = classes.get(int(class_number), "dog")
            if category in wanted or int(class_number) not in classes:
                points = _keypoints(rest, [stated] if stated else list(BY_COUNT), bool(stated))
            else:
                harvest.passed_over[f"of category {category}"] += 1
        if points is not None:
            layout = _layout(path, description, int(class_number), len(points), harvest)
            box = np.append((centre - sides / 2) * size, sides * size)
            harvest.add(stored, layout, points * [*size, 1], box=box, category=category)


def read_yolo(paths: Sequence[Path], harvest: Harvest) -> None:
    """The keypoints' names come from the set's YAML file. Without one, their number must tell."""
    description_in = cache(lambda folder: _description(folder / "any.txt"))
    for path in paths:
        path = Path(os.path.abspath(path))  # noqa: PTH100  (as in `Finder`)
        _read_file(path, description_in(path.parent), harvest)


def write_yolo_labels(folder: Path, image: Record, records: Sequence[Record]) -> None:
    """The text file of one picture, from its COCO annotations."""
    size, lines = np.array([image["width"], image["height"]]), []
    for record in records:
        corner, sides = np.reshape(record["bbox"], (2, 2))
        points = np.reshape(record["keypoints"], (-1, 3)) / [*size, 1]
        points[points[:, 2] == 0] = 0
        numbers = [0, *((corner + sides / 2) / size), *(sides / size), *points.ravel()]
        lines.append(" ".join(f"{number:.6g}" for number in numbers) + "\n")
    write_text(folder / "labels" / f"{Path(image['file_name']).stem}.txt", "".join(lines))


def write_yolo_index(folder: Path, layout: Layout, file_names: Sequence[str]) -> None:
    """data.yaml as Ultralytics reads it, and the lists of pictures to train and to validate on."""
    validation = file_names[::VALIDATE_EVERY]
    training = [name for index, name in enumerate(file_names) if index % VALIDATE_EVERY] or validation
    for side, names in (("train", training), ("val", validation)):
        write_text(folder / f"{side}.txt", "".join(f"./{name}\n" for name in names))
    description = {
        "train": "train.txt",
        "val": "val.txt",
        "kpt_shape": [len(layout.keypoints), 3],
        "flip_idx": mirror_order(layout.keypoints).tolist(),
        "names": {0: "dog"},
        "kpt_names": {0: list(layout.titles or layout.keypoints)},
    }
    write_text(folder / "data.yaml", yaml.safe_dump(description, sort_keys=False, default_flow_style=None))
