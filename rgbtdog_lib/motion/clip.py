"""A motion on our skeleton, and what the dog is doing in each frame of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from rgbtdog_lib.body.breeds import ADDED_CONTROLS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import POSTURES
from rgbtdog_lib.body.rig import ROTATIONS, SHAPE, TRANSLATION, Rig
from rgbtdog_lib.body.skeleton import EARS, N_JOINTS, TOES, J, Poses
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.store.files import check_same, load_arrays

MOTIONS = ("stand", "walk", "trot", "run", "jump", "sit", "lie")
POSTURE_OF = tuple(motion if motion in POSTURES else "stand" for motion in MOTIONS)  # each one's, of POSTURES

# The rules that name a frame's motion. Heights are shares of the standing height at the withers.
LOW_HIPS, LOW_CHEST, AIRBORNE = 0.55, 0.62, 0.35
# Speed squared over gravity times height. Quadrupeds of all sizes change gait near the same Froude numbers.
FROUDE = {"run": 1.5, "trot": 0.35, "walk": 0.01}
RESTING_FROUDE = 0.1
GRAVITY = 9.81
JOINT_SMOOTHING, SPEED_SMOOTHING, JUMP_LASTS = 0.04, 0.1, 0.3  # seconds
# What shows a motion best, in seconds: how long before it starts to begin, and for how long.
SHOWN = {"sit": (1.0, 1.8), "lie": (1.0, 1.8), "jump": (0.3, 1.0), "walk": (0, 0.7)}
ONE_FAST_STRIDE = (0, 0.36)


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
        return self.vectors[:, ROTATIONS].reshape(-1, N_JOINTS, 3)

    @cached_property
    def joints(self) -> Float[np.ndarray, "frame 43 3"]:
        """In metres."""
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
        joints = ndimage.gaussian_filter1d(self.joints, JOINT_SMOOTHING * self.fps, axis=0, mode="nearest")
        paws = joints[:, TOES, 2].min(1)
        hips, chest = ((joints[:, J[name], 2] - paws) / standing for name in ("Root", "Neck01"))
        root = ndimage.gaussian_filter1d(
            self.vectors[:, TRANSLATION], SPEED_SMOOTHING * self.fps, axis=0, mode="nearest"
        )
        velocity = np.gradient(root, axis=0) * self.fps if len(self) > 1 else 0 * root
        froude = np.linalg.norm(velocity[:, :2], axis=1) ** 2 / (GRAVITY * standing)
        # The support may be a platform: it is the height that the paws keep to for a second.
        support = ndimage.grey_opening(paws, int(self.fps) | 1)
        airborne = ndimage.maximum_filter1d(paws - support > AIRBORNE * standing, int(JUMP_LASTS * self.fps) | 1)
        resting = (hips < LOW_HIPS) & (froude < RESTING_FROUDE)
        rules = {"jump": airborne, "lie": resting & (chest < LOW_CHEST), "sit": resting}
        rules |= {gait: froude > least for gait, least in FROUDE.items()}
        return np.select(list(rules.values()), [MOTIONS.index(name) for name in rules])


def showing(clips: Sequence[Clip], motion: str, count: int) -> tuple[Clip, Int[np.ndarray, "count"]]:
    """Evenly spaced frames of the longest stretch of a motion: one stride, or the way into a jump or a rest."""
    before, lasts = SHOWN.get(motion, ONE_FAST_STRIDE)
    stretches = []
    for index, clip in enumerate(clips):
        changes = np.flatnonzero(np.diff(clip.motions == MOTIONS.index(motion), prepend=0, append=0))
        for start, end in changes.reshape(-1, 2):
            has_a_way_in = start >= before * clip.fps
            stretches.append((has_a_way_in, (end - start) / clip.fps, start, end, index))
    *_, start, end, index = max(stretches)
    clip = clips[index]
    first = max(start - before * clip.fps, 0) if before else (start + end - lasts * clip.fps) / 2
    return clip, np.linspace(first, first + lasts * clip.fps, count).clip(0, len(clip) - 1).astype(int)


def load_clips(path: Path) -> list[Clip]:
    """A motion file, as version 1 stored them."""
    arrays, notes = load_arrays(path, "motion")
    check_same(path, "model", notes["model"], Body.load().hash)
    none_added = (0, 0), (0, len(ADDED_CONTROLS))
    return [
        Clip(n, s, fps, np.pad(arrays[f"clip{i}"].astype(float), none_added))
        for i, (n, s, fps) in enumerate(notes["clips"])
    ]
