"""Calibration: how one captured dog maps onto the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.rig import SHAPE, Rig
from rgbtdog_lib.body.skeleton import FORWARD, LEFTWARD, MIRROR_JOINTS, N_JOINTS, PAWS, TOES, J, paired, span
from rgbtdog_lib.body.template import N_VERTICES, Body, Shape
from rgbtdog_lib.motion import axes, ik
from rgbtdog_lib.motion.bvh import Bvh
from rgbtdog_lib.motion.joint_maps import JointMap, match_joints
from rgbtdog_lib.store.errors import InputError

Targets = Float[np.ndarray, "frame marker 3"]  # metres, with the floor at z = 0

# Skeletons agree on where elbows, wrists, stifles and paws are. Every other marker may slide.
_AGREED = np.concatenate([paired("ForeArm", "Wrist", "LowerLeg"), PAWS, TOES])
LOOSE = [joint for joint in range(N_JOINTS) if joint <= MIRROR_JOINTS[joint] and joint not in _AGREED]
SLIDE = 0.025  # metres: how far skeletons typically disagree on a loose joint
POINTER = 0.1  # metres from the head to each of the two markers that carry its orientation

FIRST_GUESS = "labrador"  # the authored build that calibration starts from, and leans on
GLIMPSES = 40  # frames to calibrate on: over 2,000 coordinates, for about a hundred unknowns
ROUNDS = 8
TRUST = 1e-5  # squared metres of error in each frame that one standard deviation of build or slide is worth
REACH = 4.0  # standard deviations that a build or a slide may move from the first guess


@dataclass(frozen=True)
class Performer:
    """A captured dog's axes, size and build, and where its markers lie on our body."""

    body: Body
    joint_map: JointMap | Path | None
    ours: Int[np.ndarray, "marker"]  # the joints that have a marker
    turn: Float[np.ndarray, "3 3"]  # from the file's axes to ours
    unit: float  # metres in one of the file's units, once the dog is scaled to our size
    floor: float  # metres
    head_axes: Float[np.ndarray, "2 3"]  # forward and left, in the captured head's own frame
    shape: Shape
    slid: Float[np.ndarray, "slide"]  # x, y and z for each of LOOSE, in units of SLIDE

    @property
    def slides(self) -> Float[np.ndarray, "marker 3 slide"]:
        """The metres that each marker moves for one unit of `slid`. A mirrored pair slides as one."""
        slides = np.zeros((len(self.ours) + 2, 3, len(LOOSE), 3))
        for marker, joint in enumerate([*self.ours, J["Head"], J["Head"]]):
            twin = MIRROR_JOINTS[joint]
            if min(joint, twin) in LOOSE:
                outward = np.sign(twin - joint)  # 1 on the left, -1 on the right, 0 on the midline
                slides[marker, :, LOOSE.index(min(joint, twin))] = SLIDE * np.diag([1, outward, 1])
        return slides.reshape(len(slides), 3, -1)

    @property
    def rig(self) -> Rig:
        """A marker at each mapped joint, and two that carry the head's orientation."""
        offsets = self.slides @ self.slid
        offsets[-2:] += POINTER * np.stack([FORWARD, LEFTWARD])
        return Rig.of(self.body).select(N_VERTICES + np.append(self.ours, [J["Head"]] * 2), offsets)

    @property
    def weights(self) -> Float[np.ndarray, "marker"]:
        """Paws count double, since a sliding paw shows. Captured tails are coarse, and count half."""
        weights = np.ones(len(self.ours))
        weights[np.isin(self.ours, PAWS)] = 2.0
        weights[np.isin(self.ours, span("Tail1", "TailEnd"))] = 0.5
        ahead = 0.0 if J["Nose"] in self.ours else 0.5  # a nose already says which way the head points
        return np.append(weights, [ahead, 0.5])

    def targets(self, bvh: Bvh, frames: np.ndarray | slice) -> Targets:
        """Where the markers should be in these frames of one of its clips."""
        nodes = match_joints(bvh, self.joint_map)
        positions, rotations = bvh.world(frames)
        markers = self.unit * positions[:, list(nodes.values())] @ self.turn.T
        markers[..., 2] -= self.floor
        head = markers[:, list(nodes).index("Head"), None]
        pointing = self.head_axes @ (self.turn @ rotations[:, nodes["Head"]]).transpose(0, 2, 1)
        pointing = axes.right_way_up(pointing, axes.Glimpses(bvh, nodes, positions @ self.turn.T, rotations))
        return np.concatenate([markers, head + POINTER * pointing], 1)


def _leg_lengths(joints: Float[np.ndarray, "43 3"]) -> float:
    """Metres along our bones from the elbow to the front paw, and from the hip to the hind paw."""
    legs = (span("LeftForeArm", "LeftHand"), span("LeftLeg", "LeftFoot"))
    return sum(np.linalg.norm(np.diff(joints[leg], axis=0), axis=1).sum() for leg in legs)


