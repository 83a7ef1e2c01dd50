"""`rgbtdog predict`: label a folder of photos."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.capture.labeller import PER_PHOTO, Labeller
from rgbtdog_lib.fit.batch import fields_or_reason
from rgbtdog_lib.fit.fitting import is_fittable
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.track import Sighting, common_shape
from rgbtdog_lib.labels.layouts import STANFORD
from rgbtdog_lib.labels.records import Record, image_record
from rgbtdog_lib.learn.base import at_once
from rgbtdog_lib.learn.prediction import BATCH, Prediction
from rgbtdog_lib.report.pictures import evenly
from rgbtdog_lib.store.errors import InputError, log, name_each
from rgbtdog_lib.store.files import files_in, write_json
from rgbtdog_lib.store.images import Picture, is_photo, photo_size, photo_zoom, read_photo
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.parallel import mapped

BATCH_BYTES = 100_000_000  # of decoded photos, past which a batch is cut short
A_TASK = 2 * BATCH  # photos that a worker is handed at a time, with its copy of the networks
FEW = 32  # photos: up to so many are done sooner here than by workers, which must each load the models first
FOR_THE_BUILD = 16  # photos of one dog, at most, that settle its build

Dogs = list[tuple[Prediction, float]]  # of one photo, with their scores


class Waiting(NamedTuple):
    """A photo that is still to be labelled."""

    photo: Path
    chunk: Path  # the JSON file of its result


class Photo(NamedTuple):
    """One of a folder's."""

    number: int  # its image's id
    name: str  # from that folder
    path: Path
    picture: Picture


def _sighting(labeller: Labeller, photo: Photo, dog: Prediction) -> Sighting:
    labels = dog.labels(photo.name, STANFORD).but(zoom=photo_zoom(photo.path))
    return Sighting(labels, dog.impression(labeller.guesser))


def _largest(dogs: Dogs) -> int | None:
    """Which of a photo's dogs it was taken of."""
    return max(range(len(dogs)), key=lambda index: np.count_nonzero(dogs[index][0].parts), default=None)


def _chunk(labeller: Labeller, photo: Photo, dogs: Dogs, out: Path, shape: Shape | None) -> Record:
    """The `images` and `annotations` of one photo. With a `shape`, its largest dog has that, and is track 1."""
    records = []
    for place, (dog, score) in enumerate(dogs):
        record = labeller.record(dog, score, PER_PHOTO * photo.number + place, photo.number, out)
        is_the_one = shape is not None and place == _largest(dogs)
        if is_the_one:
            record["track_id"] = 1
        if labeller.settings:
            sighting = _sighting(labeller, photo, dog)
            record |= fields_or_reason(sighting, shape if is_the_one else None, labeller.settings, labeller.height)
        records.append(record)
    height, width, _ = photo.picture.shape
    return {"images": [image_record(photo.number, photo.name, (width, height), photo.path)], "annotations": records}


def _label(labeller: Labeller, folder: Path, out: Path, shape: Shape | None, task: dict[int, Waiting]) -> list[str]:
    """Write the chunk of each of some photos, by number. Returns what the user should be told of them."""
    warnings: list[str] = []
    for photos in _batches(folder, {number: each.photo for number, each in task.items()}, warnings):
        for photo, dogs in zip(photos, labeller.find([photo.picture for photo in photos])):
            write_json(task[photo.number].chunk, _chunk(labeller, photo, dogs, out, shape))
            if not dogs:
                warnings.append(f"{photo.name}: no dog found")
    return warnings


def _one_shape(labeller: Labeller, settings: Settings, folder: Path, paths: list[Path]) -> Shape:
    """The build of the dog that these photos were taken of."""
    sightings = []
    for photos in _batches(folder, dict(enumerate(evenly(paths, FOR_THE_BUILD))), []):
        for photo, dogs in zip(photos, labeller.find([photo.picture for photo in photos])):
            if (largest := _largest(dogs)) is not None:
                sightings.append(_sighting(labeller, photo, dogs[largest][0]))
    if not (sightings := [each for each in sightings if is_fittable(each.labels)]):
        raise InputError(f"{folder}: no dog can be fitted in its photos")
    return common_shape(sightings, settings)


def _batches(folder: Path, paths: dict[int, Path], warnings: list[str]) -> Iterator[list[Photo]]:
    """The readable ones of these numbered photos, some at a time. Each other one adds to `warnings`."""
    batch = []
    for number, path in paths.items():
        try:
            batch.append(Photo(number, path.relative_to(folder).as_posix(), path, read_photo(path)))
        except InputError as error:
            warnings.append(f"skipped {error}")
        if sum(photo.picture.nbytes for photo in batch) > BATCH_BYTES:
            yield batch
            batch = []
    yield batch


def _photos_in(folder: Path, out: Path) -> list[Path]:
    """Its photos, other than our own output. Every other file is named."""
    files = [path for path in files_in(folder) if out not in path.parents]
    if any(map(is_photo, files)):
        name_each("skipped, not a photo that we read", [path for path in files if not is_photo(path)])
    return list(filter(is_photo, files))


def predict_all(source: Path, out: Path, same_dog: bool = False, **options: Any) -> Path:
    """Write `out`/annotations.json for a photo or a folder, and return `out`. Unreadable photos are named.

    With `same_dog`, the largest dogs of all the photos share one build. `options` are those of `Labeller.of`.
    """
    source, labeller = Path(source).resolve(), Labeller.of(**options)
    if same_dog and not labeller.settings:
        raise InputError("--same-dog needs --fit")
    folder, photos = (source, _photos_in(source, Path(out).resolve())) if source.is_dir() else (source.parent, [source])
    if not photos:
        raise InputError(f"{source}: holds no photos")
    if len(photos) == 1:
        photo_size(photos[0])
    labeller.fetch_models()

    named = [(path.relative_to(folder).as_posix(), path) for path in photos]
    inputs = {"set_of_photos": named, **labeller.inputs} | {"same_dog": same_dog or None}
    with job(out, (predict_all, type(labeller.network)), command="predict", **inputs) as claim:
        if claim.done:
            return claim.folder
        shape = _one_shape(labeller, labeller.settings, folder, photos) if same_dog and labeller.settings else None
        chunks, left = claim.unfinished(list(enumerate(photos, 1)))
        waiting = [(number, Waiting(photo, chunk)) for chunk, (number, photo) in left]
        tasks = [dict(waiting[first : first + A_TASK]) for first in range(0, len(waiting), A_TASK)]
        label = partial(_label, labeller, folder, claim.folder, shape)
        for warnings in mapped(label, tasks, "predicting", at_once() if len(photos) > FEW else 1):
            for warning in warnings:
                log.warning("%s", warning)
        chunks = [chunk for chunk in chunks if chunk.exists()]
        if not chunks:
            raise InputError(f"{source}: none of its photos can be read")
        labeller.write(claim.folder, chunks, folder)
    return claim.folder
