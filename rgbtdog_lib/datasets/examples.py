"""Data sets as a network sees them: examples, and square crops around each dog."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from rgbtdog_lib.body.skeleton import MIRROR_PARTS, UNKNOWN
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.labels.labelled import LabelledDog, square_around
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import KEYPOINTS, MIRROR_KEYPOINTS
from rgbtdog_lib.labels.masks import Mask, box_of, decode_mask
from rgbtdog_lib.labels.metrics import FOLD_EYES
from rgbtdog_lib.labels.readers import read_label_set
from rgbtdog_lib.labels.writers import Record, dog_of, read_coco
from rgbtdog_lib.store.errors import InputError, log, name_each
from rgbtdog_lib.store.images import Picture, crop, crop_map, read_ids, read_photo

# Where no one labelled these, a fit can only guess.
_GUESSED = np.isin(KEYPOINTS, ["tail_tip", "left_ear_tip", "right_ear_tip"])


@dataclass(frozen=True, eq=False)
class Example:
    image: Picture
    parts: UInt8[np.ndarray, "height width"]  # indices into CLASSES, or UNKNOWN
    outline: UInt8[np.ndarray, "height width"]  # 0 is surely background and 255 surely dog; a guess lies between
    keypoints: Float[np.ndarray, "67 2"]  # the 43 joints and the 24 landmarks, in pixels
    weights: Float[np.ndarray, "67"]  # how far each can be trusted
    box: Float[np.ndarray, "4"]

    def mirrored(self) -> Example:
        """Flipped left to right. A mirror turns a left paw into a right one, so the labels swap too."""
        width, (left, top, w, h) = self.image.shape[1], self.box
        image, parts, outline = (pixels[:, ::-1].copy() for pixels in (self.image, self.parts, self.outline))
        keypoints, box = self.keypoints * [-1, 1] + [width, 0], np.array([width - left - w, top, w, h])
        swap = MIRROR_KEYPOINTS
        return Example(image, MIRROR_PARTS[parts], outline, keypoints[swap], self.weights[swap], box)

    def cropped(self, size: int, random: np.random.Generator | None = None) -> Example:
        """The square around the dog. With `random` it is shifted, scaled, turned and perhaps mirrored."""
        (left, top, side), turn = square_around(self.box), 0.0
        if random:
            grown, turn = side * random.uniform(0.88, 1.17), random.normal(0, 0.13)
            left, top = np.array([left, top]) + (side - grown) / 2 + random.normal(0, 0.03 * side, 2)
            side = grown
        image, parts, outline = (
            crop(a, left, top, side, size, 0, turn) for a in (self.image, self.parts, self.outline)
        )
        window, box = crop_map(left, top, side, size, turn), (self.box - [left, top, 0, 0]) * size / side
        keypoints = np.linalg.solve(window[:, :2], (self.keypoints - window[:, 2]).T).T
        cropped = Example(image, parts, outline, keypoints, self.weights, box)
        return cropped.mirrored() if random and random.random() < 0.5 else cropped


def _outline(dog: Mask, sure: bool = True) -> UInt8[np.ndarray, "height width"]:
    return np.array([0, 255] if sure else [116, 139], np.uint8)[dog.view(np.uint8)]


def _with_labels(keypoints: np.ndarray, weights: np.ndarray, labels: LabelledDog) -> None:
    """Where a person placed a keypoint, learn that place, and mind it most."""
    at = labels.layout.indices[labels.visible]
    keypoints[at], weights[at] = labels.xy[labels.visible], 3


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


class StoredSet:
    """A folder that `synth` or `pgt` wrote, or one with your own COCO keypoints as annotations.json.

    Each item is an `Example`. It is a map-style dataset, as torch's DataLoader takes them.
    """

    def __init__(self, folder: Path) -> None:
        folder = Path(folder)
        self.items: list[tuple[Path, Any]] = []
        if not (folder / "job.json").exists():
            self.items = [(folder, dog) for dog in _usable_labels(folder)]
            return
        for part in sorted(folder.glob("part-*")) or [folder]:
            content = read_coco(part)
            if "images" in content["info"]:
                raise InputError(f"{folder}: holds fits or predictions; `rgbtdog pgt` makes a training set of fits")
            kept = ("image", "parts_file", "bbox", "camera", "labels", "parameters", "segmentation")
            for record in content["annotations"]:
                record["parameters"] = {name: np.array(value) for name, value in record["parameters"].items()}
                self.items.append((part, {key: record[key] for key in kept if key in record}))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Example:
        folder, item = self.items[index]
        return self._of_labels(item) if isinstance(item, LabelledDog) else self._of_record(folder, item)

    @staticmethod
    def _of_labels(labels: LabelledDog) -> Example:
        image, keypoints, weights = labels.picture(), np.zeros((67, 2)), np.zeros(67)
        _with_labels(keypoints, weights, labels)
        parts = np.full(image.shape[:2], UNKNOWN, np.uint8)
        if labels.mask is None:
            return Example(image, parts, np.full_like(parts, 128), keypoints, weights, labels.extent)
        return Example(image, parts * labels.mask, _outline(labels.mask), keypoints, weights, labels.extent)

    @staticmethod
    def _of_record(folder: Path, record: Record) -> Example:
        (dog, camera), box = dog_of(record), np.array(record["bbox"])
        keypoints, weights = camera.project(keypoints_3d(dog)), np.ones(67)
        image, parts = read_photo(folder / record["image"]["file_name"]), read_ids(folder / record["parts_file"])
        outline = _outline(parts > 0)
        if "labels" in record:
            labels = fit_of(record).labels
            weights[43:], box = 0.3 * ~_GUESSED[43:], labels.extent
            _with_labels(keypoints, weights, labels)
            fitted = decode_mask(record["segmentation"])
            outline = _outline(fitted, sure=False) if labels.mask is None else _outline(labels.mask)
        return Example(image, FOLD_EYES[parts], outline, keypoints, weights, box)


@dataclass(frozen=True, eq=False)
class LiveSet:
    """Synth drawn on the fly: the samples that `write_synth` would store, with no disk."""

    count: int
    sources: Sources
    seed: int = 0
    size: int = 256
    ingredients: tuple[str, ...] = INGREDIENTS

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Example:
        sample = draw_sample(self.sources, range(self.count)[index], self.seed, self.size, self.ingredients)
        keypoints, seen = sample.camera.project(keypoints_3d(sample.dog)), sample.labels
        outline, box = _outline(seen.silhouette), box_of(seen.silhouette)
        return Example(sample.image, FOLD_EYES[seen.parts], outline, keypoints, np.ones(67), box)
