"""The real photos of the data folder, with their labels and their split."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from rgbtdog_lib.body.skeleton import PARTS, UNKNOWN, part_ids
from rgbtdog_lib.labels.breed_photos import BreedPhoto, breed_photos, crop_splits
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.mask_files import OXFORD_BORDER, OXFORD_DOG
from rgbtdog_lib.labels.readers import read_labels
from rgbtdog_lib.store.errors import reading
from rgbtdog_lib.store.files import ASSETS, read_text
from rgbtdog_lib.store.images import photo_size, photos_in, read_ids
from rgbtdog_lib.store.sources import sources

# The parts that PASCAL-Part and we both have. Its .mat files' names, and its PNGs' class numbers.
COARSE = ("background", "torso", "leg", "tail", "head", "ear")
_PASCAL = {"torso": "torso", "neck": "torso", "leg": "leg", "pa": "leg", "tail": "tail", "head": "head"}
_PASCAL |= {"muzzle": "head", "ear": "ear"}
_PASCAL_116 = dict(enumerate(("tail", "head", "head", "torso", "torso", "leg", "head", "leg", "ear", "head"), 60))
TO_COARSE = np.zeros(len(PARTS), np.uint8)  # from our part ids
for _coarse, _words in enumerate(
    [("torso", "neck"), ("front", "hind"), ("tail",), ("head", "muzzle", "eye"), ("_ear",)], 1
):
    TO_COARSE[part_ids(*_words)] = _coarse
SAME_BOX = 3  # pixels within which two files' boxes are of one dog


@cache
def splits(present: bool = False) -> dict[str, str]:
    """train, val or test for each photo, by its path under `photos/`; or only for those that are `present` there."""
    rows = csv.DictReader(read_text(ASSETS / "split.csv").splitlines())
    return {row["photo"]: row["split"] for row in rows if row["photo_present"] == "1" or not present}


@dataclass(frozen=True)
class Collection:
    """File names are relative to `folder`. A photo that the split does not list is for training."""

    folder: Path

    def split_of(self, file_name: str) -> str:
        """train, val or test."""
        return splits().get(file_name, "train")

    def _read(self, labels: str, folder: str, species: str = "dog") -> list[LabelledDog]:
        dogs = read_labels(self.folder / labels, self.folder / folder, species=species)
        return [dog.but(file_name=f"{folder}/{dog.file_name}") for dog in dogs]

    def _with_photos(self, dogs: list[LabelledDog]) -> list[LabelledDog]:
        return [dog.on_photo() for dog in dogs if dog.file_name in splits(True)]

    def animal_pose(self) -> list[LabelledDog]:
        """Every Animal-Pose dog, with or without its photo, with the masks that WLDO's file adds."""
        dogs = self._read("animal_pose/keypoints.json", "animal_pose/images")
        for masked in self._read("animal_pose/animal_pose_data.json", "animal_pose/images"):
            same = [i for i, dog in enumerate(dogs) if dog.file_name == masked.file_name and dog.box is not None]
            gaps = {i: abs(dogs[i].extent - np.asarray(masked.box)).max() for i in same}
            if gaps and min(gaps.values()) < SAME_BOX:
                index = min(gaps, key=gaps.__getitem__)
                dogs[index] = dogs[index].but(segmentation=masked.segmentation, size=masked.size)
        return dogs

    def stanford(self) -> list[LabelledDog]:
        """The dogs of StanfordExtra's sample, which all have masks."""
        return self._read("stanford_extra/StanfordExtra_sample.json", "stanford_extra/sample_imgs")

    def sample(self, split: str) -> list[LabelledDog]:
        """More of StanfordExtra's dogs, with tails but no masks: 40 for val and 60 for test, and none to train on."""
        dogs = self._read(f"dog_pose_sample/labels/{split}", f"dog_pose_sample/images/{split}")
        return [dog.on_photo() for dog in dogs]

    def more_stanford(self) -> list[LabelledDog]:
        """The rest of StanfordExtra, if it has been fetched, without any photo that is scored on."""
        folder = "stanford_extra_full"
        if not (self.folder / folder / "stanford_dogs").exists():
            return []
        known = {Path(name).stem for name in [*splits(), *(file for file, *_ in sources("photos/dog_pose_sample"))]}
        known |= {name for name, split in crop_splits().items() if split != "train"}
        dogs = self._read(f"{folder}/StanfordExtra_v12.json", f"{folder}/stanford_dogs/Images")
        return [dog for dog in dogs if Path(dog.file_name).stem not in known]

    def unlabelled(self) -> list[BreedPhoto]:
        """Stanford Dogs' training crops, shuffled, so that the first few are of all breeds."""
        crops = breed_photos(self.folder, "train")
        return [crops[index] for index in np.random.default_rng(0).permutation(len(crops))]

    def dogs(self) -> list[LabelledDog]:
        """The dogs that have both keypoints and a photo."""
        return self._with_photos(self.stanford() + self.animal_pose())

    def of_split(self, split: str) -> list[LabelledDog]:
        """Those of `dogs` that are for train, val or test."""
        return [dog for dog in self.dogs() if self.split_of(dog.file_name) == split]

    def other_species(self) -> list[LabelledDog]:
        """Cats, cows, horses and sheep with keypoints, from test photos: others share theirs with training dogs."""
        names = ("cat", "cow", "horse", "sheep")
        every = [self._read("animal_pose/keypoints.json", "animal_pose/images", name) for name in names]
        return [animal for animals in every for animal in animals if splits(True).get(animal.file_name) == "test"]

    def video(self) -> list[LabelledDog]:
        """The labelled frames of BADJA's dog."""
        return self._with_photos(self._read("badja/joint_annotations/dog.json", "badja"))

    def unlabelled_species(self) -> list[Path]:
        """Photos of other animals, in one folder a species."""
        return photos_in(self.folder / "other_animals")

    def backgrounds(self) -> list[Path]:
        """Photos of places."""
        return photos_in(self.folder / "backgrounds")

    def pet_masks(self, split: str) -> list[tuple[Path, np.ndarray]]:
        """Oxford-IIIT Pet photos, each with labels of 0 (background), 1 (dog) and UNKNOWN."""
        names = [name for name, side in splits().items() if name.startswith("oxford_pet") and side == split]
        found = []
        for name in names:
            trimap = read_ids(self.folder / "oxford_pet/annotations/trimaps" / f"{Path(name).stem}.png")
            labels = np.select([trimap == OXFORD_DOG, trimap >= OXFORD_BORDER], [1, UNKNOWN])
            found.append((self.folder / name, labels.astype(np.uint8)))
        return found

    def pascal_parts(self) -> list[tuple[Path, np.ndarray]]:
        """PASCAL-Part dogs, each with indices into COARSE; other dogs and unparted pixels are UNKNOWN."""
        folder, found = self.folder / "pascal_part", []
        for photo in photos_in(folder / "JPEGImages"):
            table = folder / f"Annotations_Part/{photo.stem}.mat"
            maps = _pascal_table(table) if table.exists() else [_pascal_pieces(folder / "PascalPart116", photo)]
            found += [(photo, labels) for labels in maps]
        return found


