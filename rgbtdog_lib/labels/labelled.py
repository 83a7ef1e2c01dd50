"""One labelled dog in one photo, whatever format it came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from rgbtdog_lib.labels.layouts import Layout
from rgbtdog_lib.labels.mask_files import MaskFile
from rgbtdog_lib.labels.masks import Box, Mask, box_of, decode_mask
from rgbtdog_lib.store.errors import InputError, reading
from rgbtdog_lib.store.images import Picture, Size, photo_size, photo_zoom, read_photo

BOX_FILL = 0.5  # mask area over box area: the median of the training and validation dogs that have both
BOX_MARGIN = 0.12  # of their longer span, around keypoints that have no box: ears and backs lie beyond them
SURE_FROM = 0.5  # a keypoint's third number is a flag of 1 or 2, or a network's confidence
OVERHANG = 0.05  # of the photo's side: people do click a paw just past the edge
MOST_OUTSIDE = 1 / 3  # of the keypoints; more means that they were made on another picture


@dataclass(frozen=True, eq=False)
class LabelledDog:
    """Keypoints, and perhaps a box and a mask, in the pixels of the upright photo."""

    file_name: str  # from the folder of photos
    layout: Layout
    xy: Float[np.ndarray, "keypoint 2"]  # pixels
    visible: Bool[np.ndarray, "keypoint"]  # labelled, that is
    size: Size | None = None  # of the photo, if the labels state it
    box: Box | None = None
    segmentation: Any = None  # run lengths, polygons, or a MaskFile
    sequence: str | None = None  # frames of one video share a name, and a shape
    category: str = "dog"
    photo: Path | None = None
    why_no_photo: str = ""
    zoom: float | None = None  # the focal length over the photo's longer side, if that is known
    frame: int | None = None  # of its sequence, from 0
    time: float | None = None  # of that frame, in seconds

    @staticmethod
    def of(file_name: str, layout: Layout, rows: Any, box: Any = None, **rest: Any) -> LabelledDog:
        """From (x, y, flag) rows, where a low flag or a missing number means unlabelled. An empty box is no box."""
        rows = np.array(rows, float).reshape(-1, 3)
        if len(rows) != len(layout.keypoints):
            raise ValueError(f"{file_name} has {len(rows)} keypoints, not {len(layout.keypoints)}")
        visible = (rows[:, 2] >= SURE_FROM) & np.isfinite(rows).all(1) & layout.used
        xy = np.where(visible[:, None], rows[:, :2], 0)
        box = np.array(() if box is None else box, float)
        has_box = box.shape == (4,) and np.isfinite(box).all() and box[2:].min() > 0
        return LabelledDog(file_name, layout, xy, visible, box=box if has_box else None, **rest)

    def but(self, **changes: Any) -> LabelledDog:
        """A copy with these fields changed."""
        return replace(self, **changes)

    def _photo(self) -> Path:
        if self.photo is None:
            raise InputError(self.why_no_photo or f"{self.file_name}: these labels have no photo")
        return self.photo

    def picture(self) -> Picture:
        """The upright photo."""
        return read_photo(self._photo())

    def on_photo(self) -> LabelledDog:
        """The labels, checked against their photo: with its size and zoom, and no keypoints that lie outside it."""
        size = photo_size(self._photo())
        if self.size not in (None, size):
            raise InputError(f"{self.file_name}: the labels are for {self.size} pixels, the upright photo has {size}")
        labels = self.but(size=size, zoom=self.zoom or photo_zoom(self._photo())).inside_photo()
        _ = labels.mask  # a damaged mask is this dog's fault alone
        return labels

    def inside_photo(self) -> LabelledDog:
        """The labels without the keypoints that lie outside the photo, if they know its size."""
        if self.size is None:
            return self
        shares = self.xy / self.size
        outside = self.visible & ((shares < -OVERHANG) | (shares > 1 + OVERHANG)).any(1)
        if outside.sum() > max(MOST_OUTSIDE * self.visible.sum(), 1):
            raise InputError(f"{self.file_name}: {outside.sum()} keypoints lie outside the photo {self.size}")
        return self.but(xy=self.xy * ~outside[:, None], visible=self.visible & ~outside) if outside.any() else self

    @cached_property
    def mask(self) -> Mask | None:
        """The labelled silhouette, if there is one."""
        if not self.segmentation:
            return None
        if isinstance(self.segmentation, MaskFile):
            return self.segmentation.read(self.xy[self.visible], self.size)
        with reading(f"{self.file_name}: mask", "a valid mask"):
            mask = decode_mask(self.segmentation, self.size)
        if self.size and mask.shape[::-1] != self.size:
            raise InputError(f"{self.file_name}: its mask is {mask.shape[::-1]}, the photo {self.size}")
        return mask if mask.any() else None

    @cached_property
    def extent(self) -> Box:
        """The dog's box: the mask's, else the labelled one, else a margin around the keypoints."""
        if self.mask is not None:
            return box_of(self.mask)
        if self.box is not None:
            return self.box
        low, high = self.xy[self.visible].min(0), self.xy[self.visible].max(0)
        margin = BOX_MARGIN * (high - low).max() + 1
        return np.append(low - margin, high - low + 2 * margin)

    @cached_property
    def scale(self) -> float:
        """The square root of the dog's area, in pixels: the unit of PCK and of the fit's errors."""
        area = BOX_FILL * self.extent[2:].prod() if self.mask is None else self.mask.sum()
        return float(np.sqrt(area))
