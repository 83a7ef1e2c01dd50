"""Write labels as COCO keypoints, and read our own COCO files back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import PARENTS, PARTS, UNKNOWN
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, Layout
from rgbtdog_lib.labels.masks import Mask, box_of, encode_mask
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import atomic, check_same, check_stamp, read_json, stamp

Record = dict[str, Any]


def listed(values: np.ndarray, digits: int = 2) -> list:
    return np.round(np.asarray(values, float), digits).tolist()


def image_record(number: int, file_name: str, width: int, height: int) -> Record:
    return {"id": number, "file_name": file_name, "width": int(width), "height": int(height)}


def annotation(number: int, image: int, xy: np.ndarray, visible: np.ndarray, mask: Mask, **more: Any) -> Record:
    """Hidden keypoints keep their place, with COCO's flag 1. So do those outside the picture, with 0."""
    inside = ((xy >= 0) & (xy < mask.shape[::-1])).all(1)
    flags = inside * (1 + visible)
    return {
        "id": number,
        "image_id": image,
        "category_id": 1,
        "iscrowd": 0,
        "keypoints": [value for point, flag in zip(listed(xy), flags.tolist()) for value in (*point, flag)],
        "num_keypoints": int(inside.sum()),
        "bbox": listed(box_of(mask)),
        "area": int(np.count_nonzero(mask)),
        "segmentation": encode_mask(mask),
        **more,
    }


def model_fields(dog: Dog, camera: Camera) -> Record:
    return {"keypoints_3d": listed(dog.points()[N_VERTICES:], 5), "camera": asdict(camera), "parameters": dog.to_json()}


def dog_of(record: Record) -> tuple[Dog, Camera]:
    """The dog and camera that an annotation stores."""
    return Dog(**record["parameters"]), Camera(**record["camera"])


def category(layout: Layout) -> Record:
    bones = [[int(p) + 1, j + 1] for j, p in enumerate(PARENTS) if p >= 0] if layout == JOINT_LAYOUT else []
    parts = {str(i): name for i, name in enumerate(PARTS)} | {str(UNKNOWN): "unknown"}
    names = list(layout.titles or layout.keypoints)
    return {"id": 1, "name": "dog", "supercategory": "animal", "keypoints": names, "skeleton": bones, "parts": parts}


def write_coco(folder: Path, chunks: Iterable[Record], layout: Layout, **info: Any) -> None:
    """Join chunks of `images` and `annotations` into annotations.json, with one chunk in memory at a time."""
    head = {"info": {**stamp("annotations"), "model": Body.load().hash, **info}, "categories": [category(layout)]}
    images: dict[int, Record] = {}
    with atomic(folder / "annotations.json") as path, path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head)[:-1] + ', "annotations": [')
        separator = "\n"
        for chunk in chunks:
            images |= {image["id"]: image for image in chunk["images"]}
            for record in chunk["annotations"]:
                file.write(separator + json.dumps(record, separators=(",", ":"), allow_nan=False))
                separator = ",\n"
        file.write(f'\n], "images": {json.dumps(list(images.values()))}}}\n')


def read_coco(folder: Path) -> Record:
    """A folder that `fit`, `pgt`, `synth` or `predict` wrote. Each annotation gets its `image`."""
    path = Path(folder) / "annotations.json"
    content = read_json(path)
    with reading(path, "an RGBT-Dog annotations file"):
        check_stamp(path, content["info"], "annotations")
        check_same(path, "model", content["info"]["model"], Body.load().hash)
        images = {image["id"]: image for image in content["images"]}
        for record in content["annotations"]:
            record["image"] = images[record["image_id"]]
    return content
