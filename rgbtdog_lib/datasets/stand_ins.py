"""Rendered stand-ins for photos, so that everything runs with no data. They are never called photos."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sample, Sources, draw_sample, photograph
from rgbtdog_lib.datasets.synth import film_frame
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import ANIMAL_POSE, STANFORD, Layout
from rgbtdog_lib.labels.masks import encode_mask
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.store.images import write_image

SEED, SIZE = 2**31, 320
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
    """Has a `Collection`'s methods. The pictures are rendered into `photos` when first asked for."""

    def split_of(self, file_name: str) -> str:
        return file_name.split("/")[0]

    def _labelled(self, name: str, sample: Sample, layout: Layout = STANFORD) -> LabelledDog:
        if not (self.photos / name).exists():
            write_image(self.photos / name, sample.image)
        labels = labelled_rendering(name, sample.dog, sample.camera, sample.labels.depth, layout)
        labels = labels.but(segmentation=encode_mask(sample.labels.silhouette), photo=self.photos / name)
        slips = np.random.default_rng(list(name.encode())).normal(0, 0.015 * labels.scale, labels.xy.shape)
        return labels.but(xy=(labels.xy + slips).clip(0, SIZE))

    @cache  # noqa: B019  (there is one for each run folder)
    def dogs(self) -> list[LabelledDog]:
        sources = Sources()
        samples = (draw_sample(sources, i, SEED, SIZE, _WHOLE) for i in range(36))
        return [self._labelled(f"{_SPLITS[i % 6]}/stand_in_{i:02d}.jpg", s) for i, s in enumerate(samples)]

    def animal_pose(self) -> list[LabelledDog]:
        return []

    def other_species(self) -> list[LabelledDog]:
        found, sources, camera, base = [], Sources(), Camera.centred(SIZE), Dog()
        for i in range(8):
            name, turn = list(_SPECIES)[i % 4], view((1.0, -1.3)[i // 4], 0.15)
            dog = framed(base.but(shape=base.body.shape(None, **_SPECIES[name])), camera, turn, 0.8)
            sample = photograph(dog, camera, turn.apply([0, 0, 1]), sources, _WHOLE, np.random.default_rng([SEED, i]))
            found.append(replace(self._labelled(f"test/{name}/{i}.jpg", sample, ANIMAL_POSE), sequence=name))
        return found

    def video(self) -> list[LabelledDog]:
        clip, sources = authored_clip("trot", 7), Sources()
        frames = [film_frame(sources, clip, frame, SEED + 1, SIZE, _WHOLE) for frame in (5, 23, 41, 59)]
        return [replace(self._labelled(f"test/film/{i}.jpg", f), sequence="film") for i, f in enumerate(frames)]

    def unlabelled_species(self) -> list[Path]:
        return sorted(self.photos / animal.file_name for animal in self.other_species())

    def backgrounds(self) -> list[Path]:
        return []

    def pet_masks(self, split: str) -> list[tuple[str, np.ndarray]]:
        return []

    def pascal_parts(self) -> list[tuple[str, np.ndarray]]:
        return []
