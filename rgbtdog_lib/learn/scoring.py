"""Score networks against our fits, as the paper does, and against what people labelled. Each is given the true box."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize
from scipy.special import logit

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.datasets.examples import Examples
from rgbtdog_lib.datasets.pgt import pgt_parts
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.collection import COARSE, TO_COARSE
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import STANFORD, THE_JOINTS
from rgbtdog_lib.labels.masks import box_of
from rgbtdog_lib.labels.metrics import LANDMARK_GROUPS, iou, joint_hits, landmark_hits, overlaps, pck
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.prediction import predict
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import read_photo

Scores = dict[str, np.ndarray]  # each has one row a dog
Mapped = Sequence[tuple[Path, np.ndarray]]  # photos, each with a map of labels


def against_fits(networks: Sequence[Network], test: Examples) -> Scores:
    """Each dog's `joint hits`; whether each `joint in crop` is, and each `joint known`; and its parts' `overlaps`."""
    hits, in_crop, known, counts = [], [], [], []
    for index in range(len(test)):
        example = test[index]
        found = predict(networks, example.image, example.box)
        window = Window.around(example.box)
        hits.append(joint_hits(found.joints, example.joints))
        in_crop.append(window.holds(example.joints))
        known.append(example.weights[THE_JOINTS] > 0)
        counts.append(overlaps(window.cut(found.parts), window.cut(example.parts)))
    scores = {"joint hits": hits, "joint in crop": in_crop, "joint known": known, "overlaps": counts}
    return {name: np.array(rows) for name, rows in scores.items()}


def against_labels(networks: Sequence[Network], dogs: Sequence[LabelledDog]) -> Scores:
    """Each dog's PCK@0.15 in each of LANDMARK_GROUPS, and its silhouette's `IoU` or NaN, as percentages."""
    hits, ious = [], []
    for dog in dogs:
        found = predict(networks, dog.picture(), dog.extent)
        hits.append(landmark_hits(found.keypoints[dog.layout.indices], dog))
        ious.append(np.nan if dog.mask is None else 100 * iou(found.parts > 0, dog.mask))
    return {group: pck(hits, dogs, group) for group in LANDMARK_GROUPS} | {"IoU": np.array(ious)}


def through_fits(networks: Sequence[Network], dogs: Sequence[LabelledDog], settings: Settings) -> list[np.ndarray]:
    """The `landmark_hits` of the 3D dog that each photo gives, with no label but its box. No fit misses them all."""
    hits, guesser = [], Guesser.load()
    for dog in dogs:
        found = predict(networks, dog.picture(), dog.extent)
        try:
            fit = fit_dog(found.labels(layout=STANFORD), settings, impression=found.impression(guesser))
            pixels = fit.camera.project(keypoints_3d(fit.dog, dog.layout))
        except InputError:
            pixels = np.full_like(dog.xy, np.inf)
        hits.append(landmark_hits(pixels, dog))
    return hits


def calibration(network: Network, dogs: Sequence[LabelledDog]) -> tuple[float, float]:
    """The `Network.calibration` under which these labels are likeliest: a logistic regression."""
    found = [(predict([network], dog.picture(), dog.extent), dog) for dog in dogs]
    chances = np.concatenate([seen.confidence[dog.layout.indices][dog.visible] for seen, dog in found])
    hits = np.concatenate([landmark_hits(seen.keypoints[dog.layout.indices], dog)[dog.visible] for seen, dog in found])
    slope, intercept = network.calibration
    strengths = (logit(chances.astype(float).clip(1e-6, 1 - 1e-6)) - intercept) / slope

    def surprise(line: np.ndarray) -> float:
        return np.logaddexp(0, (1 - 2 * hits) * np.polyval(line, strengths)).mean()

    slope, intercept = minimize(surprise, network.calibration).x.round(2).tolist()
    return slope, intercept


def against_masks(networks: Sequence[Network], masks: Mapped) -> Float[np.ndarray, "dog"]:
    """Each silhouette's IoU as a percentage, leaving out the band that people did not classify."""
    ious = []
    for photo, truth in masks:
        found = predict(networks, read_photo(photo), box_of(truth > 0))
        ious.append(100 * iou((found.parts > 0) & (truth != UNKNOWN), truth == 1))
    return np.array(ious)


def against_parts(networks: Sequence[Network], parts: Mapped) -> Int[np.ndarray, "dog 2 coarse"]:
    """Each dog's `overlaps` of the COARSE parts."""
    counts = []
    for photo, truth in parts:
        found = predict(networks, read_photo(photo), box_of((truth > 0) & (truth != UNKNOWN)))
        counts.append(overlaps(TO_COARSE[found.parts], truth, len(COARSE)))
    return np.array(counts).reshape(-1, 2, len(COARSE))


def in_unknown(networks: Sequence[Network], fits: Sequence[Fit]) -> Scores:
    """For fits with masks: the percentage of PGT's unknown pixels where the network is `right`, and that are `dog`."""
    right, dog = [], []
    for fit in fits:
        found = predict(networks, fit.labels.picture(), fit.labels.extent)
        unknown = pgt_parts(fit) == UNKNOWN
        truth = np.asarray(fit.labels.mask)[unknown]
        right.append(100 * ((found.parts[unknown] > 0) == truth).mean())
        dog.append(100 * truth.mean())
    return {"right": np.array(right), "dog": np.array(dog)}
