"""`rgbtdog predict`: label a folder of photos."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbtdog_lib.fit.batch import assumptions, fields_or_reason, height_or_assumed
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, STANFORD, THE_JOINTS, layout_named
from rgbtdog_lib.labels.records import Record, annotation, image_record, listed, write_coco
from rgbtdog_lib.learn.base import TASKS, Network
from rgbtdog_lib.learn.detector import detector, find_dogs
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import (
    BATCH,
    SURE,
    Prediction,
    predict,
    predict_many,
    predict_many_cropped,
    shows_a_dog,
)
from rgbtdog_lib.store.errors import InputError, log, name_each
from rgbtdog_lib.store.files import files_in, read_json, write_json
from rgbtdog_lib.store.images import Picture, is_photo, photo_size, photo_zoom, read_photo, write_image
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.progress import progress

BATCH_PHOTOS, BATCH_BYTES = 64, 100_000_000  # at most: enough to keep the workers busy, and seconds of work to lose
PER_PHOTO = 100  # DETR's most; annotation ids are 100 x the photo's id, plus the dog's place in it


class Photo(NamedTuple):
    """One of a folder's."""

    number: int  # its image's id
    name: str  # from that folder
    path: Path
    picture: Picture


@dataclass(frozen=True)
class Labeller:
    """How each photo is labelled."""

    network: Network
    layout: str | None  # whose keypoints are given too
    cropped: bool  # each photo is one dog
    settings: Settings | None  # of the fit, if there is one
    guesser: Guesser | None  # likewise
    height: float  # metres at the withers

    def find(self, photos: list[Picture]) -> list[list[tuple[Prediction, float]]]:
        """The dogs of each photo, with their scores from 0 to 1."""
        if self.cropped:
            dogs = predict_many_cropped([self.network], photos)
            return [[(dog, float(dog.confidence[THE_JOINTS].mean()))] if shows_a_dog(dog) else [] for dog in dogs]
        detections = [find_dogs(photo) for photo in photos]
        their_photos = [photo for photo, found in zip(photos, detections) for _ in found]
        predictions = iter(
            predict_many([self.network], their_photos, [box for found in detections for box, _ in found])
        )
        return [[(next(predictions), score) for _, score in found] for found in detections]

    def record(self, dog: Prediction, score: float, number: int, image: int, out: Path) -> Record:
        """One dog's annotation, without its fit. Its part map goes into `out`."""
        parts_file = f"parts/{number:06d}.png"
        write_image(out / parts_file, dog.parts)
        confidence = dog.confidence[THE_JOINTS]
        record = annotation(number, image, dog.joints, confidence > SURE, dog.parts > 0)
        record |= {"parts_file": parts_file, "score": round(score, 4), "keypoint_scores": listed(confidence, 3)}
        if self.layout:
            record["source_keypoints"] = listed(dog.keypoints[layout_named(self.layout).indices])
        return record

    def chunks(self, photos: list[Photo], out: Path) -> list[Record]:
        """The `images` and `annotations` of each photo. Their dogs are fitted together, on every core."""
        chunks, to_fit = [], []
        for photo, dogs in zip(photos, self.find([photo.picture for photo in photos])):
            height, width, _ = photo.picture.shape
            image, records = image_record(photo.number, photo.name, (width, height), photo.path), []
            for number, (dog, score) in enumerate(dogs, PER_PHOTO * photo.number):
                records.append(self.record(dog, score, number, photo.number, out))
                if self.settings:
                    labels = dog.labels(photo.name, STANFORD).but(zoom=photo_zoom(photo.path))
                    to_fit.append((labels, dog.impression(self.guesser)))
            chunks.append({"images": [image], "annotations": records})

        if self.settings:
            tasks = [to_fit[first : first + BATCH] for first in range(0, len(to_fit), BATCH)]
            fit = partial(fields_or_reason, settings=self.settings, height=self.height)
            records = [record for chunk in chunks for record in chunk["annotations"]]
            for record, fields in zip(records, chain.from_iterable(mapped(fit, tasks, None))):
                record |= fields
        return chunks


def _batches(folder: Path, paths: list[Path], indices: Iterable[int]) -> Iterator[list[Photo]]:
    """The readable ones of these photos, some at a time."""
    batch = []
    for index in indices:
        path = paths[index]
        try:
            batch.append(Photo(index + 1, path.relative_to(folder).as_posix(), path, read_photo(path)))
        except InputError as error:
            log.warning("skipped %s", error)
        if len(batch) == BATCH_PHOTOS or sum(photo.picture.nbytes for photo in batch) > BATCH_BYTES:
            yield batch
            batch = []
    yield batch


def _photos_in(folder: Path, out: Path) -> list[Path]:
    """Its photos, other than our own output. Every other file is named."""
    files = [path for path in files_in(folder) if out not in path.parents]
    if any(map(is_photo, files)):
        name_each("skipped, not a photo that we read", [path for path in files if not is_photo(path)])
    return list(filter(is_photo, files))


def predict_all(
    source: Path,
    out: Path,
    weights: Path | str = "head",
    layout: str | None = None,
    cropped: bool = False,
    fit: bool = False,
    height: float | None = None,
    settings: Settings | None = None,
) -> Path:
    """Write `out`/annotations.json for a photo or a folder, and return `out`. Unreadable photos are named."""
    source = Path(source).resolve()
    network, settings = load_network(weights), settings or Settings()
    guesser = Guesser.load() if fit and isinstance(network, Head) else None
    labeller = Labeller(network, layout, cropped, settings if fit else None, guesser, height_or_assumed(height))
    layout_named(layout or "rgbtdog")
    if network.tasks != TASKS:
        raise InputError(f"{weights}: was trained for {network.tasks[0]} alone")
    if height is not None and not fit:
        raise InputError("--height needs --fit")
    folder, photos = (source, _photos_in(source, Path(out).resolve())) if source.is_dir() else (source.parent, [source])
    if not photos:
        raise InputError(f"{source}: holds no photos")
    if len(photos) == 1:
        photo_size(photos[0])

    # Fetch the models before anything is written.
    predict([network], np.zeros((1, 1, 3), np.uint8), np.array([0, 0, 1, 1]))
    if not cropped:
        detector()

    names = [path.relative_to(folder).as_posix() for path in photos]
    inputs: Record = {"set_of_photos": list(zip(names, photos)), "weights": network.hash, "layout": layout}
    inputs |= {"cropped": cropped, "fit": fit, "height": height, "prior": settings.prior.hash if fit else None}
    with job(out, (predict_all, type(network)), command="predict", **inputs) as claim:
        if claim.done:
            return claim.folder
        chunks, left = claim.unfinished(range(len(photos)))
        for batch in _batches(folder, photos, progress([index for _, index in left], "predicting")):
            for photo, chunk in zip(batch, labeller.chunks(batch, claim.folder)):
                write_json(chunks[photo.number - 1], chunk)
                if not chunk["annotations"]:
                    log.warning("%s: no dog found", photo.name)
        chunks = [chunk for chunk in chunks if chunk.exists()]
        if not chunks:
            raise InputError(f"{source}: none of its photos can be read")
        info: Record = {"description": "Model-labelled: a network's predictions", "network": network.hash}
        if fit:
            info |= {"prior": settings.prior.hash, "assumed": assumptions(settings, height)}
        if guesser:
            info["guesser"] = guesser.hash
        write_coco(claim.folder, map(read_json, chunks), JOINT_LAYOUT, settings.body, folder, **info)
    return claim.folder
