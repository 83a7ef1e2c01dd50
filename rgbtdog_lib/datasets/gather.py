"""Gather what Synth is made from: poses, places, and coats lifted from photos."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from rgbtdog_lib.body.learned import learned_breeds
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.coat.atlas import TEXTURE_SHAPE
from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.variety import PoseBank, held_out
from rgbtdog_lib.store.errors import InputError, name_each
from rgbtdog_lib.store.images import photo_size, photos_in
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.sources import captured_dogs, require

MAX_COATS = 200  # each takes a megabyte
WHOLE_FROM, LARGE_FROM = 11, 80  # labelled keypoints, and pixels of √area: with less, most of a coat is a guess
STRIDE = 3  # captured frames for each that is used: neighbours are near copies


def _readable(photos: Sequence[Path]) -> tuple[Path, ...]:
    good, faults = [], []
    for photo in photos:
        try:
            photo_size(photo)
            good.append(photo.resolve())
        except InputError as error:
            faults.append(error)
    if faults and not good:
        raise faults[0]
    name_each("skipped", faults)
    return tuple(good)


def shows_its_coat(dog: LabelledDog) -> bool:
    """Whether a dog is large and whole enough in its photo."""
    return dog.visible.sum() >= WHOLE_FROM and dog.scale > LARGE_FROM


def lifted_coats(fits: Iterable[Fit], space: PhotoCoats | None = None) -> UInt8[np.ndarray, "coat 4848 4 4 4 3"]:
    """Those of the first accepted fits that show their coats. What they hide is filled from `space`."""
    good = list(islice((fit for fit in fits if shows_its_coat(fit.labels) and fit.reason is None), MAX_COATS))
    lifted = np.zeros((len(good), *TEXTURE_SHAPE), np.uint8)
    for coat, fit in zip(lifted, good):
        coat[:] = np.rint(255 * lift_coat(fit, fit.labels.picture(), space))
    return lifted


def sources_of(clips: Sequence[Clip], fits: Sequence[Fit] = (), backgrounds: Sequence[Path] = ()) -> Sources:
    """The poses of these clips, the coats of the good fits, and the readable backgrounds. Give training data only.

    Coats from photos make a set non-commercial, so with them come the breeds and coats that were learned from photos.
    """
    sources = Sources(PoseBank.of(clips), _readable(backgrounds), lifted_coats(fits))
    if not len(sources.lifted):
        return sources
    breeds = np.stack([breed.controls for breed in learned_breeds().values()])
    return replace(sources, breeds=breeds, photo_coats=PhotoCoats.shipped())


def training_material(data: Path, jobs: int | None = None) -> tuple[list[Clip], list[Fit]]:
    """The data folder's training clips, and the fits of those of its training dogs that show their coats."""
    require(data, "photos/stanford_extra", "photos/animal_pose", "photos/backgrounds")
    clips, _ = retarget_all(captured_dogs(data), Body.load(), STRIDE, jobs)
    dogs = list(filter(shows_its_coat, Collection(data / "photos").of_split("train")))
    return held_out(clips)[0], list(mapped(fit_dog, dogs, "fitting, for coats", jobs))


def gather_sources(data: Path | None, backgrounds: Path | None = None, jobs: int | None = None) -> Sources:
    """For the command: from the training split of the data folder if there is one, else authored poses and coats."""
    places = photos_in(backgrounds) if backgrounds else []
    if backgrounds and not places:
        raise InputError(f"{backgrounds}: holds no photo")
    if data is None:
        return sources_of(authored_clips(), (), places)
    clips, fits = training_material(data, jobs)
    return sources_of(clips, fits, places or Collection(data / "photos").backgrounds())
