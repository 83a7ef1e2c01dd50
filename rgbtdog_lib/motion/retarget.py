"""Carry a captured dog's motion over to our 43 joints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from rgbtdog_lib.body.compiled import SHAPE, Rig
from rgbtdog_lib.body.skeleton import JOINTS, MIRROR_JOINTS, PARENTS, PAWS, J
from rgbtdog_lib.body.template import N_VERTICES, Body, Shape
from rgbtdog_lib.motion import ik
from rgbtdog_lib.motion.bvh import Bvh, read_bvh
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.joint_maps import JointMap, match_joints
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import mapped, one_thread

# Skeletons agree on elbows, wrists, stifles and paws. Other markers get an offset, learned once a dog.
LOOSE = [j for j in range(43) if j <= MIRROR_JOINTS[j] and j not in (5, 6, 7, 8, 26, 28, 29)]
GLITCH = 14.0  # metres a second: a joint that leaps faster than this, against its neighbours in time


@dataclass(frozen=True)
class Performer:
    """How one captured dog maps onto the model."""

    joint_map: JointMap | Path | None
    ours: np.ndarray  # the joints that have a marker
    to_world: Float[np.ndarray, "3 3"]  # the file's axes and units to ours
    floor: float
    head_axes: Float[np.ndarray, "2 3"]  # forward and left, in the captured head's own frame
    shape: Shape
    offsets: Float[np.ndarray, "marker 3"]

    @property
    def rig(self) -> Rig:
        """A marker at each mapped joint, and two that carry the head's orientation."""
        offsets = np.vstack([self.offsets, [[0.1, 0, 0], [0, 0.1, 0]]])
        return Rig.of(Body.load()).select(N_VERTICES + np.append(self.ours, [J["Head"]] * 2), offsets)

    @property
    def weights(self) -> np.ndarray:
        weights = np.where(np.isin(self.ours, PAWS - 1), 2.0, np.where(self.ours > J["TailBase"], 0.5, 1.0))
        return np.append(weights, [0.5 * (J["Nose"] not in self.ours), 0.5])

    def targets(self, bvh: Bvh, frames: np.ndarray | slice) -> Float[np.ndarray, "frame marker 3"]:
        nodes = match_joints(bvh, self.joint_map)
        positions, rotations = bvh.world(frames)
        markers = positions[:, list(nodes.values())] @ self.to_world.T - [0, 0, self.floor]
        turn = self.to_world / np.linalg.norm(self.to_world[0])
        axes = self.head_axes @ (turn @ rotations[:, nodes["Head"]]).transpose(0, 2, 1)
        return np.concatenate([markers, markers[:, list(nodes).index("Head"), None] + 0.1 * axes], 1)


def _nearest_axis(vector: np.ndarray) -> np.ndarray:
    return np.sign(vector) * (np.arange(3) == abs(vector).argmax())


def _refined(performer: Performer, targets: np.ndarray) -> Performer:
    """One damped Gauss-Newton step on the build and the marker offsets, with each frame's pose eliminated."""
    rig, ours, shape = performer.rig, performer.ours, performer.shape
    each = np.zeros((len(rig.template), 3, 43, 3))  # a mirrored pair of markers slides as one
    for marker, joint in enumerate(np.append(ours, [J["Head"]] * 2)):
        twin = MIRROR_JOINTS[joint]
        if min(joint, twin) in LOOSE:
            each[marker, :, min(joint, twin)] = 0.025 * np.diag([1, np.sign(twin - joint), 1])
    slides = each[..., LOOSE, :].reshape(len(each), 3, -1)
    sliding = replace(rig, directions=np.concatenate([rig.directions, slides], 2))
    slid = np.linalg.lstsq(slides[: len(ours)].reshape(3 * len(ours), -1), performer.offsets.ravel(), rcond=None)[0]
    trust = 1e-5 * len(targets)  # squared metres that one standard deviation of either is worth
    gradient = trust * np.append(shape - Body.load().breed("labrador"), slid)
    hessian = 10 * trust * np.eye(len(gradient))  # damped, since joint limits and the floor are left out
    n, weights = rig.first_joint, np.repeat(performer.weights, 3)
    ids, axes = np.repeat(np.arange(n), 3), np.tile(np.eye(3), (n, 1)) * weights[:, None]
    for x, target in zip(ik.solve(rig, shape, targets, performer.weights, continuous=False), targets):
        rows = sliding.jacobian(np.append(x, 0 * slid), rig.rest(x), ids, axes)
        pose, build = rows[:, ik.FREE], rows[:, SHAPE]
        absorbed = np.linalg.solve(pose.T @ pose + np.diag(ik.TO_REST + 1e-9), pose.T @ build)
        hessian += build.T @ (build - pose @ absorbed)
        gradient += build.T @ (weights * (rig.pose(x)[:n] - target).ravel())
    step = -np.linalg.solve(hessian, gradient)
    offsets = performer.offsets + slides[: len(ours)] @ step[len(shape) :]
    return replace(performer, shape=shape + step[: len(shape)], offsets=offsets)


