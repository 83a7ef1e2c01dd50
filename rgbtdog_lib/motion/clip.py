"""A motion on our skeleton, and what the dog is doing in each frame of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.rig import ROTATIONS, SHAPE, TRANSLATION, Rig
from rgbtdog_lib.body.skeleton import EARS, TOES, J, Poses
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.store.files import check_same, load_arrays, save_arrays

MOTIONS = ("stand", "walk", "trot", "run", "jump", "sit", "lie")


@dataclass(frozen=True, eq=False)
class Clip:
    """In metres at scale 1, with the floor at z = 0."""

    name: str
    source: str  # which dog was captured, or "authored"
    fps: float
    vectors: Float[np.ndarray, "frame parameter"]  # a rig's; the shape is the performer's

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def poses(self) -> Poses:
        """θ of every frame, with the root's rotation r in row 0."""
        return self.vectors[:, ROTATIONS].reshape(-1, 43, 3)

    @cached_property
    def joints(self) -> Float[np.ndarray, "frame 43 3"]:
        rig = Rig.of(Body.load()).select(np.zeros(0, int))
        rest = rig.rest(self.vectors[0])
        return np.stack([rig.pose(x, rest) for x in self.vectors])

    def dog(self, frame: int, like: Dog | None = None) -> Dog:
        """The performer in one frame, or a dog with the build and ears of `like`, as high off the floor."""
        performer = Dog.from_vector(self.vectors[frame], Body.load())
        if like is None:
            return performer
        pose = performer.pose.copy()
        pose[EARS] = like.pose[EARS]
        stride = like.body.height(like.shape) / performer.body.height(performer.shape)
        dog = like.but(pose=pose, rotation=performer.rotation, translation=np.zeros(3))
        lift = max(performer.points()[:, 2].min(), 0) * stride * like.scale - dog.points()[:, 2].min()
        return dog.but(translation=np.append(performer.translation[:2] * stride * like.scale, lift))

    @cached_property
    def motions(self) -> Int[np.ndarray, "frame"]:
        """An index into MOTIONS for each frame, from heights and speed: model-labelled."""
        standing = Body.load().height(self.vectors[0, SHAPE])
        joints = ndimage.gaussian_filter1d(self.joints, 0.04 * self.fps, axis=0, mode="nearest")
        paws = joints[:, TOES, 2].min(1)
        hips, chest = ((joints[:, J[name], 2] - paws) / standing for name in ("Root", "Neck01"))
        root = ndimage.gaussian_filter1d(self.vectors[:, TRANSLATION], 0.1 * self.fps, axis=0, mode="nearest")
        velocity = np.gradient(root, axis=0) * self.fps if len(self) > 1 else 0 * root
        froude = np.linalg.norm(velocity[:, :2], axis=1) ** 2 / (9.81 * standing)
        # The support may be a platform: it is the height that the paws keep to for a second.
        support = ndimage.grey_opening(paws, int(self.fps) | 1)
        airborne = ndimage.maximum_filter1d(paws - support > 0.35 * standing, int(0.3 * self.fps) | 1)
        resting = (hips < 0.55) & (froude < 0.1)
        rules = {
            "jump": airborne,
            "lie": resting & (chest < 0.62),
            "sit": resting,
            "run": froude > 1.5,
            "trot": froude > 0.35,
            "walk": froude > 0.01,
        }
        return np.select(list(rules.values()), [MOTIONS.index(name) for name in rules])


def save_clips(path: Path, clips: Sequence[Clip]) -> None:
    arrays = {f"clip{i}": clip.vectors.astype(np.float32) for i, clip in enumerate(clips)}
    save_arrays(path, "motion", arrays, clips=[[c.name, c.source, c.fps] for c in clips], model=Body.load().hash)


def load_clips(path: Path) -> list[Clip]:
    arrays, notes = load_arrays(path, "motion")
    check_same(path, "model", notes["model"], Body.load().hash)
    return [Clip(n, s, fps, arrays[f"clip{i}"].astype(float)) for i, (n, s, fps) in enumerate(notes["clips"])]
