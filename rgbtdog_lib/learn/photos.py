"""`rgbtdog predict`: label a folder of photos."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from tqdm import tqdm

from rgbtdog_lib.fit.batch import assumptions, fit_fields, height_or_assumed
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, STANFORD, layout_named
from rgbtdog_lib.labels.writers import Record, annotation, image_record, listed, write_coco
from rgbtdog_lib.learn.networks import TASKS, Head, Network, backbone_features, load_network
from rgbtdog_lib.learn.prediction import SURE, find_dogs, predict, predict_cropped, shows_a_dog
from rgbtdog_lib.store.errors import InputError, log, name_each
from rgbtdog_lib.store.files import files_in, fingerprint, read_json, write_json
from rgbtdog_lib.store.images import is_photo, photo_size, read_photo, write_image
from rgbtdog_lib.store.jobs import job

PER_PHOTO = 100  # DETR's most; annotation ids are 100 x the photo's id, plus the dog's place in it


def _label(
    photo: np.ndarray,
    image: Record,
    network: Network,
    out: Path,
    layout: str | None,
    cropped: bool,
    height: float | None,
) -> list[Record]:
    if cropped:
        whole = predict_cropped([network], photo)
        found = [(whole, float(whole.confidence[:43].mean()))] if shows_a_dog(whole) else []
    else:
        found = [(predict([network], photo, box), score) for box, score in find_dogs(photo)]
    records = []
    for number, (dog, score) in enumerate(found, PER_PHOTO * image["id"]):
        name, confidence = f"parts/{number:06d}.png", dog.confidence[:43]
        write_image(out / name, dog.parts)
        record = annotation(number, image["id"], dog.keypoints[:43], confidence > SURE, dog.parts > 0, parts_file=name)
        record |= {"score": round(score, 4), "keypoint_scores": listed(confidence, 3)}
        if layout:
            record["source_keypoints"] = listed(dog.keypoints[layout_named(layout).indices])
        if height:
            try:
                record |= fit_fields(fit_dog(dog.labels(image["file_name"], STANFORD)), height)
            except InputError as error:
                record |= {"accepted": False, "reason": str(error)}
        records.append(record)
    return records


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
) -> None:
    """Write `out`/annotations.json for a photo or a folder. Unreadable photos are named and skipped."""
    source, network, metres = Path(source).resolve(), load_network(weights), height_or_assumed(height)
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
    if isinstance(network, Head):
        backbone_features(np.zeros((1, Head.size, Head.size, 3), np.uint8))
    if not cropped:
        find_dogs(np.zeros((32, 512, 3), np.uint8))
    key = fingerprint([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in photos])
    trained = fingerprint(*(value.cpu().numpy() for value in network.state_dict().values()))
    with job(
        out, command="predict", photos=key, weights=trained, layout=layout, cropped=cropped, fit=fit, height=height
    ) as claim:
        if claim.done:
            return
        chunks, left = claim.unfinished(list(enumerate(photos, 1)))
        for chunk, (number, path) in tqdm(left, "predicting", leave=False, disable=None):
            try:
                photo = read_photo(path)
            except InputError as error:
                log.warning("skipped %s", error)
                continue
            image = image_record(number, path.relative_to(folder).as_posix(), *photo.shape[1::-1])
            records = _label(photo, image, network, claim.folder, layout, cropped, metres if fit else None)
            write_json(chunk, {"images": [image], "annotations": records})
            if not records:
                log.warning("%s: no dog found", image["file_name"])
        if not any(chunk.exists() for chunk in chunks):
            raise InputError(f"{source}: none of its photos can be read")
        info: Record = {
            "description": "Model-labelled: a network's predictions",
            "images": str(folder),
            "network": trained,
        }
        if fit:
            info |= {"prior": Settings().prior.hash, "assumed": assumptions(Settings(), height)}
        write_coco(claim.folder, (read_json(chunk) for chunk in chunks if chunk.exists()), JOINT_LAYOUT, **info)
