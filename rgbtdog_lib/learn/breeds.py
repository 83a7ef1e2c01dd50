"""Learn what breeds look like from photos that have no labels but their breed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, CONTROLS, IS_COAT
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.coat.vertices import Colours
from rgbtdog_lib.fit.coat import coat_in_view, filled
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.labels.breed_photos import BreedPhoto
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import STANFORD
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.prediction import BATCH, predict_many, whole_box
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.progress import progress

Builds = dict[str, Float[np.ndarray, "control"]]  # by breed

YOUTH = CONTROLS.index("youth")
LOOSE = 1.7  # units: the spread around a breed's build, while its photos may still pull it elsewhere
# Guesses and fits both lean to the average dog, so the breeds come out too alike, and are moved this many times as far
# from their mean. Chosen by eye, and by the proportions in the standards of the short-legged ones.
CONTRAST = 1.45
LEEWAY = 0.5  # units by which a breed may pass the authored builds
SLIGHTNESS = ("leg_thickness", "girth", "neck_thickness")  # but not in these
# The mean of many photos is duller than any dog: its markings are blurred, and half of it is in shade. By eye.
MARKING_CONTRAST, BRIGHTENING = 1.5, 1.15
COMMONEST = 0.35  # of a breed's photos, the most alike, are taken to show one coat


class Specimen(NamedTuple):
    """One photo, and what the networks make of it."""

    photo: BreedPhoto
    labels: LabelledDog  # model-labelled
    impression: Impression


def most_telling(photos: Sequence[BreedPhoto], impressions: Sequence[Impression], count: int) -> list[int]:
    """The indices of this many photos of each breed: of grown dogs that are whole, and by preference standing."""

    def worth(index: int) -> float:
        seen = impressions[index]
        return 3 * min(seen.whole, 0.95) + 0.5 * seen.postures[0] - 0.3 * seen.controls[YOUTH]

    ranked = sorted(range(len(photos)), key=lambda index: (photos[index].breed, -worth(index)))
    return [index for _, group in groupby(ranked, lambda index: photos[index].breed) for index in list(group)[:count]]


def model_labels(network: Network, photos: Sequence[BreedPhoto]) -> list[LabelledDog]:
    """The network's confident keypoints and its silhouette in each crop."""
    labels = []
    for first in progress(range(0, len(photos), BATCH), "labelling"):
        pictures = [photo.picture() for photo in photos[first : first + BATCH]]
        found = predict_many([network], pictures, list(map(whole_box, pictures)), careful=False)
        labels += [dog.labels(photo.path.name, STANFORD) for dog, photo in zip(found, photos[first:])]
    return labels


def mean_builds(photos: Sequence[BreedPhoto], controls: Sequence[np.ndarray]) -> Builds:
    """Each breed's mean of these amounts of the controls."""
    breeds = np.array([photo.breed for photo in photos])
    return {breed: np.array(controls)[breeds == breed].mean(0) for breed in dict.fromkeys(breeds.tolist())}


def refined(guessed: Builds, fitted: Builds) -> Builds:
    """Grown dogs that differ from each other as the fitted builds do, around the mean of the guessed ones.

    All fits drift one way, to longer hind legs and smaller heads, which says more of the fitter than of any breed.
    """
    centre, drifted = (np.mean(list(builds.values()), 0) for builds in (guessed, fitted))
    # The authored builds hold the extremes: no breed is slighter than a greyhound, or furrier than a spitz.
    examples = Body.load().example_shapes @ Body.load().amounts.T
    is_hair = np.isin(CONTROLS, ADDED_CONTROLS) & IS_COAT
    least = examples.min(0) - np.where(IS_COAT | np.isin(CONTROLS, SLIGHTNESS), 0, LEEWAY)
    most = examples.max(0) + np.where(is_hair, np.inf, LEEWAY * ~IS_COAT)
    least[YOUTH] = most[YOUTH] = 0
    return {breed: (centre + CONTRAST * (build - drifted)).clip(least, most) for breed, build in fitted.items()}


def _fitted(specimen: Specimen) -> Fit | None:
    try:
        fit = fit_dog(specimen.labels, impression=specimen.impression)
    except InputError:
        return None
    return None if fit.reason else replace(fit, steps=[fit.dog])


def fit_specimens(specimens: Sequence[Specimen], builds: Builds) -> list[tuple[BreedPhoto, Fit]]:
    """The accepted fits, each loosely held to its breed's build, at its own age."""
    held = []
    for specimen in specimens:
        controls = builds[specimen.photo.breed].copy()
        controls[YOUTH] = specimen.impression.controls[YOUTH]
        impression = replace(specimen.impression, controls=controls, control_spreads=np.full(len(CONTROLS), LOOSE))
        held.append(specimen._replace(impression=impression))
    fits = mapped(_fitted, held, "fitting breeds")
    return [(specimen.photo, fit) for specimen, fit in zip(specimens, fits) if fit]


def _coat_of(fitted: tuple[BreedPhoto, Fit]) -> tuple[np.ndarray, np.ndarray]:
    photo, fit = fitted
    colours, seen = coat_in_view(fit, photo.picture())
    return colours.astype(np.float32), seen.astype(np.float32)


def coats_in_view(fitted: Sequence[tuple[BreedPhoto, Fit]]) -> tuple[np.ndarray, np.ndarray]:
    """The `coat_in_view` of each dog, stacked."""
    colours, seen = map(np.stack, zip(*mapped(_coat_of, fitted, "lifting coats")))
    return colours, seen


def commonest(rows: Float[np.ndarray, "dog size"]) -> Int[np.ndarray, "chosen"]:
    """The indices of the rows that lie closest together: black dogs and yellow ones must not average to brown."""
    distances = cdist(rows, rows)
    count = int(np.ceil(COMMONEST * len(rows)))
    centre = np.sort(distances, 1)[:, :count].sum(1).argmin()
    return distances[centre].argsort()[:count]


def usual_coat(
    colours: Float[np.ndarray, "dog 2426 3"], seen: Float[np.ndarray, "dog 2426"], space: PhotoCoats
) -> Colours:
    """The mean of the commonest of these coats."""
    whole = np.stack([filled(*dog, Body.load(), space) for dog in zip(colours, seen)])
    chosen = commonest(whole.reshape(len(whole), -1))
    weights = seen[chosen, :, None] + 0.05  # what was seen counts far more than what was filled in
    mean = (whole[chosen] * weights).sum(0) / weights.sum(0)
    ground = np.median(mean, 0)
    return (BRIGHTENING * (ground + MARKING_CONTRAST * (mean - ground))).clip(0, 1)
