"""COCO keypoints, which AP-10K uses, and Animal-Pose's JSON, which looks much like it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.labels.formats.harvest import Harvest
from rgbtdog_lib.labels.masks import is_only_a_box

Record = dict[str, Any]


def _as_coco(animal_pose: Record) -> Record:
    """Animal-Pose's images are a dictionary of names, and its boxes are two corners."""
    for entry in animal_pose["annotations"]:
        corners = np.array(entry.get("bbox") or [], float)
        entry["bbox"] = np.append(corners[:2], corners[2:] - corners[:2]) if len(corners) == 4 else None
    images = [{"id": key, "file_name": name} for key, name in animal_pose["images"].items()]
    return {**animal_pose, "images": images}


def _name(category: Record) -> str:
    name = str(category.get("name", category["id"]))
    return f"{name} dog" if str(category.get("supercategory")).lower() == "dog" != name.lower() else name


def read_coco_keypoints(path: Path, content: Record, harvest: Harvest) -> None:
    """Flags 1 (hidden) and 2 (in view) both count as labelled."""
    if isinstance(content["images"], dict):
        content = _as_coco(content)
    images = {str(image["id"]): image for image in content["images"]}
    categories = {category["id"]: category for category in content["categories"]}
    entries = [entry for entry in content["annotations"] if entry.get("keypoints") and not entry.get("iscrowd")]
    harvest.passed_over["without keypoints"] += len(content["annotations"]) - len(entries)

    # Some tools keep a category for boxes beside the one for keypoints.
    in_use = {entry.get("category_id") for entry in entries}
    names = {key: _name(category) for key, category in categories.items() if key in in_use or category.get("keypoints")}
    wanted = harvest.wanted(names.values())
    layouts = {}
    for number, entry in enumerate(entries, 1):
        key = entry.get("category_id")
        if key in names and names[key] not in wanted:
            harvest.passed_over[f"of category {names[key]}"] += 1
            continue
        if key in names and key not in layouts:
            layouts[key] = harvest.layout(path, categories[key].get("keypoints") or np.size(entry["keypoints"]) // 3)
        with harvest.entry(f"{path}, annotation {entry.get('id', number)}", "a usable entry"):
            if key not in names:
                raise ValueError(f"no category has the id {key}")
            if str(entry["image_id"]) not in images:
                raise ValueError(f"no image has the image_id {entry['image_id']}")
            image, mask = images[str(entry["image_id"])], entry.get("segmentation")
            harvest.add(
                image["file_name"],
                layouts[key],
                entry["keypoints"],
                size=(int(image["width"]), int(image["height"])) if image.get("width") else None,
                box=entry.get("bbox"),
                segmentation=None if entry.get("isbbox") or is_only_a_box(mask) else mask,
                category=names[key],
            )
