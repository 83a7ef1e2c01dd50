"""Inverse kinematics: the poses, within the joint limits, that bring markers to their targets."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.newton import bounded_step
from rgbtdog_lib.body.rig import ANGLES, FIRST_SHAPE, PLACEMENT, ROOT_ROTATION, TRANSLATION, Rig, Vector
from rgbtdog_lib.body.skeleton import LOWER, MOVING, PAWS, TOES, UP, UPPER, WRISTS_AND_HOCKS, J, span
from rgbtdog_lib.body.template import Shape

Markers = Float[np.ndarray, "marker 3"]  # metres, with the floor at z = 0


def _free(placement: float, angles: np.ndarray | float) -> Float[np.ndarray, "free"]:
    """One number for each free parameter: the translation and the root's rotation, then the joints' angles."""
    return np.append(np.full(len(PLACEMENT), placement), np.broadcast_to(angles, (len(MOVING), 3)))


FREE = np.append(PLACEMENT, ANGLES)
MARGIN = np.radians(4)  # poses stay this far inside the limits, which leaves the prior some slack
LOW = _free(-np.inf, LOWER[MOVING] + MARGIN)
HIGH = _free(np.inf, UPPER[MOVING] - MARGIN)

# Both pulls are in squared metres of marker error a squared radian. They settle only what the markers leave open.
# Crossing a joint's whole range, counted up to two radians, costs as much as missing by 2.2 cm.
TO_REST = _free(0, (0.022 / (UPPER - LOWER)[MOVING].clip(max=2.0)) ** 2)
TO_LAST_FRAME = _free(1e-8, 0.012**2)

COLD_STEPS = 20  # from the rest pose
WARM_STEPS = 2  # at least, from the frame before, which is nearly right
STEPS_A_SECOND = 90  # of a capture: with fewer, the poses lag behind a running dog
RETRY_EVERY = 30  # frames between checks that no limb is caught the wrong way round
RETRY_ABOVE = 0.008  # squared metres of cost: a well matched frame has a fraction of this
RETRY_GAIN = 0.6  # a fresh start replaces the tracked pose only if it is this much cheaper, since it jumps

FLOOR_WEIGHT = 0.3  # against a marker's 1: captured paws sink a little, and the markers should win
PAD = 0.012  # metres from a toe's joint down to the floor
SKIN = 0.015  # metres from any other low joint down to its skin
PLANTED_WITHIN = 0.0375  # metres: as a paw comes this near the floor, its toes are drawn down flat
_FEET = np.concatenate([TOES, PAWS])
_OTHER_LOW_JOINTS = np.concatenate([WRISTS_AND_HOCKS, span("Tail2", "TailEnd"), [J["Nose"]]])


class Solver:
    """Gauss-Newton for one frame at a time. The markers are the points that start `rig`."""

    def __init__(
        self, rig: Rig, shape: Shape, weights: Float[np.ndarray, "marker"], warm_steps: int = WARM_STEPS
    ) -> None:
        self.rig = rig
        self.warm_steps = warm_steps
        self.weights = weights
        self.standing = np.append(np.zeros(FIRST_SHAPE), shape)
        self.rest = rig.rest(self.standing)
        self.count = rig.first_joint

        # How high each low joint is when its skin touches the floor.
        self.low = self.count + np.concatenate([_FEET, _OTHER_LOW_JOINTS])
        floor = self.rest[self.count + TOES, 2].min() - PAD
        self.clearance = np.append(self.rest[self.count + _FEET, 2] - floor, np.full(len(_OTHER_LOW_JOINTS), SKIN))

        # The residuals are each marker's x, y and z, and then each low joint's height.
        self.ids = np.append(np.repeat(np.arange(self.count), 3), self.low)
        self.axes = np.vstack([np.tile(np.eye(3), (self.count, 1)), np.tile(UP, (len(self.low), 1))])
        self.coordinate_weights = np.repeat(weights, 3)

    def placed(self, target: Markers) -> Vector:
        """The rest pose, turned and moved to match the targets as one rigid piece."""
        markers = self.rest[: self.count]
        turn = Rotation.align_vectors(target - target.mean(0), markers - markers.mean(0), self.weights)[0]
        x = self.standing.copy()
        x[TRANSLATION] = target.mean(0) - turn.apply(markers.mean(0))
        x[ROOT_ROTATION] = turn.as_rotvec()
        return x

    def residuals(self, x: Vector, target: Markers) -> tuple[np.ndarray, np.ndarray]:
        """The weighted misses in metres, and their Jacobian by the free parameters."""
        points = self.rig.pose(x, self.rest)
        height = points[self.low, 2] - self.clearance
        touching = (height < 0).astype(float)
        planted = np.minimum(1 - height[len(TOES) : len(_FEET)] / PLANTED_WITHIN, 1)
        touching[: len(TOES)] = np.maximum(touching[: len(TOES)], planted)
        weight = np.append(self.coordinate_weights, FLOOR_WEIGHT * touching)
        misses = weight * np.append(points[: self.count] - target, height)
        return misses, self.rig.jacobian(x, self.rest, self.ids, self.axes * weight[:, None])[:, FREE]

    def descend(self, target: Markers, before: Vector | None = None) -> tuple[float, Vector]:
        """The cost and the pose, from the frame `before` or else from the rest pose."""
        x = self.placed(target) if before is None else _unwound(before)
        last = x[FREE]
        for step in range(COLD_STEPS if before is None else self.warm_steps):
            misses, rows = self.residuals(x, target)
            free = x[FREE]
            gradient = rows.T @ misses + TO_REST * free
            # Joints move cautiously while the markers are far off, and most of all at a cold start,
            # so that the trunk finds its place before a limb commits to one way round.
            caution = 0.04 * np.linalg.norm(misses)
            if before is None:
                caution += 0.05 * 0.6**step
            else:
                gradient += TO_LAST_FRAME * (free - last)
            damping = TO_REST + TO_LAST_FRAME
            damping[len(PLACEMENT) :] += caution
            x[FREE] += bounded_step(rows.T @ rows, gradient, free - LOW, HIGH - free, damping)
        return misses @ misses + TO_REST @ free**2, x


def _unwound(x: Vector) -> Vector:
    """The same pose with the root turned the short way round, clear of the singularity at 2π."""
    x = x.copy()
    angle = np.linalg.norm(x[ROOT_ROTATION])
    if angle > np.pi:
        x[ROOT_ROTATION] *= 1 - 2 * np.pi / angle
    return x


def solve_apart(
    rig: Rig, shape: Shape, targets: Float[np.ndarray, "frame marker 3"], weights: Float[np.ndarray, "marker"]
) -> Float[np.ndarray, "frame parameter"]:
    """A parameter vector for each of some unrelated frames. Targets are in metres, with the floor at z = 0."""
    solver = Solver(rig, shape, weights)
    return np.stack([solver.descend(target)[1] for target in targets])


def steps_between(fps: float) -> int:
    """How many steps it takes to follow a capture from one frame to the next."""
    return int(np.clip(np.ceil(STEPS_A_SECOND / fps), WARM_STEPS, COLD_STEPS))


def solve(
    rig: Rig,
    shape: Shape,
    targets: Float[np.ndarray, "frame marker 3"],
    weights: Float[np.ndarray, "marker"],
    steps: int = WARM_STEPS,
) -> Float[np.ndarray, "frame parameter"]:
    """The same for the frames of one clip, each `steps` steps from the one before."""
    solver = Solver(rig, shape, weights, steps)
    solved = np.empty((len(targets), len(solver.standing)))
    x = None
    for frame, target in enumerate(targets):
        cost, x = solver.descend(target, x)
        if (frame + 1) % RETRY_EVERY == 0 and cost > RETRY_ABOVE:
            fresh_cost, fresh = solver.descend(target)
            if fresh_cost < RETRY_GAIN * cost:
                x = fresh
        solved[frame] = x
    return solved
