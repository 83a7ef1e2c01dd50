"""The numba twin of `lbs.py` for one dog, with analytic Jacobians. Tests hold it to autograd.

The kernels are loops over scalars because numba would allocate for each small matrix product.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from rgbtdog_lib.body.skeleton import N_JOINTS, PARENTS

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
compiled = njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, nogil=True, error_model="numpy")
inlined = njit(inline="always")  # for a step that a kernel takes at every pixel, where a call would cost too much

# A rig's parameters are one vector: the translation, an axis-angle rotation for each joint, and the shape.
FIRST_ROTATION = 3
FIRST_SHAPE = FIRST_ROTATION + 3 * N_JOINTS


@compiled
def exponential(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation matrix of an axis-angle vector, and the axes that its components turn about.

    With K the cross-product matrix of v and θ its length in radians, Rodrigues' formula is
    R = I + a K + b K², where a = sin θ / θ and b = (1 - cos θ) / θ². A small change dv turns R about
    the vector A dv, where A = I + b K + c K² and c = (1 - a) / θ². The columns of A are the axes.
    """
    square = v[0] ** 2 + v[1] ** 2 + v[2] ** 2
    a, b, c = 1.0, 1 / 2, 1 / 6  # their limits at θ = 0
    if square > 1e-10:
        angle = np.sqrt(square)
        a = np.sin(angle) / angle
        b = (1 - np.cos(angle)) / square
        c = (1 - a) / square
    cross = ((0.0, -v[2], v[1]), (v[2], 0.0, -v[0]), (-v[1], v[0], 0.0))
    rotation = np.empty((3, 3))
    axes = np.empty((3, 3))
    for i in range(3):
        for k in range(3):
            cross_squared = v[i] * v[k] - square * (i == k)
            rotation[i, k] = (i == k) + a * cross[i][k] + b * cross_squared
            axes[i, k] = (i == k) + b * cross[i][k] + c * cross_squared
    return rotation, axes


@compiled
def chain(joints: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Forward kinematics from the (43, 3) rest joints in metres and a parameter vector.

    Returns each joint's (3, 3) world rotation, its position, and the (3, 3) world axes of its parameters.
    """
    world = np.zeros((N_JOINTS, 3, 3))
    position = np.empty((N_JOINTS, 3))
    axes = np.zeros((N_JOINTS, 3, 3))
    world[0], axes[0] = exponential(x[FIRST_ROTATION : FIRST_ROTATION + 3])
    position[0] = joints[0] + x[:FIRST_ROTATION]
    for joint in range(1, N_JOINTS):
        parent = PARENTS[joint]
        first = FIRST_ROTATION + 3 * joint
        local, local_axes = exponential(x[first : first + 3])
        for a in range(3):
            position[joint, a] = position[parent, a]
            for b in range(3):
                position[joint, a] += world[parent, a, b] * (joints[joint, b] - joints[parent, b])
                for c in range(3):
                    world[joint, a, c] += world[parent, a, b] * local[b, c]
                    axes[joint, a, c] += world[parent, a, b] * local_axes[b, c]
    return world, position, axes


@compiled
def skin(rest: np.ndarray, joints: np.ndarray, bones: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The (point, 3) rest points, posed: each is the weighted mean of where its bones carry it."""
    world, position, _ = chain(joints, x)
    posed = np.zeros_like(rest)
    for i in range(len(rest)):
        for k in range(bones.shape[1]):
            joint, weight = bones[i, k], weights[i, k]
            if weight == 0:
                continue
            dx = rest[i, 0] - joints[joint, 0]
            dy = rest[i, 1] - joints[joint, 1]
            dz = rest[i, 2] - joints[joint, 2]
            for a in range(3):
                turned = world[joint, a, 0] * dx + world[joint, a, 1] * dy + world[joint, a, 2] * dz
                posed[i, a] += weight * (position[joint, a] + turned)
    return posed


@compiled
def _shift_by_shape(world: np.ndarray, joint_directions: np.ndarray) -> np.ndarray:
    """A rest point p on bone j is posed at R_j p + t_j. Returns the (43, 3, shape) derivatives of the t_j.

    t_j is the joint's posed position less R_j times its rest position, and the shape moves both.
    """
    n_shape = joint_directions.shape[2]
    posed = np.empty((N_JOINTS, 3, n_shape))
    shift = np.empty((N_JOINTS, 3, n_shape))
    for joint in range(N_JOINTS):
        parent = PARENTS[joint]
        for a in range(3):
            for s in range(n_shape):
                moved = joint_directions[joint, a, s] if parent < 0 else posed[parent, a, s]
                turned = 0.0
                for b in range(3):
                    turned += world[joint, a, b] * joint_directions[joint, b, s]
                    if parent >= 0:
                        bone = joint_directions[joint, b, s] - joint_directions[parent, b, s]
                        moved += world[parent, a, b] * bone
                posed[joint, a, s] = moved
                shift[joint, a, s] = moved - turned
    return shift


@compiled
def jacobian(
    rest: np.ndarray,
    directions: np.ndarray,
    first_joint: int,
    bones: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    ids: np.ndarray,
    along: np.ndarray,
) -> np.ndarray:
    """Row i is the derivative of n · point[ids[i]] by the parameters, where n is `along[i]`.

    Turning a joint at q about the world axis a moves a point p by a × (p - q). So the row's entry is
    n · (a × (p - q)), which is a · ((p - q) × n): one torque serves all three of the joint's axes.
    """
    joints = rest[first_joint:]
    world, position, axes = chain(joints, x)
    shift = _shift_by_shape(world, directions[first_joint:])
    rows = np.zeros((len(ids), len(x)))
    point = np.empty(3)
    for row in range(len(ids)):
        i, n = ids[row], along[row]
        rows[row, :FIRST_ROTATION] = n
        for k in range(bones.shape[1]):
            joint, weight = bones[i, k], weights[i, k]
            if weight == 0:
                continue
            for a in range(3):
                point[a] = position[joint, a]
                for b in range(3):
                    point[a] += world[joint, a, b] * (rest[i, b] - joints[joint, b])
                n_at_rest = n[0] * world[joint, 0, a] + n[1] * world[joint, 1, a] + n[2] * world[joint, 2, a]
                for s in range(directions.shape[2]):
                    rows[row, FIRST_SHAPE + s] += weight * (n_at_rest * directions[i, a, s] + n[a] * shift[joint, a, s])
            while joint >= 0:  # this bone and every one above it
                dx = point[0] - position[joint, 0]
                dy = point[1] - position[joint, 1]
                dz = point[2] - position[joint, 2]
                torque = (dy * n[2] - dz * n[1], dz * n[0] - dx * n[2], dx * n[1] - dy * n[0])
                for c in range(3):
                    turn = torque[0] * axes[joint, 0, c] + torque[1] * axes[joint, 1, c] + torque[2] * axes[joint, 2, c]
                    rows[row, FIRST_ROTATION + 3 * joint + c] += weight * turn
                joint = PARENTS[joint]
    return rows
