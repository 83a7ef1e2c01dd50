"""Inverse kinematics: the poses, within the joint limits, that bring markers to their targets."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.compiled import Rig
from rgbtdog_lib.body.newton import ANGLES, bounded_step
from rgbtdog_lib.body.skeleton import LOWER, MOVING, PAWS, TAIL, UPPER
from rgbtdog_lib.body.template import Shape

FREE = np.append(np.arange(6), ANGLES)
MARGIN = np.radians(4)  # poses stay this far inside the limits, which leaves the prior some slack
LOW = np.append(np.full(6, -np.inf), LOWER[MOVING] + MARGIN)
HIGH = np.append(np.full(6, np.inf), UPPER[MOVING] - MARGIN)
# Squared metres of marker error that one squared radian is worth. Stiff joints have small ranges.
TO_REST = np.append(np.zeros(6), (0.022 / (UPPER - LOWER)[MOVING].clip(max=2.0)) ** 2)
TO_LAST_FRAME = np.append(np.full(6, 1e-8), np.full(len(ANGLES), 0.012**2))
_ABOVE_FLOOR = np.concatenate([PAWS, PAWS - 1, PAWS - 2, TAIL[2:], TAIL[-1:] + 1, [20]])


def solve(
    rig: Rig,
    shape: Shape,
    targets: Float[np.ndarray, "frame marker 3"],
    weights: Float[np.ndarray, "marker"],
    continuous: bool = True,
) -> Float[np.ndarray, "frame parameter"]:
    """Gauss-Newton, frame by frame, for the markers that start `rig`. The floor is at z = 0.

    In a `continuous` clip each frame starts from the one before, so two steps are enough.
    """
    x = np.append(np.zeros(132), shape)
    rest, n = rig.rest(x), rig.first_joint
    floor_ids = n + _ABOVE_FLOOR
    sole = rest[n + PAWS, 2].min() - 0.012
    clearance = np.append(rest[floor_ids[:8], 2] - sole, np.full(len(floor_ids) - 8, 0.015))
    ids = np.append(np.repeat(np.arange(n), 3), floor_ids)
    axes = np.vstack([np.tile(np.eye(3), (n, 1)), np.tile([0.0, 0, 1], (len(floor_ids), 1))])
    marker_weights = np.repeat(weights, 3)

    def descend(x: np.ndarray, target: np.ndarray, last: np.ndarray | None) -> tuple[float, np.ndarray]:
        x = x.copy()
        if last is None:
            turn = Rotation.align_vectors(target - target.mean(0), rest[:n] - rest[:n].mean(0), weights)[0]
            x[:132] = np.concatenate([target.mean(0) - turn.apply(rest[:n].mean(0)), turn.as_rotvec(), np.zeros(126)])
        for step in range(20 if last is None else 2):
            points, free = rig.pose(x, rest), x[FREE]
            height = points[floor_ids, 2] - clearance
            on_floor = 0.3 * (height < 0)
            on_floor[:4] = np.maximum(on_floor[:4], np.minimum(0.3 - 8 * height[4:8], 0.3))  # planted paws lie flat
            weight = np.append(marker_weights, on_floor)
            residual = weight * np.append(points[:n] - target, height)
            rows = rig.jacobian(x, rest, ids, axes * weight[:, None])[:, FREE]
            gradient = rows.T @ residual + TO_REST * free + (0 if last is None else TO_LAST_FRAME * (free - last))
            caution = 0.04 * np.linalg.norm(residual) + (last is None) * 0.05 * 0.6**step
            damping = TO_REST + TO_LAST_FRAME + (FREE >= 6) * caution
            x[FREE] += bounded_step(rows.T @ rows, gradient, free - LOW, HIGH - free, damping)
        return residual @ residual + TO_REST @ free**2, x

    solved = np.empty((len(targets), len(x)))
    for frame, target in enumerate(targets):
        if (angle := np.linalg.norm(x[3:6])) > np.pi:  # keep clear of the singularity at 2π
            x[3:6] *= 1 - 2 * np.pi / angle
        cost, x = descend(x, target, x[FREE] if continuous and frame else None)
        if continuous and frame % 30 == 29 and cost > 0.008:  # a limb may be caught the wrong way round
            fresh_cost, fresh = descend(x, target, None)
            x = fresh if fresh_cost < 0.6 * cost else x
        solved[frame] = x
    return solved
