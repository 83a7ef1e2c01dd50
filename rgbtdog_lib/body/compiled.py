"""The numba twin of `lbs.py` for one dog, with analytic Jacobians. Tests hold it to autograd.

A rig's parameters are one vector: translation (3), 43 axis-angle rotations with the root's first
(129), then the shape. Turning a joint at p about the world axis a moves a point x by a x (x - p).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int
from numba import njit

from rgbtdog_lib.body.skeleton import PARENTS
from rgbtdog_lib.body.template import N_VERTICES, Body

TRANSLATION, ROTATIONS, SHAPE = slice(0, 3), slice(3, 132), slice(132, None)
compiled = njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, nogil=True, error_model="numpy")


@compiled
def exponential(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation matrix of an axis-angle vector, and the axes that its components turn about."""
    square = v[0] ** 2 + v[1] ** 2 + v[2] ** 2
    a, b, c = 1.0, 0.5, 1 / 6
    if square > 1e-10:
        angle = np.sqrt(square)
        a, b = np.sin(angle) / angle, (1 - np.cos(angle)) / square
        c = (1 - a) / square
    cross = ((0.0, -v[2], v[1]), (v[2], 0.0, -v[0]), (-v[1], v[0], 0.0))
    rotation, axes = np.empty((3, 3)), np.empty((3, 3))
    for i in range(3):
        for k in range(3):
            twice = v[i] * v[k] - square * (i == k)
            rotation[i, k] = (i == k) + a * cross[i][k] + b * twice
            axes[i, k] = (i == k) + b * cross[i][k] + c * twice
    return rotation, axes


