"""Sets of poses to learn from: balanced, mirrored, and with the ears and tail that captures lack.

The captures have no ears, and a tail and neck of two or three bones. What this module adds there
is authored, not captured.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import EAR_CARRIAGE
from rgbtdog_lib.body.skeleton import (
    EARS,
    FORWARD,
    LEFTWARD,
    LOWER,
    NECK_AND_HEAD,
    PITCH,
    ROOT,
    TAIL,
    UP,
    UPPER,
    YAW,
    J,
    Poses,
    mirror_pose,
)
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.motion.ik import MARGIN

# How often each is drawn. People photograph dogs at rest far more than the captures show them so.
SHARES = {"stand": 0.24, "walk": 0.16, "trot": 0.08, "run": 0.07, "jump": 0.05, "sit": 0.22, "lie": 0.18}
EAR_SHARES = {"pricked": 0.3, "folded": 0.17, "hanging": 0.45, "back": 0.08}
# In radians. Each pair is a mean and a spread, and each triple a roll, a pitch and a yaw.
EAR_SPREAD, EARS_DIFFER = 0.15, 0.08
HIGHEST_TAIL, TAIL_LIFT, TAIL_CURLS, TAIL_SWING = 1.4, (-0.1, 0.2), (-0.1, 0.6), 0.08
NECK_TURN = ((0, -0.03, 0), (0.025, 0.05, 0.12))  # of each of its joints
HEAD_TURN = ((0, 0.15, 0), 0.13)
# A dog that holds still repeats one pose, so a frame counts for as much as it moves, between these radians.
STILL, FASTEST = 0.02, 0.06
TEST_EVERY = 6  # clips


def varied(poses: Poses, random: np.random.Generator) -> Poses:
    """Each pose with ears and a tail carriage of its own, and a turn and tilt of the head."""
    count = len(poses)
    extra = np.zeros_like(poses)

    carriages = np.array([EAR_CARRIAGE[name] for name in EAR_SHARES])
    ears = carriages[random.choice(len(carriages), count, p=list(EAR_SHARES.values()))]
    extra[:, J["LeftEar"]] = ears + random.normal(0, EAR_SPREAD, (count, 3))
    extra += mirror_pose(extra)
    extra[:, EARS] += random.normal(0, EARS_DIFFER, (count, len(EARS), 3))

    raised = random.uniform(0, 1, (count, 1)) ** 2  # most tails are low, and only raised ones curl
    extra[:, TAIL[0], PITCH] = HIGHEST_TAIL * raised[:, 0] + random.normal(*TAIL_LIFT, count)
    extra[:, TAIL[1:], PITCH] = raised * random.uniform(*TAIL_CURLS, (count, 1))
    extra[:, TAIL, YAW] = random.normal(0, TAIL_SWING, (count, 1))

    extra[:, NECK_AND_HEAD] += random.normal(*NECK_TURN, (count, 3))[:, None]
    extra[:, J["Head"]] += random.normal(*HEAD_TURN, (count, 3))

    slack = np.where(UPPER > LOWER, MARGIN, 0)
    result = (poses + extra).clip(LOWER + slack, UPPER - slack)
    result[:, ROOT] = poses[:, ROOT]
    return result


def held_out(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Training and test clips. Neighbouring frames are near copies, so whole clips are held out."""
    test = list(clips[1::TEST_EVERY])
    return [clip for clip in clips if clip not in test], test


@dataclass(frozen=True, eq=False)
class PoseBank:
    """The frames of some clips, each turned to face +X. Row 0 keeps the trunk's pitch and roll."""

    poses: Poses
    motions: Int[np.ndarray, "frame"]
    cumulative: Float[np.ndarray, "frame"]  # the chances of drawing each frame, added up
    sources: tuple[str, ...]

    @staticmethod
    def of(clips: Sequence[Clip]) -> PoseBank:
        """Of all of their frames."""
        poses = np.concatenate([clip.poses for clip in clips])
        motions = np.concatenate([clip.motions for clip in clips])

        # The left side gives a heading too, which still holds when a begging dog's trunk points straight up.
        trunk = Rotation.from_rotvec(poses[:, ROOT])
        left, forward = trunk.apply(LEFTWARD), trunk.apply(FORWARD)
        heading = np.arctan2(forward[:, 1] - left[:, 0], forward[:, 0] + left[:, 1])
        poses[:, ROOT] = (Rotation.from_rotvec(np.outer(-heading, UP)) * trunk).as_rotvec()

        change = abs(np.diff(poses[:, 1:], axis=0, prepend=0)).max((1, 2))
        moving = STILL + np.minimum(change, FASTEST)
        shares = np.array([SHARES[motion] for motion in MOTIONS])
        chance = moving * shares[motions] / np.bincount(motions, moving)[motions]
        sources = tuple(dict.fromkeys(clip.source for clip in clips))
        return PoseBank(poses, motions, np.cumsum(chance) / chance.sum(), sources)

    def frames(self, count: int, random: np.random.Generator) -> Int[np.ndarray, "count"]:
        """Random frames, with the motions in the proportions of SHARES."""
        return np.searchsorted(self.cumulative[:-1], random.random(count))

    def poses_at(self, frames: Int[np.ndarray, "count"], random: np.random.Generator) -> Poses:
        """Those frames' poses, half of them mirrored, all `varied`."""
        poses = self.poses[frames]
        mirrored = random.random((len(frames), 1, 1)) < 0.5
        return varied(np.where(mirrored, mirror_pose(poses), poses), random)

    def draw(self, count: int, random: np.random.Generator) -> Poses:
        """The poses of random `frames`."""
        return self.poses_at(self.frames(count, random), random)
