"""A dog for its owner: in the world's frame, on the floor at z = 0, and in its coat."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import BREEDS, carriage
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import grounded, on_floor
from rgbtdog_lib.body.learned import breed_named, learned_breeds
from rgbtdog_lib.body.skeleton import EARS, UP
from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_atlas
from rgbtdog_lib.coat.vertices import furred
from rgbtdog_lib.fit.batch import OWN_COATS, fit_of
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.ground import elevation_and_roll
from rgbtdog_lib.labels.records import Record, check_photo, read_coco
from rgbtdog_lib.labels.regions import guessed_regions
from rgbtdog_lib.render.camera import Camera, view
from rgbtdog_lib.store.errors import InputError, log, one_of
from rgbtdog_lib.store.images import Picture

RELAXED_TAIL = 0.3  # radians above the rest pose's


class Viewpoint(NamedTuple):
    """Where a photo was taken from."""

    camera: Camera
    turn: Rotation  # from its frame to the world's
    position: Float[np.ndarray, "3"]  # metres


def stood_up(fit: Fit) -> tuple[Dog, Viewpoint]:
    """A fitted dog above the world's origin, with the fit's floor at z = 0; and its camera there."""
    turn = view(0, *elevation_and_roll(fit.floor.normal)).inv()
    position = fit.floor.heights(fit.dog.translation) * UP - turn.apply(fit.dog.translation)
    return fit.dog.moved(turn, position), Viewpoint(fit.camera, turn, position)


@dataclass(frozen=True, eq=False)
class Figurine:
    """What is exported."""

    dog: Dog
    atlas: Picture  # a UV map
    viewpoint: Viewpoint | None = None
    from_photos: bool = False  # its build or coat draws on what was learned from photos, which is non-commercial

    def standing(self) -> Figurine:
        """In a neutral pose with its own ears, facing +X."""
        pose = carriage(lift=RELAXED_TAIL)
        pose[EARS] = self.dog.pose[EARS]
        return replace(self, dog=on_floor(grounded(self.dog.but(pose=pose, rotation=np.zeros(3)))), viewpoint=None)


def breed_figurine(name: str, coat: str | None = None) -> Figurine:
    """An authored or a learned breed at its own height, in its own coat or in one of COATS."""
    name, dog = breed_named(name), Dog.of_breed(name)
    if name in BREEDS:
        return Figurine(on_floor(dog.with_height(BREEDS[name].height)), authored_atlas(coat or BREEDS[name].coat))
    breed = learned_breeds()[name]
    atlas = authored_atlas(coat) if coat else to_atlas(furred(breed.colours, dog.body), dog.body)
    return Figurine(on_floor(grounded(dog.with_height(breed.height))), atlas, from_photos=True)


def _chosen(folder: Path, number: int | None, images: Path | None) -> Record:
    content = read_coco(folder, images)
    records = {record["id"]: record for record in content["annotations"] if "labels" in record}
    if not records or "images" not in content["info"]:
        raise InputError(f"{folder}: holds no fit; make one with `rgbtdog fit` or `rgbtdog predict --fit`")
    if number is not None and number not in records:
        some = ", ".join(map(str, list(records)[:8]))
        raise InputError(f"{folder}: has no fitted dog {number}; its first are {some}")
    return records[min(records) if number is None else number]


def fitted_figurine(
    folder: Path, number: int | None = None, images: Path | None = None, coat: str | None = None
) -> Figurine:
    """One dog of a folder that `fit` or `predict --fit` wrote.

    `number` is its annotation's id. `images` is where the photos are, if they have moved. The coat is lifted
    from the photo, unless `coat` is one of COATS, or "fitted" for that of its γ.
    """
    record = _chosen(folder, number, images)
    fit = fit_of(record)
    if coat in COATS:
        atlas = authored_atlas(str(coat))
    elif coat:
        one_of("coat", coat, ("fitted", *COATS))
        own = Path(folder) / OWN_COATS
        atlas = to_atlas((CoatSpace.load(own) if own.exists() else CoatSpace.authored()).coat_of(fit.dog), fit.dog.body)
    else:
        check_photo(record)
        atlas = to_atlas(lift_coat(fit, fit.labels.picture()), fit.dog.body)

    if not record["accepted"]:
        log.warning("dog %d is a rejected fit, and is probably wrong: %s", record["id"], record["reason"])
    if guessed := guessed_regions(fit.labels):
        log.info("Not seen in the photo, and so guessed: %s.", ", ".join(guessed))
    dog, viewpoint = stood_up(fit)
    return Figurine(dog, atlas, viewpoint, from_photos=not coat or "score" in record)
