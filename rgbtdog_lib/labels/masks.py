"""Silhouettes in COCO's forms: run lengths and polygons."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from pycocotools import mask as coco

from rgbtdog_lib.store.errors import MAX_PIXELS, checked
from rgbtdog_lib.store.images import Size

Mask = Bool[np.ndarray, "height width"]
Box = Float[np.ndarray, "4"]  # left, top, width and height, in pixels

_FAR = 1e5  # pixels: pycocotools walks along a polygon's edges, however far outside the picture they lead


def encode_mask(mask: Mask) -> dict[str, Any]:
    """COCO's compressed run-length form."""
    encoded = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": list(mask.shape), "counts": encoded["counts"].decode()}


def _run_lengths(counts: str) -> Int[np.ndarray, "run"]:
    """COCO's string holds five bits a character, lowest first, and each run as a change from two runs before.

    pycocotools can decode it, but leaves the rest of the mask uninitialised when the runs fall short.
    """
    value_bits, sign_bit, more_bit = 0b11111, 0b10000, 0b100000
    runs: list[int] = []
    value = shift = 0
    for character in counts.encode("ascii"):
        code = character - ord("0")
        value |= (code & value_bits) << shift
        shift += 5
        if code & more_bit:
            continue
        if code & sign_bit:
            value -= 1 << shift
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
        value = shift = 0
    return np.array(runs, np.int64)


def _filled(polygons: list[list[float]], width: int, height: int) -> Mask:
    corners = [checked("polygon", polygon, None).clip(-_FAR, _FAR).tolist() for polygon in polygons if len(polygon) > 4]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools' own use of numpy
        return coco.decode(coco.frPyObjects(corners, height, width)).any(-1)


def decode_mask(segmentation: Any, size: Size | None = None) -> Mask:
    """From run lengths, or from polygons in a picture of this size."""
    has_runs = isinstance(segmentation, dict)
    width, height = segmentation["size"][::-1] if has_runs else size or (0, 0)
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"its size is {width} x {height}")
    if not has_runs:
        return _filled(segmentation, width, height)
    counts = segmentation["counts"]
    runs = _run_lengths(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    if runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"its runs do not cover {width} x {height} pixels")
    is_dog = np.arange(len(runs)) % 2 == 1  # runs go down the columns, and start with background
    return np.repeat(is_dog, runs).reshape(width, height).T


def is_only_a_box(segmentation: Any) -> bool:
    """Whether polygons are just the corners of a box, which some tools write when no one drew a mask."""
    if not isinstance(segmentation, list) or len(segmentation) != 1:
        return False
    corners = np.reshape(segmentation[0], (-1, 2))
    from_sides = np.minimum(corners - corners.min(0), corners.max(0) - corners)
    return bool((from_sides <= 1).all())


def box_of(mask: Mask) -> Box:
    """The smallest box that holds the mask; zeros if it is empty."""
    if not mask.any():
        return np.zeros(4)
    left, right = np.flatnonzero(mask.any(0))[[0, -1]]
    top, bottom = np.flatnonzero(mask.any(1))[[0, -1]]
    return np.array([left, top, right - left + 1, bottom - top + 1], float)
