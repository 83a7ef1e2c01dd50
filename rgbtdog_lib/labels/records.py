"""Our annotations.json, which is COCO keypoints with more fields: the one way to write it and to read it back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import PARENTS, PARTS, UNKNOWN
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, Layout
from rgbtdog_lib.labels.masks import Mask, box_of, encode_mask
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.store.errors import InputError, reading
from rgbtdog_lib.store.files import atomic, check_same, check_stamp, content_hash, read_json, stamp
from rgbtdog_lib.store.images import Picture, Size, photo_size, read_photo
from rgbtdog_lib.store.videos import is_video, read_frames

Record = dict[str, Any]
IN_VIEW = 2  # COCO's flag for a keypoint that can be seen
OWN_BODY = "body.npz"  # beside the annotations, if they were not made with the shipped body


def listed(values: np.ndarray, digits: int = 2) -> list:
    """An array as rounded lists, for JSON."""
    return np.round(np.asarray(values, float), digits).tolist()


def image_record(number: int, file_name: str, size: Size, photo: Path | None = None) -> Record:
    """COCO's entry for a picture. A `photo` that stays where the user keeps it gets its hash too."""
    width, height = size
    record = {"id": number, "file_name": file_name, "width": int(width), "height": int(height)}
    return record | ({"hash": content_hash(photo)} if photo else {})


def annotation(
    number: int,
    image: int,
    xy: Float[np.ndarray, "keypoint 2"],
    visible: Bool[np.ndarray, "keypoint"],
    mask: Mask,
    unknown: Bool[np.ndarray, "keypoint"] | bool = False,
    **more: Any,
) -> Record:
    """COCO's entry for a dog. Hidden keypoints keep their pixels, with flag 1; those outside or `unknown`, with 0."""
    inside = ((xy >= 0) & (xy < mask.shape[::-1])).all(1) & np.logical_not(unknown)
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


def model_fields(dog: Dog, camera: Camera, floor: Floor) -> Record:
    """What a 3D dog adds to an annotation. `dog_of` reads it back."""
    placed = {"camera": asdict(camera), "floor": floor.to_json()}
    return {"keypoints_3d": listed(dog.joints(), 5), **placed, "parameters": dog.to_json()}


def dog_of(record: Record) -> tuple[Dog, Camera]:
    """The dog and camera of an annotation from `read_coco`."""
    return Dog(**record["parameters"], body=record["body"]), Camera(**record["camera"])


def label_fields(labels: LabelledDog) -> Record:
    """The labels that a dog was fitted to, as an annotation keeps them. `labels_of` reads them back."""
    stored = {
        "layout": [labels.layout.name, labels.layout.keypoints],
        "keypoints": listed(np.column_stack([labels.xy, labels.visible])),
        "box": None if labels.box is None else listed(labels.box),
        "segmentation": None if labels.mask is None else encode_mask(labels.mask),
    }
    return {"labels": stored}


def labels_of(record: Record) -> LabelledDog:
    """The labels in an annotation from `read_coco`."""
    stored, image = record["labels"], record["image"]
    name, keypoints = stored["layout"]
    return LabelledDog.of(
        image["file_name"],
        Layout(name, tuple(keypoints)),
        stored["keypoints"],
        size=(image["width"], image["height"]),
        box=stored["box"],
        segmentation=stored["segmentation"],
        photo=record["photo"],
    )


def check_photo(record: Record) -> None:
    """Refuse an annotation whose photo is gone, or is no longer the one that it was made from."""
    photo, image = record["photo"], record["image"]
    if not photo.is_file():
        raise InputError(f"{photo}: no such file; if the photos have moved, give --images")
    if "hash" in image:
        changed = content_hash(photo) != image["hash"]
    else:  # version 1 recorded only the size
        changed = photo_size(photo) != (image["width"], image["height"])
    if changed:
        raise InputError(f"{photo}: the photo has changed since it was fitted")


def pictures_of(records: Sequence[Record]) -> Iterator[Picture]:
    """The photo or the video's frame of each annotation from `read_coco`. Frames must be in order, and all differ."""
    if records and is_video(records[0]["photo"]):
        frames = read_frames(records[0]["photo"], [record["image"]["frame"] for record in records])
        return (frame.picture for frame in frames)
    return (read_photo(record["photo"]) for record in records)


def _category(layout: Layout) -> Record:
    bones = [[int(parent) + 1, joint + 1] for joint, parent in enumerate(PARENTS) if parent >= 0]  # COCO counts from 1
    return {
        "id": 1,
        "name": "dog",
        "supercategory": "animal",
        "keypoints": list(layout.titles or layout.keypoints),
        "skeleton": bones if layout == JOINT_LAYOUT else [],
        "parts": {str(index): name for index, name in enumerate(PARTS)} | {str(UNKNOWN): "unknown"},
    }


def _path_from(folder: Path, target: Path) -> str:
    """Relative, so that the two can be moved together; unless they are on different drives."""
    folder, target = folder.resolve(), target.resolve()
    return Path(os.path.relpath(target, folder) if folder.drive == target.drive else target).as_posix()


def write_coco(
    folder: Path, chunks: Iterable[Record], layout: Layout, body: Body, images: Path | None = None, **info: Any
) -> None:
    """Join chunks of `images` and `annotations` into annotations.json, with one chunk in memory at a time.

    `images` is the folder that file names start from, if it is not `folder`.
    """
    if body.hash != Body.load().hash:
        body.save(folder / OWN_BODY)
    if images:
        info["images"] = _path_from(folder, images)
    head = {"info": {**stamp("annotations"), "model": body.hash, **info}, "categories": [_category(layout)]}
    pictures: dict[int, Record] = {}
    with atomic(folder / "annotations.json") as path, path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head)[:-1] + ', "annotations": [')
        separator = "\n"
        for chunk in chunks:
            pictures |= {image["id"]: image for image in chunk["images"]}
            for record in chunk["annotations"]:
                file.write(separator + json.dumps(record, separators=(",", ":"), allow_nan=False))
                separator = ",\n"
        file.write(f'\n], "images": {json.dumps(list(pictures.values()))}}}\n')


def is_ours(path: Path) -> bool:
    """Whether a COCO file is one that we wrote, with parts and 3D dogs."""
    content = read_json(path)
    info = content.get("info") if isinstance(content, dict) else None
    return isinstance(info, dict) and info.get("format") == stamp("annotations")["format"]


def read_coco(folder: Path, images: Path | str | None = None) -> Record:
    """A folder that `fit`, `pgt`, `synth` or `predict` wrote. `images` is where its photos are, if they have moved.

    Each annotation gets its `image` entry, the path of that `photo`, and the `body` that it was made with.
    """
    folder = Path(folder).resolve()
    content = read_json(path := folder / "annotations.json")
    with reading(path, "an RGBT-Dog annotations file"):
        check_stamp(path, content["info"], "annotations")
        body = Body.load(folder / OWN_BODY) if (folder / OWN_BODY).exists() else Body.load()
        check_same(path, "model", content["info"]["model"], body.hash)
        photos = Path(images or folder / content["info"].get("images", "")).resolve()
        pictures = {image["id"]: image for image in content["images"]}
        for record in content["annotations"]:
            image = pictures[record["image_id"]]
            record |= {"image": image, "photo": photos / image["file_name"], "body": body}
    return content
