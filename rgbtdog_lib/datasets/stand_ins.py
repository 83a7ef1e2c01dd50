"""Rendered stand-ins for photos, so that everything runs with no data. They are never called photos."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.skeleton import UP
from rgbtdog_lib.datasets.draws import Dice
from rgbtdog_lib.datasets.examples import Examples, LiveSet, StoredSet
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.sampling import INGREDIENTS, RECIPES, Sample, Sources, draw_sample, film_frame, photograph
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.labels.breed_photos import BreedPhoto
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import ANIMAL_POSE, STANFORD, Layout
from rgbtdog_lib.labels.masks import encode_mask
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.jobs import cached, job
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.store.values import load_value, save_value

SEED = 2**31  # far from any that a run would choose, so that no stand-in is in its Synth
SIZE, COUNT = 320, 36  # pixels on a side, and dogs
SLIP = 0.015  # of √area by which a label misses, as a person's click would
_WHOLE = tuple(name for name in INGREDIENTS if name not in ("camera", "occluders"))
_SPLITS = ("train", "train", "test", "train", "val", "test")
_SPECIES = {  # our own model, pushed past any breed
    "cat-like": {
        "muzzle": -2.6,
        "head_size": -1.5,
        "ear_size": -2.5,
        "tail_length": 2.5,
        "girth": -1.5,
        "neck_length": -1,
    },
    "cow-like": {
        "girth": 3,
        "belly": 2.5,
        "chest_depth": 2,
        "head_size": -1,
        "muzzle_depth": 3,
        "leg_length": 1,
        "ear_size": -2,
    },
    "horse-like": {"leg_length": 4, "neck_length": 5, "muzzle": 3, "muzzle_depth": 2, "ear_size": -2.5, "coat_tail": 2},
    "sheep-like": {
        "coat_body": 4,
        "coat_neck": 2,
        "tail_length": -2.5,
        "leg_thickness": -2,
        "head_size": -2,
        "muzzle": 2,
    },
}


@dataclass(frozen=True)
class StandIns(Collection):
    """Has a `Collection`'s methods, for the pictures that `render_stand_ins` draws."""

    animals: dict[str, list[LabelledDog]] = field(default_factory=dict)  # by the method that gives them

    def split_of(self, file_name: str) -> str:
        """The name of its top folder."""
        return file_name.split("/")[0]

    def dogs(self) -> list[LabelledDog]:
        """Whole dogs, with StanfordExtra's keypoints and masks."""
        return self.animals["dogs"]

    def animal_pose(self) -> list[LabelledDog]:
        """None."""
        return []

    def sample(self, split: str) -> list[LabelledDog]:
        """None."""
        return []

    def unlabelled(self) -> list[BreedPhoto]:
        """The pictures of its training dogs."""
        return [BreedPhoto(self.folder / dog.file_name, "", "train", 1.0, "") for dog in self.of_split("train")]

    def other_species(self) -> list[LabelledDog]:
        """Our own model, pushed past any breed."""
        return self.animals["other_species"]

    def video(self) -> list[LabelledDog]:
        """Frames of an authored trot."""
        return self.animals["video"]

    def unlabelled_species(self) -> list[Path]:
        """The pictures of `other_species`."""
        return sorted(self.folder / animal.file_name for animal in self.other_species())

    def backgrounds(self) -> list[Path]:
        """None: places are invented."""
        return []

    def pet_masks(self, split: str) -> list[tuple[Path, np.ndarray]]:
        """None."""
        return []

    def pascal_parts(self) -> list[tuple[Path, np.ndarray]]:
        """None."""
        return []

    def test_dogs(self) -> list[LabelledDog]:
        """The dogs of its test split."""
        return self.of_split("test")

    def pgt(self) -> StoredSet:
        """A small PGT, of its test dogs."""
        cache = self.folder.parent
        return StoredSet(cached(cache, write_pgt, cached(cache, fit_all, self.test_dogs())))

    def sets(self) -> dict[str, Examples]:
        """That, and a small Synth of each recipe, with no photo in it."""
        synths = {f"Synth, {name} recipe": LiveSet(COUNT, Sources(), ingredients=use) for name, use in RECIPES.items()}
        return {**synths, "PGT": self.pgt()}


def _labelled(folder: Path, name: str, sample: Sample, layout: Layout = STANFORD, **more: Any) -> LabelledDog:
    write_image(folder / name, sample.image)
    labels = labelled_rendering(name, sample.dog, sample.camera, sample.labels.depth, layout)
    labels = labels.but(segmentation=encode_mask(sample.labels.silhouette), photo=folder / name, **more)
    slips = np.random.default_rng(list(name.encode())).normal(0, SLIP * labels.scale, labels.xy.shape)
    return labels.but(xy=(labels.xy + slips).clip(0, SIZE))


def _animals(folder: Path) -> dict[str, list[LabelledDog]]:
    sources, camera = Sources(), Camera.centred(SIZE)
    dogs, others, video = [], [], []
    for index, split in zip(range(COUNT), cycle(_SPLITS)):
        sample = draw_sample(sources, index, SEED, SIZE, _WHOLE)
        dogs.append(_labelled(folder, f"{split}/stand_in_{index:02d}.jpg", sample))
    for index, (azimuth, species) in enumerate(product((1.0, -1.3), _SPECIES)):  # each from its left and its right
        turn = view(azimuth, 0.15)
        animal = framed(Dog(sources.body.shape(None, **_SPECIES[species])), camera, turn, 0.8)
        floor = Floor.under(animal, turn.apply(UP))
        sample = photograph(animal, camera, floor, sources, _WHOLE, Dice(SEED, index))
        others.append(_labelled(folder, f"test/{species}/{index}.jpg", sample, ANIMAL_POSE, category=species))
    trot = authored_clip("trot", 7)  # a take that is in no bank of poses
    for index, frame in enumerate((5, 23, 41, 59)):  # at different points of the stride
        sample = film_frame(sources, trot, frame, SEED + 1, SIZE, _WHOLE)
        video.append(_labelled(folder, f"test/film/{index}.jpg", sample, sequence="film"))
    return {"dogs": dogs, "other_species": others, "video": video}


def render_stand_ins(out: Path) -> StandIns:
    """Draw the stand-ins into `out`, unless they are there."""
    with job(out, render_stand_ins) as claim:
        if not claim.done:
            save_value(claim.folder, _animals(claim.folder), claim.folder)
    return StandIns(claim.folder, load_value(claim.folder, claim.folder))


def photos_of(run: Run) -> Collection:
    """The photos of its data folder or, if it has none, the stand-ins."""
    return Collection(run.data / "photos") if run.data else run.cached(render_stand_ins)
