"""Is `predict --fit` right in 3D? One of the studies, scored on test photos."""

from __future__ import annotations

from functools import partial

import numpy as np
from build_breeds import TEN, WITHOUT_THE_TEN

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.gather import STRIDE
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sample, Sources, draw_sample
from rgbtdog_lib.fit import soundness
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.fit.ground import TILT_MEAN, floor_normal
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.labels.breed_photos import BreedPhoto, breed_photos
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import STANFORD
from rgbtdog_lib.labels.metrics import mean
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.guesser_training import ANY_SHAPE
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import predict_many_cropped
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.variety import PoseBank, held_out
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.store.sources import captured_dogs

RENDERS, SEED = 120, 2**30  # no set is trained on this seed


def _fit(task: tuple[LabelledDog, Impression | None]) -> Fit | None:
    try:
        return fit_dog(task[0], impression=task[1]).with_height(0.5)
    except InputError:
        return None


def _on_photos(fitted: list[tuple[BreedPhoto, Fit]]) -> dict[str, float]:
    column = {}
    for posture in ("stand", "sit"):
        paws = [soundness.paws_down(fit) for photo, fit in fitted if photo.posture == posture]
        column[f"{posture}: three paws on the floor, % of {len(paws)}"] = 100 * mean(np.array(paws) >= 3)
    said = [fit.floor.posture == photo.posture for photo, fit in fitted if photo.posture in ("stand", "sit", "lie")]
    column[f"the posture, % right of {len(said)}"] = 100 * mean(said)

    breeds, dogs = zip(*((photo.breed, fit.dog) for photo, fit in fitted if photo.breed in TEN))
    right, scatter = soundness.against_breeds(dogs, breeds)
    column[f"the breed from the shape, % right of {len(dogs)}"] = 100 * mean(right)
    column["scatter within a breed, cm"] = 100 * scatter
    for name in ("basset", "labrador_retriever"):
        ratios = [soundness.height_over_length(dog) for dog, breed in zip(dogs, breeds) if breed == name]
        column[f"height over length, {name} ({len(ratios)})"] = mean(ratios)
    column["PCK against the network's keypoints"] = mean([fit.pck for _, fit in fitted])
    column["IoU against the network's outline"] = mean([fit.iou for _, fit in fitted])
    return column


def _on_renders(guesses: list[tuple[Sample, Dog, Floor]]) -> dict[str, float]:
    cosines = [floor.normal @ sample.floor.normal for sample, _, floor in guesses]
    degrees = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
    gaps = [soundness.distance(soundness.at_rest(dog), soundness.at_rest(sample.dog)) for sample, dog, _ in guesses]
    return {
        "renders: the floor's normal, mean degrees": degrees.mean(),
        "renders: the floor's normal, median degrees": np.median(degrees),
        "renders: the shape, cm": 100 * mean(gaps),
    }


def in_3d(run: Run) -> dict[str, dict[str, float]]:
    """`predict --cropped --fit` on Stanford Dogs' test crops, rejected fits included; and on 120 renders of no breed,
    in held-out poses, with close-ups and occluders. A paw is on the floor within 4 cm, at 0.5 m high. The breed is one
    of ten, by the nearest mean of the other photos, so chance is 10%. The last column never looks: it is the mean
    shape, on the usual floor."""
    photos = [photo for photo in breed_photos(run.data / "photos", "test") if photo.breed in TEN or photo.posture]
    _, unseen = held_out(retarget_all(captured_dogs(run.data), Body.load(), STRIDE)[0])
    sources = Sources(PoseBank.of(unseen), tuple(Collection(run.data / "photos").backgrounds()))
    draw = partial(draw_sample, sources, seed=SEED)
    samples = [draw(index, use=INGREDIENTS if index % 2 else ANY_SHAPE) for index in range(RENDERS)]
    pictures = [photo.picture() for photo in photos] + [sample.image for sample in samples]
    found = predict_many_cropped([load_network()], pictures)

    guessers = {"no guesser": None, "the guesser": Guesser.load()}
    if (withheld := run.folder / WITHOUT_THE_TEN).exists():  # `build_breeds.py` leaves it there
        guessers["ten breeds left out"] = Guesser.load(withheld)
    columns = {}
    for name, guesser in guessers.items():
        fits = list(mapped(_fit, [(dog.labels("dog", STANFORD), dog.impression(guesser)) for dog in found], name))
        columns[name] = _on_photos([(photo, fit) for photo, fit in zip(photos, fits) if fit])
        columns[name] |= _on_renders([(s, fit.dog, fit.floor) for s, fit in zip(samples, fits[len(photos) :]) if fit])
        columns[name]["pictures that could not be fitted"] = fits.count(None)
    usual = Floor(floor_normal(np.array(TILT_MEAN))[0], 0)
    columns["the average dog"] = _on_renders([(sample, Dog(), usual) for sample in samples])
    return {row: {name: column.get(row) for name, column in columns.items()} for row in columns["the guesser"]}
