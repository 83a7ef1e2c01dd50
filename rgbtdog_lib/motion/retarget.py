"""Carry a captured dog's motion over to our 43 joints."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from rgbtdog_lib.body.skeleton import JOINTS, PAWS, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.motion import ik
from rgbtdog_lib.motion.bvh import Bvh, read_bvh
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.joint_maps import JointMap
from rgbtdog_lib.motion.performer import Performer, Targets, calibrate
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import mapped, one_thread

Report = dict[str, float]

GLITCH = 14.0  # metres a second: no paw changes its speed by this much from one frame to the next
GLITCH_LASTS = 0.05  # seconds to either side
WORST_ERROR = 4.0  # % of the body's length, in the mean. The captures, and excerpts of them, stay under 3.2
WORST_JOINT = 16.0  # likewise for any one joint. They stay under 12; two paws in each other's places give over 20
PLANTED_SPEED = 0.1  # metres a second
PLANTED_HEIGHT = 0.07  # metres
CLIPS_TO_CALIBRATE = 10


def sound_frames(targets: Targets, fps: float) -> Bool[np.ndarray, "frame"]:
    """False for the frames around a leap that no dog could make."""
    leaps = np.zeros(len(targets), bool)
    leaps[1:-1] = np.linalg.norm(np.diff(targets, 2, axis=0), axis=-1).max(1) * fps > GLITCH
    reach = max(round(GLITCH_LASTS * fps), 1)
    return ~ndimage.maximum_filter1d(leaps, 2 * reach + 1)


def _joint_errors(markers: Targets, targets: Targets, performer: Performer) -> Float[np.ndarray, "marker"]:
    """Each marker's mean miss, as a percentage of the length from the shoulder to the tail."""
    joints = performer.body.shaped(performer.shape)[N_VERTICES:]
    length = joints[J["LeftArm"], 0] - joints[J["TailBase"], 0]
    return 100 * np.linalg.norm(markers - targets, axis=-1).mean(0) / length


def _paw_sliding(ours: Targets, captured: Targets, fps: float) -> Report:
    """How fast our paws and the capture's move while the capture's are planted."""
    our_speed, speed = (fps * np.linalg.norm(np.diff(paws[..., :2], axis=0), axis=-1) for paws in (ours, captured))
    planted = (speed < PLANTED_SPEED) & (captured[1:, :, 2] < PLANTED_HEIGHT)
    count = max(int(planted.sum()), 1)
    return {
        "paw sliding, cm/s": 100 * our_speed[planted].sum() / count,
        "sliding in the capture, cm/s": 100 * speed[planted].sum() / count,
    }


def _floor_penetration(clip: Clip) -> float:
    """The mean depth of the lowest vertex below the floor, in centimetres, from one frame in twenty."""
    lowest = np.array([clip.dog(frame).points()[:, 2].min() for frame in range(0, len(clip), 20)])
    return 100 * np.maximum(-lowest, 0).mean()


def retarget(bvh: Bvh, performer: Performer, stride: int = 1) -> tuple[Clip, Report]:
    """Every `stride`-th frame as a clip, and how faithful it is. A clip that we cannot match is refused.

    Glitches at either end are dropped; those in the middle are bridged by straight lines.
    """
    targets = performer.targets(bvh, slice(bvh.first_frame, None))
    sound = np.flatnonzero(sound_frames(targets, bvh.fps))
    if not len(sound):
        raise InputError(f"{bvh.path}: every frame leaps too far from the last; check the frame time")
    glitches = len(targets) - len(sound)
    frames = np.arange(sound[0], sound[-1] + 1, stride)
    targets = np.apply_along_axis(lambda track: np.interp(frames, sound, track[sound]), 0, targets)
    targets[..., :2] -= targets[0, 0, :2].copy()  # start above the origin

    rig, fps = performer.rig, bvh.fps / stride
    vectors = ik.solve(rig, performer.shape, targets, performer.weights, ik.steps_between(fps))
    clip = Clip(bvh.path.stem, bvh.path.parent.name, fps, vectors)

    rest, count = rig.rest(vectors[0]), len(performer.ours)
    markers = np.stack([rig.pose(x, rest)[:count] for x in vectors])
    errors = _joint_errors(markers, targets[:, :count], performer)
    if errors.mean() > WORST_ERROR or errors.max() > WORST_JOINT:
        worst = ", ".join(f"{JOINTS[performer.ours[at]]} {errors[at]:.0f}%" for at in np.argsort(-errors)[:3])
        raise InputError(
            f"{bvh.path}: no dog of ours can match it: the joints miss by {errors.mean():.1f}% of the body's length, "
            f"worst {worst}; check the joint map and the up axis"
        )
    paws = np.flatnonzero(np.isin(performer.ours, PAWS))
    return clip, {
        "frames": len(clip),
        "glitch frames": glitches,
        "joint error, % of body length": errors.mean(),
        "worst joint, % of body length": errors.max(),
        **_paw_sliding(markers[:, paws], targets[:, paws], clip.fps),
        "floor penetration, cm": _floor_penetration(clip),
    }


def read_clip(path: Path, joint_map: JointMap | Path | None = None, up: str | None = None) -> Clip:
    """Your own quadruped BVH on our skeleton, in any rotation order and unit. `up` is an axis such as "y" or "-z"."""
    bvh = read_bvh(path)
    with one_thread():
        return retarget(bvh, calibrate([bvh], Body.load(), joint_map, up))[0]


def _retarget_file(performer: Performer, stride: int, path: Path) -> tuple[Clip, Report]:
    return retarget(read_bvh(path), performer, stride)


def retarget_all(
    dogs: Sequence[Sequence[Path]], body: Body, stride: int = 1, jobs: int | None = None
) -> tuple[list[Clip], list[Report]]:
    """Retarget each dog's BVH files, on all cores. Returns the clips, and how faithful each is."""
    results: list[tuple[Clip, Report]] = []
    for paths in dogs:
        some = paths[:: -(-len(paths) // CLIPS_TO_CALIBRATE)]
        with one_thread():
            performer = calibrate([read_bvh(path) for path in some], body)
        results += mapped(partial(_retarget_file, performer, stride), paths, "retargeting", jobs)
    return [clip for clip, _ in results], [report for _, report in results]