def _first_guess(dog: axes.Glimpses, body: Body, joint_map: JointMap | Path | None, up: str | None) -> Performer:
    legs = dog.length("LeftForeArm", "LeftHand") + dog.leg
    if dog.leg == 0:
        raise InputError(f"{dog.bvh.path}: the mapped leg joints all coincide")
    if axes.is_mirrored(dog):
        raise InputError(f"{dog.bvh.path}: left and right are swapped, in the joint map or by left-handed axes")
    shape = body.breed(FIRST_GUESS)
    rest = body.shaped(shape)
    unit = _leg_lengths(rest[N_VERTICES:]) / legs

    vertical = axes.up_axis(dog, up)
    level = np.roll(abs(vertical), 1)
    turn = np.stack([level, np.cross(vertical, level), vertical])

    # Nearly always two paws are down. A low quantile passes over jumps and time spent on a table.
    second_lowest = np.sort(unit * dog.paws @ vertical, 1)[:, 1]
    sole = rest[N_VERTICES + PAWS, 2].mean() - rest[:, 2].min()
    floor = np.quantile(second_lowest, 0.25) - sole
    ours = np.array([J[name] for name in dog.nodes])
    return Performer(body, joint_map, ours, turn, unit, floor, axes.head_axes(dog), shape, np.zeros(3 * len(LOOSE)))


def _linearised(performer: Performer, targets: Targets) -> tuple[float, np.ndarray, np.ndarray]:
    """The squared error, its gradient and its Hessian by the build and the slides, with each frame posed anew.

    A pose can absorb part of any change to the build. Taking that part out is the Schur complement.
    """
    rig, count = performer.rig, len(performer.weights)
    slides = np.concatenate([performer.slides, np.zeros((N_JOINTS, 3, len(performer.slid)))])
    sliding = replace(rig, directions=np.concatenate([rig.directions, slides], 2))  # slides, as more shape
    weights = np.repeat(performer.weights, 3)
    ids = np.repeat(np.arange(count), 3)
    along = np.tile(np.eye(3), (count, 1)) * weights[:, None]

    change = np.append(performer.shape - performer.body.breed(FIRST_GUESS), performer.slid)
    trust = TRUST * len(targets)
    cost, gradient, hessian = trust * change @ change, trust * change, trust * np.eye(len(change))
    for x, target in zip(ik.solve_apart(rig, performer.shape, targets, performer.weights), targets):
        misses = weights * (rig.pose(x)[:count] - target).ravel()
        rows = sliding.jacobian(np.append(x, np.zeros_like(performer.slid)), rig.rest(x), ids, along)
        by_pose, by_build = rows[:, ik.FREE], rows[:, SHAPE]
        at_limit = np.minimum(x[ik.FREE] - ik.LOW, ik.HIGH - x[ik.FREE]) < 1e-3  # such a joint absorbs nothing
        stiffness = by_pose.T @ by_pose + np.diag(ik.TO_REST + at_limit + 1e-9)
        absorbed = np.linalg.solve(stiffness, by_pose.T @ by_build)
        cost += misses @ misses + ik.TO_REST @ x[ik.FREE] ** 2
        gradient += by_build.T @ misses
        hessian += by_build.T @ (by_build - by_pose @ absorbed)
    return cost, gradient, hessian


def _refined(performer: Performer, targets: Targets) -> Performer:
    """Levenberg-Marquardt on the build and the slides. A step is kept only if it helps, so this cannot diverge."""
    n_shape = len(performer.shape)
    start = np.append(performer.shape, performer.slid)
    cost, gradient, hessian = _linearised(performer, targets)
    damping = 10 * TRUST * len(targets)  # the linear model knows nothing of the floor
    for _ in range(ROUNDS):
        step = -np.linalg.solve(hessian + damping * np.eye(len(start)), gradient)
        moved = np.clip(np.append(performer.shape, performer.slid) + step, start - REACH, start + REACH)
        trial = replace(performer, shape=moved[:n_shape], slid=moved[n_shape:])
        result = _linearised(trial, targets)
        if result[0] < cost:
            performer = trial
            cost, gradient, hessian = result
            damping /= 2
        else:
            damping *= 5
    return performer


def calibrate(
    clips: Sequence[Bvh], body: Body, joint_map: JointMap | Path | None = None, up: str | None = None
) -> Performer:
    """Find the up axis, unit, floor and build of the one dog that performs these clips."""
    # The middles of equal stretches, which keeps clear of the glitches that clips often start with.
    count = -(-GLIMPSES // len(clips))
    frames = [np.unique(((np.arange(count) + 0.5) / count * len(bvh.values)).astype(int)) for bvh in clips]
    frames = [chosen.clip(bvh.first_frame) for bvh, chosen in zip(clips, frames)]
    positions, rotations = zip(*(bvh.world(chosen) for bvh, chosen in zip(clips, frames)))
    nodes = match_joints(clips[0], joint_map)
    dog = axes.Glimpses(clips[0], nodes, np.concatenate(positions), np.concatenate(rotations))
    performer = _first_guess(dog, body, joint_map, up)
    targets = np.concatenate([performer.targets(bvh, chosen) for bvh, chosen in zip(clips, frames)])
    return _refined(performer, targets)
