"""Silhouettes in picture files. Tools disagree on what the values mean, so the dog's own keypoints settle it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from PIL import Image, ImageOps
from scipy import ndimage

from rgbtdog_lib.labels.masks import Mask
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import opened

Points = Float[np.ndarray, "point 2"]  # pixels
Regions = Int[np.ndarray, "height width"]  # a number for each thing in the picture

OXFORD_DOG, OXFORD_BACKGROUND, OXFORD_BORDER = 1, 2, 3
VOC_BORDER, VOC_BORDER_COLOUR = 255, 0xE0E0C0
VOC_CLASSES = 20
MOST_REGIONS = 32  # more values than this are shades, not things
MOST_IN_BETWEEN = 0.6  # of the dog's area may be half-shades in a soft mask; a photo has far more
MOST_KEYPOINTS = 0.75  # of those on any region must lie on one; on a map of parts they lie on many
FEWEST_KEYPOINTS = 1 / 3  # must lie on the dog at all: hidden ones and thin tails often fall outside


def _values(image: Image.Image) -> Regions:
    """One number a pixel: its opacity in a cut-out, else its grey, else its colour as 0xRRGGBB."""
    if image.mode.startswith(("I", "F")):
        return np.array(image)
    rgba = np.array(image.convert("RGBA"))  # a palette's indices say nothing: white may come first
    if np.ptp(rgba[..., 3]) > 0:
        return rgba[..., 3]
    red, green, blue = (rgba[..., channel].astype(np.int32) for channel in range(3))
    if (red == green).all() and (green == blue).all():
        return red
    colours = red << 16 | green << 8 | blue
    return colours if len(np.unique(colours)) <= MOST_REGIONS else rgba[..., :3].max(-1)


def _without_border(values: Regions, border: int) -> Regions:
    """Each pixel of an unclassified band takes the value of the nearest one outside it."""
    nearest = ndimage.distance_transform_edt(values == border, return_distances=False, return_indices=True)
    return values[tuple(nearest)]


def _regions(path: Path) -> Regions:
    """The file's things, with 0 for the background as far as the values alone can tell."""
    with opened(path) as image:
        values = _values(ImageOps.exif_transpose(image))
    present = set(np.unique(values).tolist())
    top = max(present)
    if present == {OXFORD_DOG, OXFORD_BACKGROUND, OXFORD_BORDER}:
        return _without_border(values, OXFORD_BORDER) == OXFORD_DOG
    if VOC_BORDER_COLOUR in present:
        return _without_border(values, VOC_BORDER_COLOUR)
    if len(present) <= 2:
        return values != min(present) if len(present) == 2 else values
    classes = present - {0, VOC_BORDER}
    if (
        top == VOC_BORDER
        and max(classes) <= VOC_CLASSES
        and np.isin(values, list(classes)).sum() > (values == top).sum()
    ):
        return _without_border(values, VOC_BORDER)
    if len(present) <= MOST_REGIONS and not 127 < top < 2**16:  # small ids, or colours
        return values
    bright = values > top / 2
    in_between = (values > top / 4) & (values < 3 * top / 4)
    if in_between.sum() > MOST_IN_BETWEEN * min(bright.sum(), (~bright).sum()):
        raise InputError(f"{path}: much of it is neither black nor white; save the dog in white on black")
    return bright


def _under(regions: Regions, points: Points) -> Int[np.ndarray, "point"]:
    x, y = np.clip(points, 0, np.array(regions.shape[::-1]) - 1).astype(int).T
    return regions[y, x].astype(np.int64)


def _rim(mask: Mask) -> float:
    """The share of the picture's edge that the mask covers."""
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()


@dataclass(frozen=True, eq=False)
class MaskFile:
    """A picture that holds a dog's silhouette, and perhaps those of the photo's other dogs."""

    path: Path
    others: tuple[Points, ...] = ()  # the labelled keypoints of each of those

    def _region_of(self, regions: Regions, keypoints: Points) -> Mask:
        values = _under(regions, keypoints)
        on_things = values[values != 0]
        if len(on_things) < FEWEST_KEYPOINTS * len(values):
            if _rim(regions == 0) < 0.5:  # a black dog on white
                return regions == 0
            raise InputError(f"{self.path}: the dog's keypoints lie off this mask")
        things, counts = np.unique(on_things, return_counts=True)
        if counts.max() < MOST_KEYPOINTS * counts.sum():
            raise InputError(f"{self.path}: the dog lies on {len(things)} different values; save it in white on black")
        return regions == things[counts.argmax()]

    def read(self, keypoints: Points, size: tuple[int, int] | None) -> Mask | None:
        """The silhouette of the dog with these keypoints. None if it is empty, or merges with another dog's."""
        regions = _regions(self.path)
        if size and regions.shape[::-1] != size:
            raise InputError(f"{self.path}: the mask is {regions.shape[::-1]} pixels, the photo {size}")
        if not regions.any() or not len(keypoints):
            return None
        mask = self._region_of(regions, keypoints)
        rivals = [points for points in self.others if len(points) and _under(mask, points).mean() > FEWEST_KEYPOINTS]
        if not rivals:
            return mask
        pieces = ndimage.label(mask)[0]
        own = np.isin(pieces, np.setdiff1d(_under(pieces, keypoints), 0))
        return None if any(_under(own, points).mean() > FEWEST_KEYPOINTS for points in rivals) else own
