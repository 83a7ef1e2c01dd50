"""Stanford Dogs: crops of 120 breeds with no keypoints, a few of which have a posture."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import ASSETS, read_json, read_text, write_text
from rgbtdog_lib.store.images import Picture, opened, read_photo, write_image
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.progress import progress

FOLDER = "stanford_dogs"
STORED_SIDE = 224  # pixels
COLUMNS = ("file", "breed", "split", "width", "height", "x", "y", "w", "h", "posture")  # of index.csv
POSTURES = {"Parado": "stand", "Sentado": "sit", "Tumbado": "lie", "Otro": "other"}  # as their author names them
LONGER_SIDE = 256  # pixels: a little over the 224 that are stored, and over what a network's crop shows of a box


@dataclass(frozen=True)
class BreedPhoto:
    """One dog's tight box, cut out of its photo."""

    path: Path  # stored squashed to a square
    breed: str  # in lower case, with underscores
    split: str
    aspect: float  # the box's width over its height
    posture: str  # stand, sit, lie or other; or empty, if no one said

    def picture(self) -> Picture:
        """With the squashing undone."""
        size = np.array([self.aspect, 1]) * LONGER_SIDE / max(self.aspect, 1)
        width, height = np.rint(size).astype(int).tolist()
        return np.array(Image.fromarray(read_photo(self.path)).resize((width, height), Image.Resampling.BICUBIC))


def breed_photos(photos: Path, *splits: str) -> list[BreedPhoto]:
    """Those of these splits, from the data's folder of `photos`."""
    index = photos / FOLDER / "index.csv"
    with reading(index, "the index of Stanford Dogs' crops"):
        return [
            BreedPhoto(
                path=index.parent / row["file"],
                breed=row["breed"].lower().replace("-", "_"),
                split=row["split"],
                aspect=float(row["w"]) / float(row["h"]),
                posture=row["posture"],
            )
            for row in csv.DictReader(read_text(index).splitlines())
            if row["split"] in splits
        ]


def write_pictures(photos: Sequence[BreedPhoto], *, out: Path) -> Path:
    """Each one's `picture` in `out`/photos, which is returned: a folder of unlabelled dogs, as anyone might have."""
    with job(out, write_pictures, set_of_photos=list(photos)) as claim:
        for photo in [] if claim.done else progress(photos, "copying photos"):
            write_image(claim.folder / "photos" / photo.path.name, photo.picture(), 95)
    return claim.folder / "photos"


@cache
def crop_splits() -> dict[str, str]:
    """train, val or test for each photo of which we use a crop, by its name without the suffix."""
    rows = csv.DictReader(read_text(ASSETS / "split_stanford_dogs.csv").splitlines())
    return {f"{row['synset']}_{number}": row["split"] for row in rows for number in row["numbers"].split()}


def _cut(photo: Path, boxes: Path, crop: Path) -> list[int]:
    """Write the crop of the photo's first box. Returns the photo's size, and that box."""
    with reading(boxes, "a Stanford Dogs annotation"):
        corners = {side.tag: int(side.text or "") for side in ElementTree.parse(boxes).findall("object/bndbox")[0]}
        left, top, right, bottom = (corners[name] for name in ("xmin", "ymin", "xmax", "ymax"))
    with opened(photo) as image:  # the boxes are on the stored pixels, whatever EXIF says
        cut = image.convert("RGB").crop((left, top, right, bottom))
    write_image(crop, np.array(cut.resize((STORED_SIDE, STORED_SIDE))))
    return [*image.size, left, top, right - left, bottom - top]


def cut_downloads(folder: Path) -> None:
    """Make `folder`'s crops and, last, its index, from the official archives in `folder`/downloads."""
    downloads, table = folder / "downloads", io.StringIO()
    postures = {name: word for path in downloads.glob("postures_*.json") for name, word in read_json(path).items()}
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(COLUMNS)
    photos = [photo for photo in sorted(downloads.glob("photos/Images/*/*.jpg")) if photo.stem in crop_splits()]
    for photo in progress(photos, "cutting crops"):
        group = photo.parent.name  # the synset, a hyphen, and the breed
        file = f"crops/{group}/{photo.name}"
        numbers = _cut(photo, downloads / "boxes/Annotation" / group / photo.stem, folder / file)
        posture = POSTURES.get(postures.get(photo.name, ""), "")
        writer.writerow([file, group.partition("-")[2], crop_splits()[photo.stem], *numbers, posture])
    write_text(folder / "index.csv", table.getvalue())
