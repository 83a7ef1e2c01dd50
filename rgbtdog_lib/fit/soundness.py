"""Is a fit right in 3D? Measures that matching the photo cannot pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.distance import cdist

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import TOES, J
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.fit.batch import ASSUMED_HEIGHT
from rgbtdog_lib.fit.fitting import Fit

ON_THE_FLOOR = 0.04  # metres from it, for a dog of ASSUMED_HEIGHT


def paws_down(fit: Fit) -> int:
    """How many of its toes are on its floor."""
    scaled = fit.with_height(ASSUMED_HEIGHT)
    return int((abs(scaled.floor.heights(scaled.dog.joints()[TOES])) < ON_THE_FLOOR).sum())


def at_rest(dog: Dog) -> Float[np.ndarray, "2469 3"]:
    """Its points in the rest pose, at scale 1."""
    return dog.body.shaped(dog.shape)


def height_over_length(dog: Dog) -> float:
    """The height at the withers, over the length from the point of the shoulder to the base of the tail."""
    joints = at_rest(dog)[N_VERTICES:]
    return dog.body.height(dog.shape) / float(np.linalg.norm(joints[J["LeftArm"]] - joints[J["TailBase"]]))


def distance(a: Float[np.ndarray, "*dog 2469 3"], b: Float[np.ndarray, "*dog 2469 3"]) -> Float[np.ndarray, "*dog"]:
    """The root mean square distance between the points of shapes at rest, in metres."""
    return np.sqrt(((a - b) ** 2).sum(-1).mean(-1))


def centred(joints: Float[np.ndarray, "frame 43 3"]) -> Float[np.ndarray, "frame 43 3"]:
    """About each frame's own mean."""
    return joints - joints.mean(1, keepdims=True)


def shake(joints: Float[np.ndarray, "frame 43 3"]) -> float:
    """The mean length of the second difference of a track's centred joints, in their unit."""
    return float(np.linalg.norm(np.diff(centred(joints), 2, axis=0), axis=-1).mean())


def track_error(joints: Float[np.ndarray, "frame 43 3"], truth: Float[np.ndarray, "frame 43 3"]) -> float:
    """The mean distance in the truth's unit, after centring each frame and one scale for all. Nothing is turned."""
    ours, theirs = centred(joints), centred(truth)
    scale = (ours * theirs).sum() / (ours**2).sum()
    return float(np.linalg.norm(scale * ours - theirs, axis=-1).mean())


def against_breeds(dogs: Sequence[Dog], breeds: Sequence[str]) -> tuple[Bool[np.ndarray, "dog"], float]:
    """Whether each shape is nearest to the mean of its own breed's other dogs; and the metres of scatter in a breed."""
    shapes = np.stack([at_rest(dog) for dog in dogs])
    names, own, counts = np.unique(breeds, return_inverse=True, return_counts=True)
    means = np.stack([shapes[own == index].mean(0) for index in range(len(names))])
    gaps = cdist(shapes.reshape(len(shapes), -1), means.reshape(len(means), -1))
    # Leaving a dog out of its breed's mean of n moves that mean away from it, by n / (n - 1).
    gaps[range(len(own)), own] *= counts[own] / np.maximum(counts[own] - 1, 1e-9)
    # And for the same reason, the scatter is over one dog fewer for each breed.
    scatter = np.sqrt((distance(shapes, means[own]) ** 2).sum() / (len(own) - len(names)))
    return (gaps.argmin(1) == own) & (counts[own] > 1), float(scatter)
