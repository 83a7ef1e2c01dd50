"""PCK and IoU as the paper's tables define them, with bootstrap intervals."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.skeleton import PARTS, UNKNOWN, J
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import LANDMARKS
from rgbtdog_lib.labels.masks import Mask

PCK_REACH = 0.15  # of the root of the dog's area: Table 4's threshold
CLASSES = PARTS[:-2]  # what the networks segment: the eyes fold into the head
FOLD_EYES = np.arange(256, dtype=np.uint8)
FOLD_EYES[len(CLASSES) : len(PARTS)] = PARTS.index("head")

JOINT_GROUPS = {  # the rows of Table 2
    "Spine": range(3), "L.Arm": range(3, 9), "R.Arm": range(9, 15), "Neck": range(15, 19), "Head": range(19, 25),
    "L.Leg": range(25, 30), "R.Leg": range(30, 35), "Tail": range(35, 43), "Average": range(43),
}  # fmt: skip
PART_GROUPS = {  # the rows of Table 3
    "Background": range(1), "Torso": range(1, 2), "L.Arm": range(2, 6), "R.Arm": range(6, 10),
    "L.Leg": range(10, 14), "R.Leg": range(14, 18), "Tail": range(18, 19), "Whole Head": range(19, 24),
    "Mean": range(24),
}  # fmt: skip
LANDMARK_GROUPS = {  # the columns of Table 4
    "Avg": LANDMARKS[:20],
    "Legs": LANDMARKS[:12],
    "Tail": ("tail_base", "tail_tip"),
    "Ears": tuple(name for name in LANDMARKS if "_ear_" in name),
    "Face": ("nose", "chin"),
    "Face, no chin": ("nose",),
}


def mean(values: Any, axis: int | None = None) -> Any:
    """The mean of what is not NaN, or NaN if there is nothing."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(np.asarray(values, float), axis)


def joint_hits(predicted: Float[np.ndarray, "*dog 43 2"], truth: Float[np.ndarray, "*dog 43 2"]) -> np.ndarray:
    """Table 2: right within a fifth of the distance from the head to the mean of the fingers."""
    fingers = truth[..., [J["LeftFinger"], J["RightFinger"]], :].mean(-2)
    reach = np.linalg.norm(truth[..., J["Head"], :] - fingers, axis=-1)
    return np.linalg.norm(predicted - truth, axis=-1) < 0.2 * reach[..., None]


def landmark_hits(predicted: Float[np.ndarray, "keypoint 2"], dog: LabelledDog) -> Float[np.ndarray, "keypoint"]:
    """Table 4: 1 within 0.15 of the root of the dog's area, 0 beyond, and NaN where unlabelled."""
    return np.where(dog.visible, np.linalg.norm(predicted - dog.xy, axis=1) < PCK_REACH * dog.scale, np.nan)


def pck(hits: Sequence[np.ndarray], dogs: Sequence[LabelledDog], group: str = "Avg") -> Float[np.ndarray, "dog"]:
    """Each dog's percentage of hits in one column of Table 4."""
    names = LANDMARK_GROUPS[group]
    return np.array([100 * mean(hit[np.isin(dog.layout.keypoints, names)]) for hit, dog in zip(hits, dogs)])


def iou(a: Mask, b: Mask) -> float:
    return np.count_nonzero(a & b) / max(np.count_nonzero(a | b), 1)


def overlaps(predicted: np.ndarray, truth: np.ndarray, classes: int = len(CLASSES)) -> Int[np.ndarray, "2 class"]:
    """Each class's intersection and union in one picture, leaving out unknown pixels."""
    known = truth != UNKNOWN
    both = np.bincount(truth[known & (predicted == truth)], minlength=classes)
    return np.stack([both, sum(np.bincount(ids[known], minlength=classes) for ids in (predicted, truth)) - both])


def class_iou(counts: Int[np.ndarray, "dog 2 class"]) -> Float[np.ndarray, "class"]:
    """Table 3: percentages from the pixels of all pictures together; NaN for a class that is absent."""
    both, either = counts.sum(0)
    return 100 * both / np.where(either > 0, either, np.nan)


def interval(rows: np.ndarray, statistic: Callable[[np.ndarray], float] = mean) -> tuple[float, float]:
    """A 95% bootstrap interval, from resampling the dogs 1,000 times."""
    draws = np.random.default_rng(0).integers(len(rows), size=(1000, len(rows)))
    low, high = np.nanpercentile([statistic(rows[draw]) for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def procrustes_error(predicted: Float[np.ndarray, "point 3"], truth: Float[np.ndarray, "point 3"]) -> float:
    """The mean distance, in the truth's units, after the best rotation, shift and scale. No mirroring."""
    a, b = predicted - predicted.mean(0), truth - truth.mean(0)
    left, sizes, right = np.linalg.svd(a.T @ b)
    signs = np.array([1, 1, np.linalg.det(left @ right)])
    return np.linalg.norm(a @ (left * signs) @ right * (sizes @ signs) / (a**2).sum() - b, axis=1).mean()
