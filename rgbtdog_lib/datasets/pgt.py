"""Write the pseudo ground truth (PGT) data set: real photos with the labels of their accepted fits."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.datasets.card import write_card
from rgbtdog_lib.fit.batch import fit_of, tally
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels import writers
from rgbtdog_lib.labels.formats.yolo import write_yolo_index, write_yolo_labels
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import layout_named
from rgbtdog_lib.labels.masks import Mask
from rgbtdog_lib.store.errors import InputError, one_of
from rgbtdog_lib.store.files import fingerprint, read_json
from rgbtdog_lib.store.images import read_photo, write_image
from rgbtdog_lib.store.jobs import job


def _near(mask: Mask, pixels: float) -> Mask:
    """What lies within this distance of the mask. A large photo is measured on a grid of about a megapixel."""
    step, (height, width) = max(int(mask.size**0.5 / 1000), 1), mask.shape
    coarse = ndimage.distance_transform_edt(~mask[::step, ::step]) < pixels / step
    return coarse.repeat(step, 0).repeat(step, 1)[:height, :width]


def pgt_parts(fit: Fit) -> np.ndarray:
    """The fit's part map, unknown where it disagrees with the mask or, with no mask, near its outline."""
    parts, drawn, labels = fit.rendering.parts.copy(), fit.rendering.silhouette, fit.labels
    if labels.mask is not None:
        parts[drawn != labels.mask] = UNKNOWN
        return parts
    inner = _near(~drawn, 0.025 * labels.scale)
    outer = _near(drawn, 0.25 * labels.scale)  # wide: fur, ears and tail are guesses
    (left, top), (right, bottom) = labels.extent[:2] - 2, labels.extent[:2] + labels.extent[2:] + 2
    y, x = np.ogrid[: len(parts), : parts.shape[1]]
    boxed = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)  # outside its box there is no dog
    parts[np.where(drawn, inner | ~boxed, outer & boxed)] = UNKNOWN
    return parts


def _write_photo(records: list[writers.Record], images: Path, out: Path, format: str, layout: str) -> writers.Record:
    source, chunk = records[0]["image"], []
    photo = read_photo(images / source["file_name"])
    if photo.shape[:2] != (source["height"], source["width"]):
        raise InputError(f"{images / source['file_name']}: its size has changed since it was fitted")
    image = {**source, "file_name": f"images/{source['id']:07d}.jpg", "source": source["file_name"]}
    write_image(out / image["file_name"], photo, 95)
    fits = [fit_of(record) for record in records]
    for record, fit in zip(records, fits):
        if record["accepted"]:
            parts, name = pgt_parts(fit), f"parts/{record['id']:07d}.png"
            for other in fits:
                parts[other.rendering.silhouette & (parts == 0)] = UNKNOWN
            write_image(out / name, parts)
            points = labelled_rendering("", fit.dog, fit.camera, fit.rendering.depth, layout_named(layout))
            new = writers.annotation(record["id"], image["id"], points.xy, points.visible, fit.rendering.silhouette)
            kept = ("keypoints_3d", "camera", "parameters", "labels")
            chunk.append(new | {"parts_file": name} | {key: record[key] for key in kept})
    if format == "yolo":
        write_yolo_labels(out, image, chunk)
    return {"images": [image], "annotations": chunk}


def write_pgt(
    fits: Path,
    out: Path,
    format: str = "coco",
    layout: str = "rgbtdog",
    only: Collection[str] | None = None,
    **where: Any,
) -> dict[str, int]:
    """Turn the folder that `fit` wrote into a training set. Returns how many were kept and dropped, by reason."""
    one_of("format", format, ("coco", "yolo"))
    keypoints, content = layout_named(layout), writers.read_coco(fits)
    records = [r for r in content["annotations"] if only is None or r["image"]["file_name"] in only]
    for record in records:
        if record.get("accepted") and not record["area"]:  # as `predict` once stored a photo of no dog
            record |= {"accepted": False, "reason": "no dog was seen"}
    photos: dict[int, list[writers.Record]] = {r["image_id"]: [] for r in records if r.get("accepted")}
    if not photos:
        raise InputError(f"{fits}: holds no accepted fit")
    for record in records:
        if "parameters" in record and record["image_id"] in photos:
            photos[record["image_id"]].append(record)
    counts, info = dict(tally(records)), content["info"]
    key = fingerprint(Path(fits) / "annotations.json", list(photos))
    with job(out, command="pgt", fits=key, format=format, layout=layout) as claim:
        if not claim.done:
            task = partial(_write_photo, images=Path(info["images"]), out=claim.folder, format=format, layout=layout)
            chunks = claim.chunks(task, list(photos.values()), "labelling photos", **where)
            about = {key: info[key] for key in ("description", "prior", "assumed")}
            writers.write_coco(claim.folder, map(read_json, chunks), keypoints, **about, counts=counts)
            if format == "yolo":
                write_yolo_index(claim.folder, keypoints, [f"images/{number:07d}.jpg" for number in photos])
            facts = {
                "format": format,
                "layout": layout,
                "pose prior": f"{info['prior']} (the default is non-commercial)",
            }
            write_card(
                claim.folder, "PGT: photos with model-labelled joints and parts", facts | counts, photos=len(photos)
            )
    return counts
