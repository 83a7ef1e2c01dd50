"""A picture of what was found in each photo."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.labels.records import IN_VIEW, Record, read_coco
from rgbtdog_lib.report.figurine import stood_up
from rgbtdog_lib.report.pictures import on_stage, tiled, with_keypoints, with_label, with_parts
from rgbtdog_lib.store.images import Picture, read_ids, read_photo, write_image
from rgbtdog_lib.store.parallel import mapped

LONGEST = 1000  # pixels of the photo's longer side, at most
PANEL = 240  # pixels on a side of each view of a 3D dog
WORTH_WORKERS = 30  # photos: fewer are drawn before more processes have started
MOST_ROWS = 4  # of those views, which is then about as high as the photo
SIDES = {"front": 0.0, "side": np.pi / 2}  # radians round from straight ahead of the dog


def _marked(photo: Picture, dogs: list[Record], folder: Path) -> Picture:
    small = Image.fromarray(photo)
    small.thumbnail((LONGEST, LONGEST))
    picture, zoom = np.array(small), small.width / photo.shape[1]
    for dog in dogs:
        parts = Image.fromarray(read_ids(folder / dog["parts_file"])).resize(small.size, Image.Resampling.NEAREST)
        picture = with_parts(picture, np.array(parts), opacity=0.45)
        points = np.reshape(dog["keypoints"], (-1, 3))
        picture = with_keypoints(
            picture, zoom * points[:, :2], points[:, 2] == IN_VIEW, span=zoom * max(dog["bbox"][2:])
        )
    for dog in dogs:
        picture = with_label(picture, f"id {dog['id']}", zoom * np.array(dog["bbox"][:2]))
    return picture


def _views(photo: Picture, record: Record) -> list[Picture]:
    fit = fit_of(record)
    (dog, _), coat = stood_up(fit), lift_coat(fit, photo)
    name = f"id {record['id']}" + ("" if record["accepted"] else ", rejected")
    return [with_label(on_stage(dog, coat, angle, PANEL), f"{name}: {side}") for side, angle in SIDES.items()]


def _write_overlay(task: tuple[list[Record], Path, PurePosixPath]) -> None:
    dogs, folder, name = task
    photo = read_photo(dogs[0]["photo"])
    pictures = [_marked(photo, dogs, folder)]
    if views := [view for dog in dogs if "parameters" in dog for view in _views(photo, dog)]:
        dogs_a_row = int(np.ceil(len(views) / len(SIDES) / MOST_ROWS))
        pictures.append(tiled(views, len(SIDES) * dogs_a_row))
    height = max(map(len, pictures))
    padded = [np.pad(each, [(0, height - len(each)), (0, 0), (0, 0)], constant_values=255) for each in pictures]
    write_image(folder / "overlays" / name, np.hstack(padded))


def write_overlays(folder: Path, images: Path | None = None) -> list[Record]:
    """`folder`/overlays: each photo with its dogs, under its own name. Returns the annotations.

    `images` is where the photos are.
    """
    records = read_coco(folder, images)["annotations"]
    photos = {name: list(dogs) for name, dogs in groupby(records, lambda record: record["image"]["file_name"])}
    names = {photo: PurePosixPath(photo).with_suffix(".jpg") for photo in photos}
    uses = Counter(str(name).lower() for name in names.values())
    for photo, name in names.items():
        if uses[str(name).lower()] > 1:  # a phone saves dog.heic beside dog.jpg
            names[photo] = name.with_name(f"{name.stem}-{photos[photo][0]['image_id']}.jpg")
    tasks = [(dogs, folder, names[photo]) for photo, dogs in photos.items()]
    for _ in mapped(_write_overlay, tasks, "drawing", jobs=None if len(tasks) > WORTH_WORKERS else 1):
        pass
    return records
