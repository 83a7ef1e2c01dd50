"""The real photos of the data folder, with their labels and their split."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.readers import read_labels
from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import ASSETS, read_text
from rgbtdog_lib.store.images import photo_size, photos_in, read_ids

# The parts that PASCAL-Part and we both have. Its .mat files' names, and its PNGs' class numbers.
COARSE = ("background", "torso", "leg", "tail", "head", "ear")
_PASCAL = {"torso": 1, "neck": 1, "leg": 2, "pa": 2, "tail": 3, "head": 4, "muzzle": 4, "ear": 5}
_PASCAL_116 = {60: 3, 61: 4, 62: 4, 63: 1, 64: 1, 65: 2, 66: 4, 67: 2, 68: 5, 69: 4}
TO_COARSE = np.array([0, 1, *[2] * 16, 3, 1, 4, 4, 5, 5, 4, 4], np.uint8)


@cache
def splits(present: bool = False) -> dict[str, str]:
    """train, val or test for each photo, by its path under `photos/`; or only for those that are `present` there."""
    rows = csv.DictReader(read_text(ASSETS / "split.csv").splitlines())
    return {row["photo"]: row["split"] for row in rows if row["photo_present"] == "1" or not present}


@dataclass(frozen=True)
class Collection:
    """File names are relative to `photos`. A photo that the split does not list is for training."""

    photos: Path

    def split_of(self, file_name: str) -> str:
        return splits().get(file_name, "train")

    def _read(self, labels: str, folder: str, species: str = "dog") -> list[LabelledDog]:
        dogs = read_labels(self.photos / labels, self.photos / folder, species=species)
        return [dog.but(file_name=f"{folder}/{dog.file_name}") for dog in dogs]

    def _with_photos(self, dogs: list[LabelledDog]) -> list[LabelledDog]:
        return [dog.on_photo() for dog in dogs if dog.file_name in splits(True)]

    def animal_pose(self) -> list[LabelledDog]:
        """Every Animal-Pose dog, with or without its photo, with the masks that WLDO's file adds."""
        dogs = self._read("animal_pose/keypoints.json", "animal_pose/images")
        for masked in self._read("animal_pose/animal_pose_data.json", "animal_pose/images"):
            same = [i for i, dog in enumerate(dogs) if dog.file_name == masked.file_name and dog.box is not None]
            gaps = {i: abs(dogs[i].extent - np.asarray(masked.box)).max() for i in same}
            if gaps and min(gaps.values()) < 3:
                index = min(gaps, key=gaps.__getitem__)
                dogs[index] = dogs[index].but(segmentation=masked.segmentation, size=masked.size)
        return dogs

    def stanford(self) -> list[LabelledDog]:
        return self._read("stanford_extra/StanfordExtra_sample.json", "stanford_extra/sample_imgs")

    def more_stanford(self) -> list[LabelledDog]:
        """The rest of StanfordExtra, if it has been fetched. All of it is for training."""
        folder, known = "stanford_extra_full", {Path(name).name for name in splits()}
        if not (self.photos / folder / "stanford_dogs").exists():
            return []
        dogs = self._read(f"{folder}/StanfordExtra_v12.json", f"{folder}/stanford_dogs/Images")
        return [dog for dog in dogs if Path(dog.file_name).name not in known]

    def dogs(self) -> list[LabelledDog]:
        """The dogs that have both keypoints and a photo."""
        return self._with_photos(self.stanford() + self.animal_pose())

    def other_species(self) -> list[LabelledDog]:
        """Cats, cows, horses and sheep with keypoints."""
        names = ("cat", "cow", "horse", "sheep")
        every = [self._read("animal_pose/keypoints.json", "animal_pose/images", name) for name in names]
        return [d.but(sequence=n) for n, dogs in zip(names, every) for d in dogs if d.file_name in splits(True)]

    def video(self) -> list[LabelledDog]:
        """The labelled frames of BADJA's dog."""
        return self._with_photos(self._read("badja/joint_annotations/dog.json", "badja"))

    def unlabelled_species(self) -> list[Path]:
        return photos_in(self.photos / "other_animals")

    def backgrounds(self) -> list[Path]:
        return photos_in(self.photos / "backgrounds")

    def pet_masks(self, split: str) -> list[tuple[str, np.ndarray]]:
        """Oxford-IIIT Pet photos, each with labels of 0 (background), 1 (dog) and UNKNOWN."""
        names = [name for name, side in splits().items() if name.startswith("oxford_pet") and side == split]
        trimaps = [self.photos / "oxford_pet/annotations/trimaps" / f"{Path(name).stem}.png" for name in names]
        return [(n, np.array([0, 1, 0, UNKNOWN], np.uint8)[read_ids(t).clip(0, 3)]) for n, t in zip(names, trimaps)]

    def pascal_parts(self) -> list[tuple[str, np.ndarray]]:
        """PASCAL-Part dogs, each with indices into COARSE; other dogs and unparted pixels are UNKNOWN."""
        folder, found = self.photos / "pascal_part", []
        for photo in photos_in(folder / "JPEGImages"):
            name, table = (photo.relative_to(self.photos).as_posix(), folder / f"Annotations_Part/{photo.stem}.mat")
            if not table.exists():
                pieces = folder / "PascalPart116" / photo.stem
                whole = Image.fromarray(read_ids(pieces / "object_mask.png")).resize(photo_size(photo))
                labels = np.where(np.array(whole) > 127, UNKNOWN, 0).astype(np.uint8)
                for piece in sorted(pieces.glob("part_mask_*.png")):
                    labels[read_ids(piece) > 0] = _PASCAL_116[int(piece.stem[-2:])]
                found.append((name, labels))
                continue
            with reading(table, "a PASCAL-Part file"):
                things = np.atleast_1d(loadmat(table, squeeze_me=True, struct_as_record=False)["anno"].objects)
                dogs = [thing for thing in things if getattr(thing, "class") == "dog"]
                for dog in dogs:
                    labels = np.where(np.any([other.mask for other in dogs], 0), UNKNOWN, 0).astype(np.uint8)
                    for ending, coarse in _PASCAL.items():
                        for part in np.atleast_1d(dog.parts):
                            if part.part_name.endswith(ending):
                                labels[part.mask > 0] = coarse
                    found.append((name, labels))
        return found
