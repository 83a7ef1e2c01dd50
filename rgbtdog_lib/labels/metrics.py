"""PCK and IoU as the paper's tables define them, with bootstrap intervals."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.skeleton import JOINTS, N_JOINTS, PARTS, UNKNOWN, J, part_ids, span
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import LANDMARKS
from rgbtdog_lib.labels.masks import Mask

PCK_REACH = 0.15  # of the root of the dog's area: Table 4's threshold
CLASSES = PARTS[: PARTS.index("left_eye")]  # what the networks segment: the eyes fold into the head
FOLD_EYES = np.arange(256, dtype=np.uint8)
FOLD_EYES[len(CLASSES) : len(PARTS)] = PARTS.index("head")

JOINT_REACH = 0.2  # of the distance from the head to the front paws: Table 2's threshold
RESAMPLES = 1000

# COCO's sigma of each joint, for OKS. No two people have labelled our joints, so none is measured: each is AP-10K's for
# the nearest point that it has. Tails get that of its hind paws, which swing as widely.
_SIGMAS = {
    0.026: ("Nose",),
    0.035: ("Neck", "Head", "Ear", "TailBase"),
    0.062: ("Hand", "Finger"),
    0.072: ("Wrist",),
    0.079: ("Shoulder", "Arm"),
    0.087: ("Ankle",),
    0.089: ("Foot", "Toe", "Tail"),
    0.107: ("Root", "Spine", "Leg"),
}
SIGMAS = np.array(
    [next(sigma for sigma, words in _SIGMAS.items() if any(word in joint for word in words)) for joint in JOINTS]
)

JOINT_GROUPS = {  # the rows of Table 2
    "Spine": span("Root", "Spine02"),
    "L.Arm": span("LeftShoulder", "LeftFinger"),
    "R.Arm": span("RightShoulder", "RightFinger"),
    "Neck": span("Neck01", "Neck04"),
    "Head": span("Head", "RightEarEnd"),
    "L.Leg": span("LeftLeg", "LeftToe"),
    "R.Leg": span("RightLeg", "RightToe"),
    "Tail": span("TailBase", "TailEnd"),
    "Average": np.arange(N_JOINTS),
}
PART_GROUPS = {  # the rows of Table 3
    "Background": part_ids("background"),
    "Torso": part_ids("torso"),
    "L.Arm": part_ids("left_front"),
    "R.Arm": part_ids("right_front"),
    "L.Leg": part_ids("left_hind"),
    "R.Leg": part_ids("right_hind"),
    "Tail": part_ids("tail"),
    "Whole Head": part_ids("neck", "head", "muzzle", "_ear"),
    "Mean": np.arange(len(CLASSES)),
}
LANDMARK_GROUPS = {  # the columns of Table 4
    "Avg": LANDMARKS[: LANDMARKS.index("left_eye")],  # the twenty that StanfordExtra labels
    "Legs": LANDMARKS[: LANDMARKS.index("tail_base")],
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
    return np.linalg.norm(predicted - truth, axis=-1) < JOINT_REACH * reach[..., None]


def landmark_hits(predicted: Float[np.ndarray, "keypoint 2"], dog: LabelledDog) -> Float[np.ndarray, "keypoint"]:
    """Table 4: 1 within 0.15 of the root of the dog's area, 0 beyond, and NaN where unlabelled."""
    return np.where(dog.visible, np.linalg.norm(predicted - dog.xy, axis=1) < PCK_REACH * dog.scale, np.nan)


def pck(hits: Sequence[np.ndarray], dogs: Sequence[LabelledDog], group: str = "Avg") -> Float[np.ndarray, "dog"]:
    """Each dog's percentage of hits in one column of Table 4."""
    names = LANDMARK_GROUPS[group]
    return np.array([100 * mean(hit[np.isin(dog.layout.keypoints, names)]) for hit, dog in zip(hits, dogs)])


def iou(a: Mask, b: Mask) -> float:
    """Intersection over union, from 0 to 1."""
    return np.count_nonzero(a & b) / max(int(np.count_nonzero(a | b)), 1)


def overlaps(predicted: np.ndarray, truth: np.ndarray, classes: int = len(CLASSES)) -> Int[np.ndarray, "2 class"]:
    """Each class's intersection and union in one picture, leaving out unknown pixels."""
    known = truth != UNKNOWN
    both = np.bincount(truth[known & (predicted == truth)], minlength=classes)
    return np.stack([both, sum(np.bincount(ids[known], minlength=classes) for ids in (predicted, truth)) - both])


def class_iou(counts: Int[np.ndarray, "dog 2 class"]) -> Float[np.ndarray, "class"]:
    """Table 3: percentages from the pixels of all pictures together; NaN for a class that is absent."""
    both, either = counts.sum(0)
    return 100 * both / np.where(either > 0, either, np.nan)


def mean_iou(counts: Int[np.ndarray, "dog 2 class"]) -> float:
    """The mean of `class_iou` over the classes that are present."""
    return mean(class_iou(counts))


def interval(rows: np.ndarray, statistic: Callable[[np.ndarray], float] = mean) -> tuple[float, float]:
    """The 95% bootstrap interval of a statistic of one row a dog. One dog gives no interval, but NaNs."""
    if len(rows) < 2:
        return np.nan, np.nan
    from scipy.stats import bootstrap  # which takes half a second to import

    options = {"n_resamples": RESAMPLES, "method": "percentile", "random_state": np.random.default_rng(0)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # that every dog has the same score
        low, high = bootstrap([np.arange(len(rows))], lambda dogs: statistic(rows[dogs]), **options).confidence_interval
    return float(low), float(high)


def procrustes_error(predicted: Float[np.ndarray, "point 3"], truth: Float[np.ndarray, "point 3"]) -> float:
    """The mean distance, in the truth's units, after the best rotation, shift and scale. No mirroring."""
    a, b = predicted - predicted.mean(0), truth - truth.mean(0)
    left, sizes, right = np.linalg.svd(a.T @ b)
    signs = np.array([1, 1, np.linalg.det(left @ right)])
    return np.linalg.norm(a @ (left * signs) @ right * (sizes @ signs) / (a**2).sum() - b, axis=1).mean()
