"""Read the label formats that dog keypoints come in."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import ANIMAL_POSE_WEB, ANIMAL_POSE_XML, BADJA, LAYOUTS, STANFORD, find_layout
from rgbtdog_lib.store.errors import InputError, reading
from rgbtdog_lib.store.files import read_json, read_text
from rgbtdog_lib.store.images import photo_size, photos_in

Dogs = Iterator[LabelledDog]


def _stanford(entries: list[dict[str, Any]]) -> Dogs:
    for entry in entries:
        size = (int(entry["img_width"]), int(entry["img_height"]))
        mask = entry.get("seg") and {"size": size[::-1], "counts": entry["seg"]}
        yield LabelledDog.of(
            entry["img_path"], STANFORD, entry["joints"], size=size, box=entry.get("img_bbox"), segmentation=mask
        )


def _badja(path: Path, entries: list[dict[str, Any]], images: Path) -> Dogs:
    for entry in entries:
        name, mask, scale = entry["image_path"], entry["segmentation_path"], np.ones(2)
        smaller = name.replace("Full-Resolution", "480p")
        if not (images / name).exists() and (images / smaller).exists():  # DAVIS has two releases
            name, mask = smaller, mask.replace("Full-Resolution", "480p")
            scale[:] = np.divide(photo_size(images / name), (1920, 1080))
        rows = np.column_stack([np.array(entry["joints"], float)[:, ::-1] * scale, entry["visibility"]])
        segmentation = images / mask if (images / mask).exists() else None
        yield LabelledDog.of(name, BADJA, rows, segmentation=segmentation, sequence=path.stem)


def _coco(path: Path, content: dict[str, Any], layout: str | None, species: str) -> Dogs:
    """COCO keypoints, and Animal-Pose's JSON, whose images are a dictionary and boxes are corners."""
    animal_pose = isinstance(content["images"], dict)
    if animal_pose:
        photos = {key: {"file_name": name} for key, name in content["images"].items()}
    else:
        photos = {str(image["id"]): image for image in content["images"]}
    every = [category for category in content["categories"] if category.get("keypoints")] or content["categories"]
    wanted = {c["id"]: c for c in every if species in (str(c.get("name")).lower(), "all") or len(every) == 1}
    layouts: dict[Any, Any] = {}
    for entry in content["annotations"]:
        key = entry["category_id"]
        if key not in wanted or entry.get("iscrowd") or not entry.get("keypoints"):
            continue
        if key not in layouts:
            layouts[key] = find_layout(path, wanted[key].get("keypoints") or np.size(entry["keypoints"]) // 3, layout)
        photo, box = photos[str(entry["image_id"])], entry.get("bbox")
        yield LabelledDog.of(
            photo["file_name"],
            layouts[key],
            entry["keypoints"],
            size=(int(photo["width"]), int(photo["height"])) if photo.get("width") else None,
            box=[*box[:2], box[2] - box[0], box[3] - box[1]] if animal_pose and box else box,
            segmentation=entry.get("segmentation"),
        )


def _animal_pose_xml(path: Path, photos: dict[str, str], species: str) -> Dogs:
    root = ElementTree.fromstring(read_text(path))
    if species not in (root.findtext("category", species).strip().lower(), "all"):
        return
    points = {point.attrib["name"].lower().replace("base", ""): point.attrib for point in root.iter("keypoint")}
    if unknown := set(points) - {title.lower() for title in ANIMAL_POSE_WEB.titles}:
        raise ValueError(f"unknown keypoint {min(unknown)!r}")
    rows = [[points.get(t.lower(), {}).get(key, 0) for key in ("x", "y", "visible")] for t in ANIMAL_POSE_WEB.titles]
    box = None
    if (bounds := root.find("visible_bounds")) is not None:  # the web photos' files call the top `xmax`
        top = "ymin" if "ymin" in bounds.attrib else "xmax"
        box = [float(bounds.attrib[key]) for key in ("xmin", top, "width", "height")]
    name = root.findtext("image", path.stem).strip()
    yield LabelledDog.of(photos.get(name, name), ANIMAL_POSE_XML, rows, box=box)


def _yolo(path: Path, name: str, images: Path, layout: str | None) -> Dogs:
    """Rows of class, box centre and size, then x, y and perhaps a flag, all as shares of the photo."""
    try:
        size = photo_size(images / name)
    except InputError:
        size = (1, 1)  # the fit names the photo and its fault
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            with reading(f"{path}, line {number}", "a YOLO pose row"):
                box, points = np.split(np.array(line.split()[1:], float), [4])
                flagged = len(points) % 3 == 0 and set(points[2::3]) <= {0, 1, 2}
                if layout in LAYOUTS:
                    flagged = len(points) != 2 * len(LAYOUTS[layout].keypoints)
                rows = points.reshape(-1, 2 + flagged)
                flags = rows[:, 2] if flagged else (rows > 0).all(1)
                box = np.append((box[:2] - box[2:] / 2) * size, box[2:] * size)
                pixels = np.column_stack([rows[:, :2] * size, flags])
                yield LabelledDog.of(name, find_layout(path, len(rows), layout), pixels, box=box)


def _deeplabcut(path: Path, images: Path, layout: str | None) -> Dogs:
    """A CollectedData table: header rows, then one photo a row, whose path may span three columns."""
    text = read_text(path)
    if "bodyparts" not in text.lower() or "coords" not in text.lower():
        raise ValueError("a DeepLabCut table has header rows that start with bodyparts and coords")
    start = text.lower().index("bodyparts") + len("bodyparts")
    reader = csv.reader(io.StringIO(text), delimiter=text[start:].lstrip('" ')[0])
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if any(map(str.strip, row))]
    first = 1 + [row[0].lower() for _, row in rows].index("coords")
    header = {row[0].lower(): row for _, row in rows[:first]}
    coords = [cell.lower() for cell in header["coords"]]
    if "likelihood" in coords:
        raise ValueError("it holds a network's predictions for a video; give the CollectedData table")
    if "".join(coords[coords.index("x") :]) != "xy" * coords.count("x"):
        raise ValueError("each body part needs an x column and then a y column")
    columns: dict[str, list[int]] = {}
    for column in (i for i, coord in enumerate(coords) if coord == "x"):
        columns.setdefault(header["individuals"][column] if "individuals" in header else "", []).append(column)
    layouts = {who: find_layout(path, [header["bodyparts"][c] for c in at], layout) for who, at in columns.items()}
    for number, row in rows[first:]:
        with reading(f"{path}, line {number}", "a row of coordinates"):
            if len(row) < len(coords) - coords[::-1].index("y"):
                raise ValueError(f"it has {len(row)} cells, the header {len(coords)}")
            name = "/".join(row[: coords.index("x")]).replace("\\", "/")
            name = name if (images / name).exists() or not (images / Path(name).name).exists() else Path(name).name
            for who, at in columns.items():
                points = [[row[c] or "nan", row[c + 1] or "nan", 1] for c in at]
                if (dog := LabelledDog.of(name, layouts[who], points)).visible.any():
                    yield dog


