"""A dog for its owner: in the world's frame, on the floor at z = 0, and in its coat."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import BREEDS, carriage
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import grounded, on_floor
from rgbtdog_lib.body.learned import breed_named, learned_breeds
from rgbtdog_lib.body.rig import FIRST_SHAPE, ROOT_ROTATION
from rgbtdog_lib.body.skeleton import EARS
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.coat.atlas import Texture, to_atlas
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_atlas
from rgbtdog_lib.coat.vertices import furred
from rgbtdog_lib.fit.batch import OWN_COATS, fit_of
from rgbtdog_lib.fit.coat import lift_common_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.ground import to_world
from rgbtdog_lib.fit.track import near
from rgbtdog_lib.labels.records import Record, check_photo, pictures_of, read_coco
from rgbtdog_lib.labels.regions import guessed_regions
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.report.pictures import evenly
from rgbtdog_lib.store.errors import InputError, log, one_of
from rgbtdog_lib.store.images import Picture

FOR_THE_COAT = 8  # pictures of one dog, at most, that its coat is lifted from
RELAXED_TAIL = 0.3  # radians above the rest pose's


class Viewpoint(NamedTuple):
    """Where a photo was taken from."""

    camera: Camera
    turn: Rotation  # from its frame to the world's
    position: Float[np.ndarray, "3"]  # metres


def stood_up(fit: Fit) -> tuple[Dog, Viewpoint]:
    """A fitted dog above the world's origin, with the fit's floor at z = 0; and its camera there."""
    turn, position = to_world(fit.floor, fit.dog.translation)
    return fit.dog.moved(turn, position), Viewpoint(fit.camera, turn, position)


@dataclass(frozen=True, eq=False)
class Figurine:
    """What is exported."""

    dog: Dog
    atlas: Picture  # a UV map
    viewpoint: Viewpoint | None = None
    from_photos: bool = False  # its build or coat draws on what was learned from photos, which is non-commercial
    motion: Clip | None = None  # its own, if it was filmed

    def standing(self) -> Figurine:
        """In a neutral pose with its own ears, facing +X."""
        pose = carriage(lift=RELAXED_TAIL)
        pose[EARS] = self.dog.pose[EARS]
        return replace(
            self, dog=on_floor(grounded(self.dog.but(pose=pose, rotation=np.zeros(3)))), viewpoint=None, motion=None
        )


def breed_figurine(name: str, coat: str | None = None) -> Figurine:
    """An authored or a learned breed at its own height, in its own coat or in one of COATS."""
    name, dog = breed_named(name), Dog.of_breed(name)
    if name in BREEDS:
        return Figurine(on_floor(dog.with_height(BREEDS[name].height)), authored_atlas(coat or BREEDS[name].coat))
    breed = learned_breeds()[name]
    atlas = authored_atlas(coat) if coat else to_atlas(furred(breed.colours, dog.body), dog.body)
    return Figurine(on_floor(grounded(dog.with_height(breed.height))), atlas, from_photos=True)


def _chosen(folder: Path, number: int | None, track: int | None, images: Path | None) -> tuple[Record, list[Record]]:
    """The annotation that is asked for, and all of those of the same dog."""
    content = read_coco(folder, images)
    records = {record["id"]: record for record in content["annotations"] if "labels" in record}
    if not records or "images" not in content["info"]:
        raise InputError(f"{folder}: holds no fit; make one with `rgbtdog fit` or `rgbtdog predict --fit`")
    if number is not None and number not in records:
        some = ", ".join(map(str, list(records)[:8]))
        raise InputError(f"{folder}: has no fitted dog {number}; its first are {some}")
    lengths = Counter(record["track_id"] for record in records.values() if "track_id" in record)
    if track is not None and track not in lengths:
        raise InputError(f"{folder}: has no track {track}; it has {', '.join(map(str, sorted(lengths))) or 'none'}")

    if number is not None:
        track = records[number].get("track_id")
    elif track is None and lengths:
        track = max(lengths, key=lengths.__getitem__)
    if track is None:
        record = records[min(records) if number is None else number]
        return record, [record]
    same = [record for record in records.values() if record.get("track_id") == track]
    fullest = max(same, key=lambda record: (record["accepted"], -len(record.get("guessed", []))))
    return fullest if number is None else records[number], same


def _lifted(records: list[Record]) -> Texture:
    """One coat from some of these annotations of one dog: of the accepted ones, if there are any."""
    views = evenly([record for record in records if record["accepted"]] or records, FOR_THE_COAT)
    for record in views:
        check_photo(record)
    return lift_common_coat(zip(map(fit_of, views), pictures_of(views)))


def motion_of(records: list[Record]) -> Clip:
    """A track's annotations at an even rate. The dog stays above the origin: a moving camera hides its path."""
    times = []
    vectors: list[np.ndarray] = []
    for record in sorted(records, key=lambda record: record["image"]["time"]):
        dog, _ = stood_up(fit_of(record))
        if vectors:
            dog = dog.but(rotation=near(dog.rotation, vectors[-1][ROOT_ROTATION]))
        times.append(record["image"]["time"])
        vectors.append(dog.vector()[:FIRST_SHAPE])
    frames = [record["image"]["frame"] for record in records]
    count = max(frames) - min(frames) + 1
    even = make_interp_spline(times, vectors, k=1)(np.linspace(times[0], times[-1], count))
    shape = dog.shape if dog.body is Body.load() else Body.load().shape()  # a clip's performer has the shipped body
    fps = (count - 1) / (times[-1] - times[0])
    return Clip(f"track {records[0]['track_id']}", "video", fps, np.hstack([even, np.tile(shape, (count, 1))]))


def fitted_figurine(
    folder: Path,
    number: int | None = None,
    images: Path | None = None,
    coat: str | None = None,
    track: int | None = None,
) -> Figurine:
    """One dog of a folder that `fit` or `predict --fit` wrote: by its annotation's `number`, or a whole `track`.

    With neither, it is the longest track, or else the first dog. `images` is where the photos are, if they have moved.
    The coat is lifted from the photos, unless `coat` is one of COATS, or "fitted" for that of its γ.
    """
    record, same = _chosen(folder, number, track, images)
    fit = fit_of(record)
    if coat in COATS:
        atlas = authored_atlas(str(coat))
    elif coat:
        one_of("coat", coat, ("fitted", *COATS))
        own = Path(folder) / OWN_COATS
        atlas = to_atlas((CoatSpace.load(own) if own.exists() else CoatSpace.authored()).coat_of(fit.dog), fit.dog.body)
    else:
        atlas = to_atlas(_lifted(same), fit.dog.body)

    is_filmed = number is None and len(same) > 1 and all("time" in each["image"] for each in same)
    if is_filmed and (doubted := sum(not each["accepted"] for each in same)):
        log.warning("%d of the %d frames of track %d are not to be trusted", doubted, len(same), record["track_id"])
    elif not record["accepted"]:
        log.warning("dog %d is a rejected fit, and is probably wrong: %s", record["id"], record["reason"])
    if guessed := guessed_regions(fit.labels):
        log.info("Not seen in the photo, and so guessed: %s.", ", ".join(guessed))
    dog, viewpoint = stood_up(fit)
    return Figurine(dog, atlas, viewpoint, not coat or "score" in record, motion_of(same) if is_filmed else None)
