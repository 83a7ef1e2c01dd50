"""Data sets as a network sees them: examples, and square crops around each dog."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Union

import numpy as np
from jaxtyping import Float, UInt8

from rgbtdog_lib.body.skeleton import MIRROR_PARTS, UNKNOWN
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import KEYPOINTS, LANDMARKS, MIRROR_KEYPOINTS, THE_JOINTS, THE_LANDMARKS
from rgbtdog_lib.labels.masks import Box, Mask, box_of, decode_mask
from rgbtdog_lib.labels.metrics import FOLD_EYES
from rgbtdog_lib.labels.readers import read_label_set
from rgbtdog_lib.labels.records import Record, dog_of, is_ours, labels_of, read_coco
from rgbtdog_lib.labels.regions import keypoints_in
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.errors import InputError, log, name_each
from rgbtdog_lib.store.images import Picture, read_ids, read_photo
from rgbtdog_lib.store.keys import key_of

# An outline map says how surely each pixel is dog. A fit's guess is about a tenth as sure as a mask.
SURE_OUTLINE = np.array([0, 255], np.uint8)  # background, and dog
GUESSED_OUTLINE = np.array([116, 139], np.uint8)
NO_OUTLINE = 128

# How much each keypoint of a photo counts, against a joint's 1.
LABELLED_WEIGHT = 3  # a person placed it, or a network was sure of it
FITTED_WEIGHTS = np.where(np.char.endswith(LANDMARKS, "_tip"), 0, 0.3)  # only the fit did, and it guesses the tips

# Training crops differ as a detector's boxes and a hand-held camera do.
CROP_GROWTH = (0.88, 1.17)
CROP_SHIFT = 0.03  # of its side
CROP_TURN = 0.13  # radians
STRETCHED_SHARE = 0.5  # of them get no black margin, which on a tightly cut photo would give the dog's box away


@dataclass(frozen=True, eq=False)
class Example:
    """A picture of one dog, and what a network should say of it."""

    image: Picture
    parts: UInt8[np.ndarray, "height width"]  # indices into CLASSES, or UNKNOWN
    outline: UInt8[np.ndarray, "height width"]  # 0 is surely background and 255 surely dog; a guess lies between
    keypoints: Float[np.ndarray, "67 2"]  # the 43 joints and the 24 landmarks, in pixels
    weights: Float[np.ndarray, "67"]  # how far each can be trusted
    box: Box

    @property
    def joints(self) -> Float[np.ndarray, "43 2"]:
        """The first of its keypoints."""
        return self.keypoints[THE_JOINTS]

    def but(self, **changes: Any) -> Example:
        """A copy with these fields changed."""
        return replace(self, **changes)

    def mirrored(self, vertically: bool = False, swap: bool = True) -> Example:
        """Flipped left to right, or top to bottom. Either mirror makes a left paw a right one, so labels `swap`."""
        coordinate = int(vertically)
        axis = 1 - coordinate  # of the pixel arrays, whose rows come first
        image, parts, outline = (np.flip(pixels, axis).copy() for pixels in (self.image, self.parts, self.outline))
        keypoints, box = self.keypoints.copy(), self.box.copy()
        keypoints[:, coordinate] = image.shape[axis] - keypoints[:, coordinate]
        box[coordinate] = image.shape[axis] - box[coordinate] - box[2 + coordinate]
        if not swap:
            return Example(image, parts, outline, keypoints, self.weights, box)
        twins = MIRROR_KEYPOINTS
        return Example(image, MIRROR_PARTS[parts], outline, keypoints[twins], self.weights[twins], box)

    def cropped(self, size: int, random: np.random.Generator | None = None) -> Example:
        """The square around the dog, `size` pixels on a side. With `random` it is jittered, and perhaps mirrored."""
        window = Window.around(self.box, size)
        if random:
            side = window.side * random.uniform(*CROP_GROWTH)
            turn = random.normal(0, CROP_TURN)
            left, top = (window.side - side) / 2 + random.normal(0, CROP_SHIFT * window.side, 2)
            window = replace(window, left=window.left + left, top=window.top + top, side=side, turn=turn)
        image, parts, outline = map(window, (self.image, self.parts, self.outline))
        box = (self.box - [window.left, window.top, 0, 0]) * size / window.side
        cropped = Example(image, parts, outline, window.xy(self.keypoints), self.weights, box)
        if random and random.random() < STRETCHED_SHARE:
            self._stretch(cropped, window)
        return cropped.mirrored() if random and random.random() < 0.5 else cropped

    def _stretch(self, cropped: Example, window: Window) -> None:
        """Fill the crop's blank margin by drawing out the picture's edge. What that makes of the dog is unknown."""
        rows, columns = np.nonzero(window(np.ones_like(self.parts)) == 0)
        last = np.array(self.parts.shape[::-1]) - 1
        x, y = window.back(np.column_stack([columns, rows]) + 0.5).clip(0, last).astype(int).T
        is_dog = self.outline[y, x] >= NO_OUTLINE
        cropped.image[rows, columns] = self.image[y, x]
        cropped.parts[rows, columns] = np.where(is_dog, UNKNOWN, 0)
        cropped.outline[rows, columns] = np.where(is_dog, NO_OUTLINE, self.outline[y, x])


def _outline(dog: Mask, levels: np.ndarray = SURE_OUTLINE) -> UInt8[np.ndarray, "height width"]:
    return levels[dog.view(np.uint8)]


def _with_labels(example: Example, labels: LabelledDog) -> Example:
    """Where a person placed a keypoint or drew a mask, learn that, and mind it most."""
    keypoints, weights = example.keypoints.copy(), example.weights.copy()
    at = labels.layout.indices[labels.visible]
    keypoints[at] = labels.xy[labels.visible]
    weights[at] = LABELLED_WEIGHT
    outline = example.outline if labels.mask is None else _outline(labels.mask)
    return replace(example, keypoints=keypoints, weights=weights, outline=outline, box=labels.extent)


def _of_labels(labels: LabelledDog) -> Example:
    image = labels.picture()
    parts = np.full(image.shape[:2], UNKNOWN, np.uint8)
    if labels.mask is not None:
        parts[~labels.mask] = 0
    nothing = np.zeros(len(KEYPOINTS))
    blank = Example(image, parts, np.full_like(parts, NO_OUTLINE), np.zeros((len(nothing), 2)), nothing, labels.extent)
    return _with_labels(blank, labels)


def _of_record(record: Record) -> Example:
    dog, camera = dog_of(record)
    image, parts = read_photo(record["photo"]), FOLD_EYES[read_ids(record["parts_file"])]
    keypoints, weights = camera.project(keypoints_3d(dog)), np.ones(len(KEYPOINTS))
    example = Example(image, parts, _outline(parts > 0), keypoints, weights, np.array(record["bbox"]))
    if "labels" not in record:  # rendered, and exact
        return example
    weights[THE_LANDMARKS] = FITTED_WEIGHTS
    weights[keypoints_in(record.get("guessed", []))] = 0
    guessed = _outline(decode_mask(record["segmentation"]), GUESSED_OUTLINE)
    return _with_labels(replace(example, outline=guessed), labels_of(record))


def _usable_labels(folder: Path) -> list[LabelledDog]:
    """The dogs of a folder's own annotations.json that agree with their photos. The others are named."""
    found = read_label_set(folder / "annotations.json", folder)
    dogs, faults = [], list(found.faults)
    for dog in found.dogs:
        try:
            dogs.append(dog.on_photo())
        except InputError as error:
            faults.append(error)
    dogs = [dog for dog in dogs if dog.visible.any()]
    if not dogs:
        raise faults[0] if faults else InputError(f"{folder}: none of its dogs has a labelled keypoint")
    log.info("%s: %s", folder, found)
    name_each("not used", faults)
    return dogs


