"""Stanford Dogs: crops of 120 breeds with no keypoints, a few of which have a posture."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import read_text
from rgbtdog_lib.store.images import Picture, read_photo

FOLDER = "stanford_dogs"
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
