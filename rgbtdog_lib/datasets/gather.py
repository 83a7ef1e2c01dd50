"""Gather what Synth is made from: poses, places, and coats lifted from photos."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.variety import PoseBank, held_out
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import photo_size, photos_in, read_photo
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.sources import captured_dogs, require

MAX_COATS = 200
log = logging.getLogger("rgbtdog")


def readable(photos: Sequence[Path]) -> tuple[Path, ...]:
    """The backgrounds that can be read. The others are named and skipped."""
    good = []
    for photo in photos:
        try:
            photo_size(photo)
            good.append(photo.resolve())
        except InputError as error:
            log.warning("skipped %s", error)
    return tuple(good)


def shows_its_coat(dog: LabelledDog) -> bool:
    return dog.visible.sum() >= 11 and dog.scale > 80


def photo_coats(fits: Sequence[Fit], images: Path) -> np.ndarray:
    """8-bit coats of the well-fitted dogs that are large and whole enough. Give training dogs only."""
    good = list(islice((fit for fit in fits if shows_its_coat(fit.labels) and fit.reason is None), MAX_COATS))
    coats = np.zeros((len(good), 4848, 4, 4, 4, 3), np.uint8)
    for coat, fit in zip(coats, good):
        coat[:] = np.rint(255 * lift_coat(fit, read_photo(images / fit.labels.file_name)))
    return coats


def gather_sources(data: Path | None, backgrounds: Path | None = None, jobs: int | None = None) -> Sources:
    """From the training split of the data folder, if there is one; else authored poses and coats."""
    places = readable(photos_in(backgrounds)) if backgrounds else ()
    if backgrounds and not places:
        raise InputError(f"{backgrounds}: holds no readable photo")
    if data is None:
        return Sources(PoseBank.of(authored_clips()), places)
    require(data, "photos/stanford_extra", "photos/animal_pose", "photos/backgrounds")
    photos, clips = Collection(data / "photos"), retarget_all(captured_dogs(data), Body.load(), 3, jobs)[0]
    dogs = [dog for dog in photos.dogs() if photos.split_of(dog.file_name) == "train" and shows_its_coat(dog)]
    coats = photo_coats(list(mapped(fit_dog, dogs, "fitting, for coats", jobs)), photos.photos)
    return Sources(PoseBank.of(held_out(clips)[0]), places or readable(photos.backgrounds()), coats)
