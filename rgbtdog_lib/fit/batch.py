"""Fit every dog of a labelled set into an output folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.fit.fitting import Fit, check_labels, fit_sequence
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, Layout
from rgbtdog_lib.labels.mask_files import MaskFile
from rgbtdog_lib.labels.masks import encode_mask
from rgbtdog_lib.labels.writers import Record, annotation, dog_of, image_record, listed, model_fields, write_coco
from rgbtdog_lib.store.errors import InputError, within
from rgbtdog_lib.store.files import fingerprint, read_json
from rgbtdog_lib.store.images import photo_size, write_image
from rgbtdog_lib.store.jobs import job

ASSUMED_HEIGHT = 0.5  # metres at the withers
Numbered = tuple[int, int, LabelledDog]  # the annotation's id, the image's id, the labels


def fittable(labels: LabelledDog) -> LabelledDog:
    """The labels as they lie on their photo, if they can be fitted to it."""
    labels = labels.on_photo()
    check_labels(labels)
    return labels


def height_or_assumed(height: float | None) -> float:
    metres = ASSUMED_HEIGHT if height is None else height
    within("height, in metres", metres, 0.05, 2)
    return metres


def assumptions(settings: Settings, height: float | None) -> dict[str, float]:
    """One photo gives neither the focal length nor the dog's size."""
    return {"focal_length_over_longer_side": settings.zoom} | ({} if height else {"height_m": ASSUMED_HEIGHT})


def fit_fields(fit: Fit, height: float) -> Record:
    """What a fit adds to an annotation. `fit_of` reads it back."""
    labels = fit.labels
    return {
        **model_fields(fit.dog.with_height(height), fit.camera),
        "accepted": fit.reason is None,
        **({"reason": fit.reason} if fit.reason else {}),
        "pck": round(fit.pck, 2),
        "iou": None if labels.mask is None else round(fit.iou, 2),
        "labels": {
            "layout": [labels.layout.name, labels.layout.keypoints],
            "keypoints": listed(np.column_stack([labels.xy, labels.visible])),
            "box": None if labels.box is None else listed(labels.box),
            "segmentation": None if labels.mask is None else encode_mask(labels.mask),
        },
    }


def fit_of(record: Record) -> Fit:
    """The fit in an annotation from `read_coco`."""
    (dog, camera), stored = dog_of(record), record["labels"]
    layout = Layout(stored["layout"][0], tuple(stored["layout"][1]))
    labels = LabelledDog.of(
        record["image"]["file_name"],
        layout,
        stored["keypoints"],
        size=(camera.width, camera.height),
        box=stored["box"],
        segmentation=stored["segmentation"],
    )
    return Fit(labels, camera, [dog])


def _fit_group(group: list[Numbered], out: Path, settings: Settings, height: float) -> Record:
    usable: list[Numbered] = []
    chunk: Record = {"images": [], "annotations": []}
    for number, image, labels in group:
        try:
            usable.append((number, image, fittable(labels)))
        except InputError as error:
            try:
                size = photo_size(labels.photo) if labels.photo else (1, 1)
            except InputError:
                size = (1, 1)
            record = annotation(number, image, np.full((43, 2), -1), np.zeros(43, bool), np.zeros(size[::-1], bool))
            record |= {"keypoints": [0] * 129, "source_keypoints": [[0, 0]] * len(labels.xy)}
            chunk["annotations"].append(record | {"accepted": False, "reason": str(error)})
            chunk["images"].append(image_record(image, labels.file_name, *size))
    labelled = {number: labels.visible.sum() for number, _, labels in group}
    fits = fit_sequence([labels for _, _, labels in usable], settings)
    for (number, image, labels), fit in zip(usable, fits):
        seen, parts_file = fit.rendering, f"parts/{number:06d}.png"
        write_image(out / parts_file, seen.parts)
        record = annotation(number, image, seen.keypoints_2d, seen.visible, seen.silhouette, parts_file=parts_file)
        if outside := int(labelled[number] - labels.visible.sum()):
            record["keypoints_outside"] = outside
        chunk["annotations"].append(record | {"source_keypoints": listed(fit.keypoints)} | fit_fields(fit, height))
        chunk["images"].append(image_record(image, labels.file_name, fit.camera.width, fit.camera.height))
    chunk["annotations"].sort(key=lambda record: record["id"])
    return chunk


def fit_all(
    dogs: Sequence[LabelledDog],
    images: Path,
    out: Path,
    settings: Settings | None = None,
    height: float | None = None,
    **where: Any,
) -> None:
    """Write `out`/annotations.json with one annotation for each dog, in order, fitted or not.

    `height` is the dogs' height at the withers in metres. `where` takes `jobs` or `scheduler`.
    """
    settings, images, metres = settings or Settings(), Path(images).resolve(), height_or_assumed(height)
    if not images.is_dir():
        raise InputError(f"{images}: no such folder")
    check_any_fittable(dogs)
    names = {name: i for i, name in enumerate(dict.fromkeys(dog.file_name for dog in dogs), 1)}
    groups: dict[Any, list[Numbered]] = {}
    for number, dog in enumerate(dogs, 1):
        groups.setdefault(dog.sequence or number, []).append((number, names[dog.file_name], dog))
    given = [(d.file_name, d.layout.keypoints, d.xy.tolist(), d.visible.tolist(), d.box, d.segmentation) for d in dogs]
    files = [images / name for name in names] + [
        d.segmentation.path for d in dogs if isinstance(d.segmentation, MaskFile)
    ]
    options = {field.name: getattr(settings, field.name) for field in fields(settings)} | {"prior": settings.prior.hash}
    what = {"command": "fit", "labels": fingerprint(given), "images": images, "model": Body.load().hash}
    what["set of photos"] = fingerprint([file.is_file() and file.stat().st_size for file in files])
    with job(out, **what, **options, height=height) as claim:
        if claim.done:
            return
        task = partial(_fit_group, out=claim.folder, settings=settings, height=metres)
        chunks = claim.chunks(task, list(groups.values()), "fitting", **where)
        assumed = assumptions(settings, height)
        info = {"description": "Model-labelled: fits to people's labels", "images": str(images), "assumed": assumed}
        write_coco(claim.folder, map(read_json, chunks), JOINT_LAYOUT, prior=settings.prior.hash, **info)


def check_any_fittable(dogs: Sequence[LabelledDog]) -> None:
    """If not one dog can be fitted, the first one's fault is the error, and nothing is written."""
    faults = []
    for dog in dogs:
        try:
            fittable(dog)
            return
        except InputError as error:
            faults.append(error)
    raise faults[0] if faults else InputError("no dogs to fit")


def tally(records: Sequence[Record]) -> Counter[str]:
    """How many fits were accepted, and how many dropped for each kind of reason."""
    kinds = [r.get("reason", "accepted").split(":")[0] if "parameters" in r else "could not be fitted" for r in records]
    return Counter(kinds)