def _pascal_table(path: Path) -> list[np.ndarray]:
    """The map of each dog in one of PASCAL-Part's own files."""
    maps = []
    with reading(path, "a PASCAL-Part file"):
        things = np.atleast_1d(loadmat(path, squeeze_me=True, struct_as_record=False)["anno"].objects)
        dogs = [thing for thing in things if getattr(thing, "class") == "dog"]
        for dog in dogs:
            labels = np.where(np.any([other.mask for other in dogs], 0), UNKNOWN, 0).astype(np.uint8)
            for ending, coarse in _PASCAL.items():
                for part in np.atleast_1d(dog.parts):
                    if part.part_name.endswith(ending):
                        labels[part.mask > 0] = COARSE.index(coarse)
            maps.append(labels)
    return maps


def _pascal_pieces(folder: Path, photo: Path) -> np.ndarray:
    """The map of a dog from PascalPart116, which has a picture for each part."""
    whole = Image.fromarray(read_ids(folder / photo.stem / "object_mask.png")).resize(photo_size(photo))
    labels = np.where(np.array(whole) > 127, UNKNOWN, 0).astype(np.uint8)
    for piece in sorted((folder / photo.stem).glob("part_mask_*.png")):
        labels[read_ids(piece) > 0] = COARSE.index(_PASCAL_116[int(piece.stem[-2:])])
    return labels
