"""One labelled dog in one photo, whatever format it came from."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from pycocotools import mask as coco

from rgbtdog_lib.labels.layouts import Layout
from rgbtdog_lib.store.errors import MAX_PIXELS, InputError, checked, reading
from rgbtdog_lib.store.images import read_ids

Mask = Bool[np.ndarray, "height width"]
BOX_FILL = 0.5  # mask area over box area: the median of the training and validation dogs that have both


def encode_mask(mask: Mask) -> dict[str, Any]:
    """COCO's compressed run-length form."""
    encoded = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": list(mask.shape), "counts": encoded["counts"].decode()}


def _run_lengths(counts: str) -> np.ndarray:
    """COCO's string is five bits a character, with each run stored as a change from two runs before."""
    runs: list[int] = []
    value = shift = 0
    for code in counts.encode("ascii"):
        value, shift = value | ((code - 48) & 31) << shift, shift + 5
        if not (code - 48) & 32:
            runs.append(value - (bool((code - 48) & 16) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.array(runs, np.int64)


def decode_mask(segmentation: Any, size: tuple[int, int] | None = None) -> Mask:
    """From run lengths, or from polygons in a picture of this (width, height)."""
    height, width = segmentation["size"] if isinstance(segmentation, dict) else (size or (0, 0))[::-1]
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"its size is {width} x {height}")
    if not isinstance(segmentation, dict):
        polygons = [np.clip(checked("polygon", p, None), -1e5, 1e5).tolist() for p in segmentation if len(p) >= 6]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return coco.decode(coco.frPyObjects(polygons, height, width)).any(-1)
    # pycocotools leaves the rest of the mask uninitialised when the runs fall short, so count them here.
    counts = segmentation["counts"]
    runs = _run_lengths(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    if runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"its runs do not cover {width} x {height} pixels")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def box_of(mask: Mask) -> Float[np.ndarray, "4"]:
    """Left, top, width and height."""
    if not mask.any():
        return np.zeros(4)
    (left, right), (top, bottom) = (np.flatnonzero(mask.any(axis))[[0, -1]] for axis in (0, 1))
    return np.array([left, top, right - left + 1, bottom - top + 1], float)


def square_around(box: Float[np.ndarray, "4"]) -> tuple[float, float, float]:
    """The left, top and side of the crop that networks see: the box's longer side and a fifth more."""
    side = max(1.2 * box[2:].max(), 4)
    return box[0] + (box[2] - side) / 2, box[1] + (box[3] - side) / 2, side


@dataclass(frozen=True, eq=False)
class LabelledDog:
    file_name: str
    layout: Layout
    xy: Float[np.ndarray, "keypoint 2"]  # pixels
    visible: Bool[np.ndarray, "keypoint"]  # labelled, that is
    size: tuple[int, int] | None = None  # the photo's width and height, if the labels state them
    box: Float[np.ndarray, "4"] | None = None  # left, top, width, height
    segmentation: Any = None  # run lengths, polygons, or the path of a PNG
    sequence: str | None = None  # frames of one video share a name, and a shape

    @staticmethod
    def of(file_name: str, layout: Layout, rows: Any, **rest: Any) -> LabelledDog:
        """From (x, y, flag) rows, where a flag of 0, or a missing number, means unlabelled."""
        rows = np.array(rows, float).reshape(-1, 3)
        if len(rows) != len(layout.keypoints):
            raise ValueError(f"{file_name} has {len(rows)} keypoints, not {len(layout.keypoints)}")
        visible = (rows[:, 2] > 0) & np.isfinite(rows).all(1) & layout.used
        box = rest.pop("box", None)
        box = checked(f"{file_name}: box", box, 4) if box is not None and len(box) else np.zeros(4)
        xy = np.where(visible[:, None], rows[:, :2], 0)
        return LabelledDog(
            file_name.replace("\\", "/"), layout, xy, visible, box=box if min(box[2:]) > 0 else None, **rest
        )

    def but(self, **changes: Any) -> LabelledDog:
        return replace(self, **changes)

    @cached_property
    def mask(self) -> Mask | None:
        if not self.segmentation:
            return None
        if isinstance(self.segmentation, Path):
            ids = read_ids(self.segmentation)
            mask = ids > (127 if ids.max() > 127 and len(np.unique(ids)) > 16 else 0)  # soft edges, or ids
        else:
            with reading(f"{self.file_name}: mask", "a valid mask"):
                mask = decode_mask(self.segmentation, self.size)
        if self.size and mask.shape[::-1] != self.size:
            raise InputError(f"{self.file_name}: its mask is {mask.shape[::-1]}, the photo {self.size}")
        return mask if mask.any() else None

    @cached_property
    def extent(self) -> Float[np.ndarray, "4"]:
        """The dog's box: the mask's, else the labelled one, else a margin around the keypoints."""
        if self.mask is not None:
            return box_of(self.mask)
        if self.box is not None:
            return self.box
        low, high = self.xy[self.visible].min(0), self.xy[self.visible].max(0)
        margin = 0.12 * (high - low).max() + 1
        return np.append(low - margin, high - low + 2 * margin)

    @cached_property
    def scale(self) -> float:
        """The square root of the dog's area, in pixels: the unit of PCK and of the fit's errors."""
        return float(np.sqrt(BOX_FILL * self.extent[2:].prod() if self.mask is None else self.mask.sum()))
