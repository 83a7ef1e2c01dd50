"""Fit every dog of a labelled set into an output folder, and read the fits back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import N_JOINTS
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.fit.fitting import Fit, check_labels, fit_dog
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.track import Sighting, fit_sequence
from rgbtdog_lib.labels import records
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT
from rgbtdog_lib.labels.records import Record, annotation, image_record, listed
from rgbtdog_lib.labels.regions import guessed_regions
from rgbtdog_lib.store.errors import InputError, within
from rgbtdog_lib.store.files import read_json
from rgbtdog_lib.store.images import photo_size, write_image
from rgbtdog_lib.store.jobs import job

ASSUMED_HEIGHT = 0.5  # metres at the withers: a middle-sized dog
HEIGHTS = (0.05, 2)  # metres; beyond these, the unit must be wrong
OWN_COATS = "coats.npz"  # beside the annotations, if γ is not in the authored space


class Entry(NamedTuple):
    """One dog of a set."""

    number: int  # its annotation's id
    image: int  # its photo's id
    labels: LabelledDog
    track: int | None  # the number of its video, if it is a frame of one


def fittable(labels: LabelledDog) -> LabelledDog:
    """The labels as they lie on their photo, if they can be fitted to it."""
    labels = labels.on_photo()
    check_labels(labels)
    return labels


def check_any_fittable(dogs: Sequence[LabelledDog]) -> None:
    """If not one dog can be fitted, the first one's fault is the error."""
    faults = []
    for dog in dogs:
        try:
            fittable(dog)
            return
        except InputError as error:
            faults.append(error)
    raise faults[0] if faults else InputError("no dogs to fit")


def height_or_assumed(height: float | None) -> float:
    """Metres at the withers."""
    metres = ASSUMED_HEIGHT if height is None else height
    within("height, in metres", metres, *HEIGHTS)
    return metres


def assumptions(settings: Settings, height: float | None) -> dict[str, float]:
    """A photo does not give the dog's size, and gives the focal length only if its EXIF has it."""
    return {"focal_length_over_longer_side": settings.zoom} | ({} if height else {"height_m": ASSUMED_HEIGHT})


def fit_fields(fit: Fit, height: float) -> Record:
    """What a fit adds to an annotation, for a dog this many metres high. `fit_of` reads it back."""
    scaled = fit.with_height(height)
    return {
        **records.model_fields(scaled.dog, fit.camera, scaled.floor),
        "accepted": fit.reason is None,
        **({"reason": fit.reason} if fit.reason else {}),
        "guessed": guessed_regions(fit.labels),
        "strain": round(fit.strain, 2),
        "pck": round(float(np.nan_to_num(fit.pck)), 2),  # a video's frame may have no sure keypoint
        "iou": None if fit.labels.mask is None else round(fit.iou, 2),
        **records.label_fields(fit.labels),
    }


def fields_or_reason(dog: Sighting, shape: Shape | None, settings: Settings, height: float) -> Record:
    """The `fit_fields` of a dog, or else why it could not be fitted. A given shape is kept."""
    try:
        return fit_fields(fit_dog(dog.labels, settings, shape, dog.impression), height)
    except InputError as error:
        return {"accepted": False, "reason": str(error)}


def fit_of(record: Record) -> Fit:
    """The fit in an annotation from `read_coco`."""
    dog, camera = records.dog_of(record)
    floor = Floor(**record["floor"]) if "floor" in record else None  # version 1 kept none
    return Fit(records.labels_of(record), camera, [dog], floor, record.get("strain", 0.0))


def read_fits(folder: Path, images: Path | str | None = None) -> list[Fit]:
    """Every fit in a folder, rejected ones too. `images` is where its photos are, if they have moved."""
    return [fit_of(record) for record in records.read_coco(folder, images)["annotations"] if "labels" in record]


def tally(annotations: Sequence[Record]) -> Counter[str]:
    """How many fits were accepted, and how many dropped for each reason."""
    return Counter(
        record.get("reason", "accepted").split(":")[0] if "parameters" in record else "could not be fitted"
        for record in annotations
    )


