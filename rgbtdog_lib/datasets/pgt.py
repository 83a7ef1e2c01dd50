"""Write the pseudo ground truth (PGT) data set: real photos with the labels of their accepted fits."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8
from scipy import ndimage

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.datasets.card import write_card
from rgbtdog_lib.fit.batch import fit_of, tally
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.formats.yolo import write_yolo_index, write_yolo_labels
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import Layout, layout_named
from rgbtdog_lib.labels.masks import Mask
from rgbtdog_lib.labels.records import Record, annotation, check_photo, read_coco, write_coco
from rgbtdog_lib.labels.regions import guessed_regions, keypoints_in, parts_in
from rgbtdog_lib.store.errors import InputError, name_each, one_of
from rgbtdog_lib.store.files import read_json
from rgbtdog_lib.store.images import read_photo, write_image
from rgbtdog_lib.store.jobs import job

FORMATS = ("coco", "yolo")
# With no mask, this much of √area is unknown inside the fit's outline, and outside it, where fur, ears and tail
# may be anywhere.
INNER_BAND, OUTER_BAND = 0.025, 0.25
BOX_SLACK = 2  # pixels by which a labelled box may be too tight
GRID = 1000  # cells on a side, at most about, on which distances are measured
QUALITY = 95  # of the photos' copies


def _near(mask: Mask, pixels: float) -> Mask:
    """What lies within this distance of the mask."""
    step = max(int(mask.size**0.5 / GRID), 1)
    coarse = ndimage.distance_transform_edt(~mask[::step, ::step]) < pixels / step
    return coarse.repeat(step, 0).repeat(step, 1)[: mask.shape[0], : mask.shape[1]]


def pgt_parts(fit: Fit) -> UInt8[np.ndarray, "height width"]:
    """The fit's part map, unknown where it disagrees with the mask or, with no mask, near its outline."""
    parts, drawn, labels = fit.rendering.parts.copy(), fit.rendering.silhouette, fit.labels
    if labels.mask is not None:
        parts[drawn != labels.mask] = UNKNOWN
        return parts
    left, top = labels.extent[:2] - BOX_SLACK
    right, bottom = labels.extent[:2] + labels.extent[2:] + BOX_SLACK
    y, x = np.ogrid[: parts.shape[0], : parts.shape[1]]
    boxed = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)  # outside its box there is no dog
    parts[drawn & (_near(~drawn, INNER_BAND * labels.scale) | ~boxed)] = UNKNOWN
    parts[~drawn & _near(drawn, OUTER_BAND * labels.scale) & boxed] = UNKNOWN
    return parts


def _picture_name(image_id: int) -> str:
    return f"images/{image_id:07d}.jpg"


def _write_photo(records: list[Record], out: Path, format: str, layout: Layout, guesses: bool) -> Record:
    """One photo, and the labels of its accepted dogs."""
    source = records[0]["image"]
    image = {key: source[key] for key in ("id", "width", "height")}
    image |= {"file_name": _picture_name(source["id"]), "source": source["file_name"]}
    write_image(out / image["file_name"], read_photo(records[0]["photo"]), QUALITY)
    fits = [fit_of(record) for record in records]
    annotations = []
    for record, fit in zip(records, fits):
        if not record["accepted"]:
            continue
        parts, parts_file = pgt_parts(fit), f"parts/{record['id']:07d}.png"
        guessed = [] if guesses else guessed_regions(fit.labels)
        parts[np.isin(fit.rendering.parts, parts_in(guessed))] = UNKNOWN
        for other in fits:  # another dog is no background
            parts[other.rendering.silhouette & (parts == 0)] = UNKNOWN
        write_image(out / parts_file, parts)
        points = labelled_rendering("", fit.dog, fit.camera, fit.rendering.depth, layout)
        kept = {key: record[key] for key in ("keypoints_3d", "camera", "parameters", "labels")}
        kept |= {"floor": fit.floor.to_json(), "guessed": guessed, "parts_file": parts_file}
        unknown = keypoints_in(guessed)[layout.indices]
        silhouette = fit.rendering.silhouette
        annotations.append(
            annotation(record["id"], image["id"], points.xy, points.visible, silhouette, unknown, **kept)
        )
    if format == "yolo":
        write_yolo_labels(out, image, annotations)
    return {"images": [image], "annotations": annotations}


def _drop_unusable(records: list[Record]) -> list[InputError]:
    """Reject the fits that show no dog, or whose photo is not as it was. Returns the faults of those photos."""
    faults = []
    for record in records:
        if record.get("accepted") and not record["area"]:  # as version 1 stored a photo of no dog
            record |= {"accepted": False, "reason": "no dog was seen"}
        if record.get("accepted"):
            try:
                check_photo(record)
            except InputError as error:
                faults.append(error)
                record |= {"accepted": False, "reason": "the photo has changed or is gone"}
    return faults


def write_pgt(
    fits: Path,
    images: Path | str | None = None,
    *,
    out: Path,
    format: str = "coco",
    layout: str = "rgbtdog",
    guesses: bool = False,
    **where: Any,
) -> Path:
    """Turn the folder that `fit` wrote into a training set, `out`. Its `info` has the `counts` kept and dropped.

    Regions that the fit could only guess are left unlabelled, unless `guesses`.
    `images` is where the photos are, if they have moved. `where` takes `jobs` or `scheduler`.
    """
    one_of("format", format, FORMATS)
    keypoints, content = layout_named(layout), read_coco(fits, images)
    records, info = content["annotations"], content["info"]
    if "tracks" in info:
        raise InputError(f"{fits}: holds a video's fits; save its frames as photos, and `predict` those")
    faults = _drop_unusable(records)
    by_photo: dict[int, list[Record]] = {record["image_id"]: [] for record in records if record.get("accepted")}
    if not by_photo:
        raise faults[0] if faults else InputError(f"{fits}: holds no accepted fit")
    for record in records:
        if "parameters" in record and record["image_id"] in by_photo:
            by_photo[record["image_id"]].append(record)

    photos = [group[0]["photo"] for group in by_photo.values()]
    inputs = {"set_of_fits": Path(fits) / "annotations.json", "set_of_photos": photos}
    with job(out, write_pgt, command="pgt", **inputs, format=format, layout=layout, guesses=guesses) as claim:
        name_each("left out", faults)
        if claim.done:
            return claim.folder
        task = partial(_write_photo, out=claim.folder, format=format, layout=keypoints, guesses=guesses)
        chunks = claim.chunks(task, list(by_photo.values()), "labelling photos", **where)
        counts = dict(tally(records))
        about = {key: info[key] for key in ("description", "prior", "assumed")}
        body = records[0]["body"]
        write_coco(claim.folder, map(read_json, chunks), keypoints, body, **about, counts=counts)
        if format == "yolo":
            write_yolo_index(claim.folder, keypoints, list(map(_picture_name, by_photo)))
        facts = {"labels": info["description"], "format": format, "layout": layout}
        facts |= {"pose prior": f"{info['prior']} (the default is non-commercial)"}
        title = "PGT: photos with model-labelled joints and parts"
        write_card(claim.folder, title, facts | counts, body, photos=len(photos))
    return claim.folder