def calibrate(clips: Sequence[Bvh], joint_map: JointMap | Path | None = None) -> Performer:
    """Find the up axis, unit, floor and build of the one dog that performs these clips."""
    nodes = match_joints(clips[0], joint_map)
    frames = [np.linspace(0, len(bvh.values) - 1, 2 + 40 // len(clips)).astype(int)[1:] for bvh in clips]
    positions, rotations = map(np.concatenate, zip(*(bvh.world(f) for bvh, f in zip(clips, frames))))

    def pair(name: str, sign: int = 1) -> np.ndarray:
        return positions[:, nodes[f"Left{name}"]] + sign * positions[:, nodes[f"Right{name}"]]

    def size(at: Callable[[str], np.ndarray]) -> float:
        spans = [("Leg", "ForeArm"), ("ForeArm", "Hand"), ("Leg", "Foot")]
        return sum(np.quantile(np.linalg.norm(at(f"Left{a}") - at(f"Left{b}"), axis=-1), 0.85) for a, b in spans)

    shape = Body.load().breed("labrador")
    rest = Body.load().shaped(shape)
    captured = size(lambda name: positions[:, nodes[name]])
    if captured == 0:
        raise InputError(f"{clips[0].path}: the mapped leg joints all coincide")
    up = _nearest_axis((pair("Leg") - pair("Foot") + pair("ForeArm") - pair("Hand")).mean(0))
    level = np.roll(abs(up), 1)
    to_world = np.stack([level, np.cross(up, level), up]) * size(lambda n: rest[N_VERTICES + J[n]]) / captured
    head_axes = [
        _nearest_axis(np.einsum("fab,fa->b", rotations[:, nodes["Head"]], direction))
        for direction in (pair("ForeArm") - pair("Leg"), pair("ForeArm", -1) + pair("Leg", -1))
    ]
    paws = positions[:, [nodes[JOINTS[j]] for j in PAWS - 1]] @ to_world[2]
    floor = np.median(np.sort(paws, 1)[:, 1]) - (rest[N_VERTICES + PAWS - 1, 2].mean() - rest[:, 2].min())
    ours = np.array([J[name] for name in nodes])
    performer = Performer(joint_map, ours, to_world, floor, np.array(head_axes), shape, np.zeros((len(ours), 3)))
    targets = np.concatenate([performer.targets(bvh, f) for bvh, f in zip(clips, frames)])
    for _ in range(6):
        performer = _refined(performer, targets)
    return performer


def sound_frames(targets: np.ndarray, fps: float) -> np.ndarray:
    """False for frames within a twentieth of a second of a leap that no dog could make."""
    leaps = np.zeros(len(targets), bool)
    leaps[1:-1] = np.linalg.norm(np.diff(targets, 2, axis=0), axis=-1).max(1) * fps > GLITCH
    return ~ndimage.maximum_filter1d(leaps, 2 * max(round(fps / 20), 1) + 1)


def retarget(bvh: Bvh, performer: Performer, stride: int = 1) -> tuple[Clip, dict[str, float]]:
    """Every `stride`-th frame as a clip, and how faithful it is.

    Glitches at either end are dropped; those in the middle are bridged by straight lines.
    """
    neutral = int(bvh.parents == PARENTS.tolist() and len(bvh.values) > 1)  # RGBD-Dog's frame 0
    targets = performer.targets(bvh, slice(neutral, None))
    sound = np.flatnonzero(sound_frames(targets, bvh.fps))
    if not len(sound):
        raise InputError(f"{bvh.path}: every frame leaps too far from the last; check the frame time")
    glitches, frames = len(targets) - len(sound), np.arange(sound[0], sound[-1] + 1, stride)
    targets = np.apply_along_axis(lambda track: np.interp(frames, sound, track[sound]), 0, targets)
    targets[..., :2] -= targets[0, 0, :2].copy()
    rig, fps = performer.rig, bvh.fps / stride
    vectors = ik.solve(rig, performer.shape, targets, performer.weights)
    rest, n = rig.rest(vectors[0]), len(performer.ours)
    markers = np.stack([rig.pose(x, rest)[:n] for x in vectors])
    joints, paws = rest[rig.first_joint :], np.isin(performer.ours, PAWS - 1)
    body_length = joints[J["LeftArm"], 0] - joints[J["TailBase"], 0]
    captured, ours = (np.linalg.norm(np.diff(t[:, paws, :2], axis=0), axis=-1) * fps for t in (targets[:, :n], markers))
    planted = (captured < 0.1) & (targets[1:, :n][:, paws, 2] < 0.07)
    clip = Clip(bvh.path.stem, bvh.path.parent.name, fps, vectors)
    sunk = [max(-clip.dog(frame).points()[:, 2].min(), 0) for frame in range(0, len(clip), 20)]
    return clip, {
        "frames": len(clip),
        "glitch frames": glitches,
        "joint error, % of body length": 100 * np.linalg.norm(markers - targets[:, :n], axis=-1).mean() / body_length,
        "paw sliding, cm/s": 100 * ours[planted].sum() / max(planted.sum(), 1),
        "sliding in the capture, cm/s": 100 * captured[planted].sum() / max(planted.sum(), 1),
        "floor penetration, cm": 100 * np.mean(sunk),
    }


def read_clip(path: Path, joint_map: JointMap | Path | None = None) -> Clip:
    """Your own quadruped BVH on our skeleton, in any rotation order, unit and up axis."""
    bvh = read_bvh(path)
    with one_thread():
        return retarget(bvh, calibrate([bvh], joint_map))[0]


def _retarget_file(performer: Performer, stride: int, path: Path) -> tuple[Clip, dict[str, float]]:
    return retarget(read_bvh(path), performer, stride)


def retarget_all(
    dogs: Sequence[Sequence[Path]], stride: int = 1, jobs: int | None = None
) -> tuple[list[Clip], list[dict[str, float]]]:
    """Retarget each dog's BVH files, on all cores."""
    results: list[tuple[Clip, dict[str, float]]] = []
    for paths in dogs:
        with one_thread():
            performer = calibrate([read_bvh(path) for path in paths[:: -(-len(paths) // 10)]])
        results += mapped(partial(_retarget_file, performer, stride), paths, "retargeting", jobs)
    return [clip for clip, _ in results], [report for _, report in results]