def _not_fitted(entry: Entry, reason: str) -> tuple[Record, Record]:
    """An image and an empty annotation, so that the ids still follow the label file."""
    labels, size = entry.labels, (1, 1)
    with suppress(InputError):
        size = photo_size(labels.photo) if labels.photo else size
    nowhere = np.full((N_JOINTS, 2), -1)
    record = annotation(entry.number, entry.image, nowhere, np.zeros(N_JOINTS, bool), np.zeros(size[::-1], bool))
    record |= {"keypoints": [0, 0, 0] * N_JOINTS, "source_keypoints": [[0, 0]] * len(labels.xy)}
    return image_record(entry.image, labels.file_name, size), record | {"accepted": False, "reason": reason}


def _fitted(entry: Entry, fit: Fit, out: Path, height: float) -> tuple[Record, Record]:
    seen, parts_file = fit.rendering, f"parts/{entry.number:06d}.png"
    write_image(out / parts_file, seen.parts)
    record = annotation(entry.number, entry.image, seen.keypoints_2d, seen.visible, seen.silhouette)
    record |= {"parts_file": parts_file, "source_keypoints": listed(fit.keypoints), **fit_fields(fit, height)}
    if outside := int(entry.labels.visible.sum() - fit.labels.visible.sum()):
        record["keypoints_outside"] = outside
    image = image_record(entry.image, fit.labels.file_name, (fit.camera.width, fit.camera.height), fit.labels.photo)
    if entry.track:
        record["track_id"] = entry.track
    if fit.labels.frame is not None:
        image |= {"frame": fit.labels.frame, "time": fit.labels.time}
    return image, record


def _fit_group(group: list[Entry], out: Path, settings: Settings, height: float) -> Record:
    """One dog, or the frames of one video."""
    usable, results = {}, []
    for entry in group:
        try:
            usable[entry] = fittable(entry.labels)
        except InputError as error:
            results.append(_not_fitted(entry, str(error)))
    fits = fit_sequence(list(usable.values()), settings)
    results += [_fitted(entry, fit, out, height) for entry, fit in zip(usable, fits)]
    images, annotations = zip(*sorted(results, key=lambda result: result[1]["id"]))
    return {"images": images, "annotations": annotations}


def _photo_folder(dogs: Sequence[LabelledDog]) -> Path:
    """The folder that their file names start from."""
    for dog in dogs:
        name = PurePath(dog.file_name)
        if dog.photo and not name.is_absolute():
            return dog.photo.parents[len(name.parts) - 1]
    return Path()


def fit_all(
    dogs: Sequence[LabelledDog],
    settings: Settings | None = None,
    *,
    out: Path,
    height: float | None = None,
    **where: Any,
) -> Path:
    """Write `out`/annotations.json with one annotation for each dog, in order, fitted or not. Returns `out`.

    `height` is the dogs' height at the withers in metres. `where` takes `jobs` or `scheduler`.
    """
    settings = settings or Settings()
    metres = height_or_assumed(height)
    check_any_fittable(dogs)
    image_ids = {name: number for number, name in enumerate(dict.fromkeys(dog.file_name for dog in dogs), 1)}
    track_ids = {name: number for number, name in enumerate(dict.fromkeys(d.sequence for d in dogs if d.sequence), 1)}
    groups: dict[Any, list[Entry]] = {}
    for number, dog in enumerate(dogs, 1):
        entry = Entry(number, image_ids[dog.file_name], dog, track_ids.get(dog.sequence or ""))
        groups.setdefault(dog.sequence or number, []).append(entry)

    given = [(d.file_name, d.layout.keypoints, d.xy, d.visible, d.size, d.box, d.sequence) for d in dogs]
    inputs = {
        "set_of_labels": given,
        "set_of_photos": [dog.photo for dog in dogs],
        "set_of_masks": [dog.segmentation for dog in dogs],
        **{setting.name: getattr(settings, setting.name) for setting in fields(settings)},
    }
    with job(out, fit_all, command="fit", **inputs, height=height) as claim:
        if not claim.done:
            task = partial(_fit_group, out=claim.folder, settings=settings, height=metres)
            chunks = claim.chunks(task, list(groups.values()), "fitting", **where)
            info: Record = {"description": "Model-labelled: fits to people's labels", "prior": settings.prior.hash}
            info |= {"assumed": assumptions(settings, height), "images": _photo_folder(dogs)}
            if settings.coats:
                settings.coats.save(claim.folder / OWN_COATS)
            records.write_coco(claim.folder, map(read_json, chunks), JOINT_LAYOUT, settings.body, **info)
    return claim.folder
