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
from rgbtdog_lib.body.skeleton import EARS, LOWER, TAIL, UPPER, Poses, mirror_pose
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.motion.ik import MARGIN

SHARES = {"stand": 0.24, "walk": 0.16, "trot": 0.08, "run": 0.07, "jump": 0.05, "sit": 0.22, "lie": 0.18}


def varied(poses: Poses, random: np.random.Generator) -> Poses:
    """Each pose with ears and a tail carriage of its own, and a turn and tilt of the head."""
    n, extra = len(poses), np.zeros_like(poses)
    ears = np.array(list(EAR_CARRIAGE.values()))[random.choice(4, n, p=[0.3, 0.17, 0.45, 0.08])]
    extra[:, EARS[0]] = ears + random.normal(0, 0.15, (n, 3))
    extra += mirror_pose(extra)
    extra[:, EARS] += random.normal(0, 0.08, (n, 2, 3))
    raised = random.uniform(0, 1, (n, 1)) ** 2
    extra[:, TAIL[0], 1] = 1.4 * raised[:, 0] + random.normal(-0.1, 0.2, n)
    extra[:, TAIL[1:], 1] = raised * random.uniform(-0.1, 0.6, (n, 1))
    extra[:, TAIL, 2] = random.normal(0, 0.08, (n, 1))
    extra[:, 15:20] += random.normal([0, -0.03, 0], [0.025, 0.05, 0.12], (n, 3))[:, None]
    extra[:, 19] += random.normal([0, 0.15, 0], 0.13, (n, 3))
    result = poses + extra
    slack = np.where(UPPER > LOWER, MARGIN, 0)
    result[:, 1:] = result.clip(LOWER + slack, UPPER - slack)[:, 1:]
    return result


def held_out(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Training and test clips. Neighbouring frames are near copies, so whole clips are held out."""
    test = [clip for i, clip in enumerate(clips) if i % 6 == 1]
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
        poses, motions = (np.concatenate([getattr(c, name) for c in clips]) for name in ("poses", "motions"))
        trunk = Rotation.from_rotvec(poses[:, 0])
        left, forward = trunk.apply([0, 1, 0]), trunk.apply([1, 0, 0])
        heading = np.arctan2(forward[:, 1] - left[:, 0], forward[:, 0] + left[:, 1])
        poses[:, 0] = (Rotation.from_rotvec(np.outer(-heading, [0, 0, 1])) * trunk).as_rotvec()
        # A dog that holds still repeats one pose, so a frame counts for as much as it moves.
        moving = 0.02 + np.minimum(abs(np.diff(poses[:, 1:], axis=0, prepend=0)).max((1, 2)), 0.06)
        chance = moving * np.array([SHARES[m] for m in MOTIONS])[motions] / np.bincount(motions, moving)[motions]
        sources = tuple(dict.fromkeys(clip.source for clip in clips))
        return PoseBank(poses, motions, np.cumsum(chance) / chance.sum(), sources)

    def draw(self, count: int, random: np.random.Generator) -> Poses:
        """Poses with the motions in the proportions of SHARES, half of them mirrored, all `varied`."""
        poses = self.poses[np.searchsorted(self.cumulative[:-1], random.random(count))]
        return varied(np.where(random.random((count, 1, 1)) < 0.5, mirror_pose(poses), poses), random)