def _folder(folder: Path, images: Path, layout: str | None, species: str) -> Dogs:
    # Where two files share a stem, as a photo and its mask may, the one under `images` or the JPEG is the photo.
    names = [photo.relative_to(images) for photo in photos_in(images)]
    names.sort(key=lambda name: ("images" in name.parts, name.suffix.lower() != ".png"))
    photos = {key: name.as_posix() for name in names for key in (name.stem, name.name)}
    photos |= {name.with_suffix("").as_posix(): name.as_posix() for name in names}
    files = sorted(folder.rglob("[!.]*"))
    # The top of a YOLO set holds lists and licences as well.
    for path in [file for file in files if "labels" in file.relative_to(folder).parts[:-1]] or files:
        with reading(path, "a label file"):
            if path.suffix.lower() == ".xml":
                yield from _animal_pose_xml(path, photos, species)
            elif path.suffix.lower() == ".txt" and path.name != "classes.txt":
                key = path.relative_to(folder).with_suffix("").as_posix()
                places = (key, f"images/{key}", key.replace("labels/", "images/"), path.stem)
                name = next((photos[place] for place in places if place in photos), f"{key}.jpg")
                yield from _yolo(path, name, images, layout)
            elif path.suffix.lower() == ".json":
                yield from read_labels(path, images, layout, species=species)


def read_labels(
    path: Path, images: Path, layout: str | None = None, masks: Path | None = None, species: str = "dog"
) -> list[LabelledDog]:
    """Every labelled dog in a file, or in a folder of XML, YOLO or BADJA files.

    `masks` is a folder of PNG silhouettes named after the photos, for labels that carry none.
    """
    path, images = Path(path), Path(images)
    with reading(path, "a label file that we know"):
        if path.is_dir():
            dogs = list(_folder(path, images, layout, species))
        elif path.suffix.lower() == ".csv":
            dogs = list(_deeplabcut(path, images, layout))
        elif path.suffix.lower() in (".xml", ".txt"):
            raise InputError(f"{path}: give the folder that holds the XML or YOLO files")
        elif isinstance(content := read_json(path), dict):
            dogs = list(_coco(path, content, layout, species))
        elif content and "image_path" in content[0]:
            dogs = list(_badja(path, content, images))
        else:
            dogs = list(_stanford(content))
    if not dogs:
        raise InputError(f"{path}: holds no labelled {species}")
    if masks:
        found = {png.relative_to(masks).with_suffix(""): png for png in photos_in(Path(masks))}
        for index, dog in enumerate(dogs):
            name = Path(dog.file_name)
            if png := found.get(name.with_suffix("")) or found.get(Path(name.stem)):
                dogs[index] = dog.but(segmentation=png)
    return dogs
