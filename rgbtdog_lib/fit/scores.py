"""How good are the fits? The paper's measure, and three that a flexible model cannot pass for free."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rgbtdog_lib.body.breeds import BUILD_CONTROLS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.masks import encode_mask
from rgbtdog_lib.labels.metrics import LANDMARK_GROUPS, landmark_hits, mean, pck, procrustes_error
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import render
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import mapped

FOLDS = 4  # each fit of a dog's hidden keypoints leaves out one in this many
# Rendered dogs are about as varied, and as well labelled, as the photographed ones.
BETA_SPREAD, CONTROL_SPREAD = 0.8, 0.3
ZOOMS, ELEVATIONS, ROLL_SPREAD, FILLS = (1.1, 2.4), (0, 0.6), 0.05, (0.6, 0.9)
LABEL_NOISE = 0.02  # of √area


class Score(NamedTuple):
    """How one dog was fitted. Hits are 1, misses 0, and unlabelled keypoints NaN."""

    fitted: np.ndarray  # hits of the keypoints that the fit was given
    hidden: np.ndarray  # hits of each keypoint when its quarter was kept from the fit
    iou: float
    accepted: bool


def score(labels: LabelledDog, settings: Settings, hide: bool = True) -> Score:
    """A dog that cannot be fitted misses every keypoint. Unless `hide`, there is one fit, and `hidden` is all NaN."""
    missed = np.where(labels.visible, 0.0, np.nan)
    try:
        fit = fit_dog(labels, settings)
    except InputError:
        return Score(missed, missed if hide else np.nan * missed, np.nan if labels.mask is None else 0, False)
    hidden = np.full(len(missed), np.nan)
    order = np.random.default_rng(0).permutation(np.flatnonzero(labels.visible))
    for fold in range(FOLDS if hide else 0):
        kept, slots = labels.visible.copy(), order[fold::FOLDS]
        kept[slots] = False
        try:
            hidden[slots] = landmark_hits(fit_dog(labels.but(visible=kept), settings).keypoints, labels)[slots]
        except InputError:
            hidden[slots] = 0
    return Score(landmark_hits(fit.keypoints, labels), hidden, fit.iou, fit.reason is None)


def score_all(dogs: Sequence[LabelledDog], settings: Settings, hide: bool = True) -> list[Score]:
    """The `score` of each dog, on all cores."""
    return list(mapped(partial(score, settings=settings, hide=hide), dogs, "scoring fits"))


def summary(dogs: Sequence[LabelledDog], scores: Sequence[Score]) -> dict[str, Any]:
    """One row of a table, in percentages."""
    fitted, hidden, ious, accepted = zip(*scores)
    return {
        "dogs": len(dogs),
        "PCK, fitted": mean(pck(fitted, dogs)),
        "PCK, fitted ears": mean(pck(fitted, dogs, "Ears")),
        "PCK, hidden": mean(pck(hidden, dogs)),
        "IoU": mean(ious),
        "accepted, %": 100 * mean(accepted),
    }


def rendered_dog(bank: PoseBank, seed: int) -> tuple[Dog, LabelledDog]:
    """A dog whose 3D truth is known, in a shape, pose, view and lens that the fit is not told.

    Its labels are its mask and its visible StanfordExtra keypoints, with noise of 0.02 √area.
    """
    random, body = np.random.default_rng([seed, 3]), Body.load()
    beta = random.normal(0, BETA_SPREAD, body.n_beta).clip(-2, 2)
    shape = np.append(beta, random.normal(0, CONTROL_SPREAD, len(BUILD_CONTROLS)))
    pose, camera = bank.draw(1, random)[0], Camera.centred(320, zoom=random.uniform(*ZOOMS))
    turn = view(random.uniform(0, 2 * np.pi), random.uniform(*ELEVATIONS), random.normal(0, ROLL_SPREAD))
    dog = framed(Dog(shape, pose, pose[0]), camera, turn, random.uniform(*FILLS))
    rendering = render(dog, camera)
    labels = labelled_rendering(f"rendered_{seed}", dog, camera, rendering.depth)
    noise = random.normal(0, LABEL_NOISE * np.sqrt(rendering.silhouette.sum()), labels.xy.shape)
    visible = labels.visible & np.isin(labels.layout.keypoints, LANDMARK_GROUPS["Avg"])
    return dog, labels.but(xy=labels.xy + noise, visible=visible, segmentation=encode_mask(rendering.silhouette))


def _joint_error(task: tuple[Dog, LabelledDog], settings: Settings) -> float:
    truth, labels = task
    try:
        fitted = fit_dog(labels, settings).dog
    except InputError:
        fitted = Dog()
    return 100 * procrustes_error(fitted.joints(), truth.joints())


def joint_errors(bank: PoseBank, settings: Settings, seeds: range) -> np.ndarray:
    """The mean 3D joint error of each rendered dog after Procrustes alignment, in cm at scale 1."""
    dogs = [rendered_dog(bank, seed) for seed in seeds]
    return np.array(list(mapped(partial(_joint_error, settings=settings), dogs, "fitting rendered dogs")))