@compiled
def _chain(joints: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each joint's world rotation, position, and the world axes of its three parameters."""
    world, at, axes = np.zeros((43, 3, 3)), np.empty((43, 3)), np.zeros((43, 3, 3))
    world[0], axes[0] = exponential(x[3:6])
    at[0] = joints[0] + x[:3]
    for j in range(1, 43):
        p = PARENTS[j]
        local, local_axes = exponential(x[3 + 3 * j : 6 + 3 * j])
        for a in range(3):
            at[j, a] = at[p, a]
            for b in range(3):
                at[j, a] += world[p, a, b] * (joints[j, b] - joints[p, b])
                for c in range(3):
                    world[j, a, c] += world[p, a, b] * local[b, c]
                    axes[j, a, c] += world[p, a, b] * local_axes[b, c]
    return world, at, axes


@compiled
def _skin(rest: np.ndarray, joints: np.ndarray, bones: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    world, at, _ = _chain(joints, x)
    posed = np.zeros_like(rest)
    for i in range(len(rest)):
        for k in range(4):
            j, w = bones[i, k], weights[i, k]
            if w > 0:
                u, v, s = rest[i, 0] - joints[j, 0], rest[i, 1] - joints[j, 1], rest[i, 2] - joints[j, 2]
                for a in range(3):
                    posed[i, a] += w * (at[j, a] + world[j, a, 0] * u + world[j, a, 1] * v + world[j, a, 2] * s)
    return posed


@compiled
def _jacobian(
    rest: np.ndarray,
    directions: np.ndarray,
    first_joint: int,
    bones: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    ids: np.ndarray,
    along: np.ndarray,
) -> np.ndarray:
    joints, joint_directions = rest[first_joint:], directions[first_joint:]
    world, at, axes = _chain(joints, x)
    n_shape = directions.shape[2]
    # A point on bone j is R_j point + t_j. `shift` is how the shape moves each t_j.
    moved, shift = np.empty((43, 3, n_shape)), np.empty((43, 3, n_shape))
    for j in range(43):
        p = PARENTS[j]
        for a in range(3):
            for s in range(n_shape):
                value, own = joint_directions[0, a, s] if j == 0 else moved[p, a, s], 0.0
                for b in range(3):
                    own += world[j, a, b] * joint_directions[j, b, s]
                    if j > 0:
                        value += world[p, a, b] * (joint_directions[j, b, s] - joint_directions[p, b, s])
                moved[j, a, s], shift[j, a, s] = value, value - own
    rows, point = np.zeros((len(ids), len(x))), np.empty(3)
    for row in range(len(ids)):
        i, n = ids[row], along[row]
        rows[row, :3] = n
        for k in range(4):
            j, w = bones[i, k], weights[i, k]
            if w == 0:
                continue
            for a in range(3):
                point[a] = at[j, a]
                for b in range(3):
                    point[a] += world[j, a, b] * (rest[i, b] - joints[j, b])
                back = n[0] * world[j, 0, a] + n[1] * world[j, 1, a] + n[2] * world[j, 2, a]
                for s in range(n_shape):
                    rows[row, 132 + s] += w * (back * directions[i, a, s] + n[a] * shift[j, a, s])
            while j >= 0:
                u, v, t = point[0] - at[j, 0], point[1] - at[j, 1], point[2] - at[j, 2]
                torque = (v * n[2] - t * n[1], t * n[0] - u * n[2], u * n[1] - v * n[0])
                for c in range(3):
                    turn = torque[0] * axes[j, 0, c] + torque[1] * axes[j, 1, c] + torque[2] * axes[j, 2, c]
                    rows[row, 3 + 3 * j + c] += w * turn
                j = PARENTS[j]
    return rows


@dataclass(frozen=True, eq=False)
class Rig:
    """Some points of a body, laid out for the compiled kernels. The 43 joints are among them."""

    template: Float[np.ndarray, "point 3"]
    directions: Float[np.ndarray, "point 3 shape"]
    bones: Int[np.ndarray, "point 4"]
    weights: Float[np.ndarray, "point 4"]
    first_joint: int

    @staticmethod
    @cache
    def of(body: Body) -> Rig:
        """Every vertex and joint, in the body's order."""
        bones = np.argsort(-body.weights, 1, kind="stable")[:, :4].copy()
        weights = np.take_along_axis(body.weights, bones, 1)
        directions = body.directions.transpose(1, 2, 0).copy()
        return Rig(body.template, directions, bones, weights / weights.sum(1, keepdims=True), N_VERTICES)

    def select(self, ids: np.ndarray, offsets: np.ndarray | float = 0.0) -> Rig:
        """The points `ids`, each moved by its offset in the rest pose, followed by the joints."""
        order = np.append(ids, self.first_joint + np.arange(43))
        template = self.template[order]
        template[: len(ids)] += offsets
        return Rig(template, self.directions[order], self.bones[order], self.weights[order], len(ids))

    def dense_weights(self) -> Float[np.ndarray, "point 43"]:
        """The skinning weights as the torch code takes them."""
        weights = np.zeros((len(self.template), 43))
        np.put_along_axis(weights, self.bones, self.weights, 1)
        return weights

    def rest(self, x: np.ndarray) -> Float[np.ndarray, "point 3"]:
        return self.template + (self.directions.reshape(-1, len(x) - 132) @ x[SHAPE]).reshape(-1, 3)

    def pose(self, x: np.ndarray, rest: np.ndarray | None = None) -> Float[np.ndarray, "point 3"]:
        """The posed points. Pass `rest` to reuse the shaped template."""
        rest = self.rest(x) if rest is None else rest
        return _skin(rest, rest[self.first_joint :], self.bones, self.weights, x)

    def world_rotations(self, x: np.ndarray) -> Float[np.ndarray, "43 3 3"]:
        return _chain(self.template[self.first_joint :], x)[0]

    def jacobian(
        self, x: np.ndarray, rest: np.ndarray, ids: Int[np.ndarray, "row"], along: Float[np.ndarray, "row 3"]
    ) -> Float[np.ndarray, "row parameter"]:
        """Row i is the derivative of `along[i] · point[ids[i]]` by the parameters."""
        return _jacobian(rest, self.directions, self.first_joint, self.bones, self.weights, x, ids, along)