def _compact(value: Any) -> Any:
    return np.array(value) if isinstance(value, list) else value


def _records(folder: Path) -> list[Record]:
    """Only what examples are made from, and that compactly: a set may have millions."""
    content = read_coco(folder)
    if "images" in content["info"]:
        raise InputError(f"{folder}: holds fits or predictions; `rgbtdog pgt` makes a training set of fits")
    kept = ("image", "photo", "body", "bbox", "camera", "labels", "segmentation", "guessed")
    return [
        {key: record[key] for key in kept if key in record}
        | {"parameters": {name: _compact(value) for name, value in record["parameters"].items()}}
        | {"parts_file": folder / record["parts_file"]}
        for record in content["annotations"]
    ]


class StoredSet:
    """A folder that `synth` or `pgt` wrote, or one with your own COCO keypoints as annotations.json.

    Each item is an `Example`. It is a map-style dataset, as torch's DataLoader takes them.
    """

    def __init__(self, folder: Path) -> None:
        folder = Path(folder)
        self.annotations = sorted(folder.glob("part-*/annotations.json")) or [folder / "annotations.json"]
        self.items: list[Any] = []
        for path in self.annotations:
            self.items += _records(path.parent) if is_ours(path) else _usable_labels(path.parent)

    @cached_property
    def hash(self) -> str:
        """Of its labels and pictures."""
        files = [
            item.photo if isinstance(item, LabelledDog) else (item["photo"], item["parts_file"]) for item in self.items
        ]
        return key_of(self.annotations, files)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Example:
        item = self.items[index]
        return _of_labels(item) if isinstance(item, LabelledDog) else _of_record(item)


@dataclass(frozen=True, eq=False)
class LiveSet:
    """Synth drawn on the fly: the samples that `write_synth` would store, with no disk."""

    count: int
    sources: Sources
    seed: int = 0
    size: int = 256  # pixels on a side
    ingredients: tuple[str, ...] = INGREDIENTS

    annotations = ()  # it has no files

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Example:
        sample = draw_sample(self.sources, range(self.count)[index], self.seed, self.size, self.ingredients)
        keypoints, silhouette = sample.camera.project(keypoints_3d(sample.dog)), sample.labels.silhouette
        parts = FOLD_EYES[sample.labels.parts]
        return Example(
            sample.image, parts, _outline(silhouette), keypoints, np.ones(len(keypoints)), box_of(silhouette)
        )


Examples = Union[StoredSet, LiveSet]
