"""Linear blend skinning in torch: batched, differentiable, and the definition of the model."""

from __future__ import annotations

import roma
import torch
from jaxtyping import Float
from torch import Tensor

from rgbtdog_lib.body.skeleton import PARENTS

CACHED_DOGS = 16  # at a time, so that their blended matrices fit a processor's cache


def joint_transforms(
    joints: Float[Tensor, "batch 43 3"], rotations: Float[Tensor, "batch 43 3 3"]
) -> Float[Tensor, "batch 43 3 4"]:
    """For each joint, the matrix [R | t] that carries a rest-pose point along with it."""
    pivots = joints[..., None]
    local = torch.cat([rotations, pivots - rotations @ pivots], -1)  # turn about the joint
    last_row = local.new_tensor([0, 0, 0, 1]).expand(*local.shape[:2], 1, 4)
    steps = torch.cat([local, last_row], -2).unbind(1)
    world = [steps[0]]
    for step, parent in zip(steps[1:], PARENTS[1:]):
        world.append(world[parent] @ step)
    return torch.stack(world, 1)[:, :, :3]


def skin(
    points: Float[Tensor, "batch point 3"],
    transforms: Float[Tensor, "batch 43 3 4"],
    weights: Float[Tensor, "point 43"],
) -> Float[Tensor, "batch point 3"]:
    """Move each point by the weighted mean of the joints' matrices."""
    chunk = CACHED_DOGS if points.device.type == "cpu" else len(points)
    pieces = []
    for some_points, some_transforms in zip(points.split(chunk), transforms.split(chunk)):
        # For each point, the three columns of its blended rotation, and its blended shift.
        *columns, posed = torch.einsum("djrc,pj->cdrp", some_transforms, weights).unbind(0)  # dog, joint, row, point
        coordinates = some_points.transpose(1, 2).contiguous().split(1, 1)
        for column, coordinate in zip(columns, coordinates):
            posed = torch.addcmul(posed, column, coordinate)
        pieces.append(posed)
    return torch.cat(pieces).transpose(1, 2)


def pose_points(
    points: Float[Tensor, "batch point 3"],
    joints: Float[Tensor, "batch 43 3"],
    theta: Float[Tensor, "batch 43 3"],
    weights: Float[Tensor, "point 43"],
) -> Float[Tensor, "batch point 3"]:
    """W(·) of the paper: rest-pose points, posed by axis-angle rotations in radians."""
    return skin(points, joint_transforms(joints, roma.rotvec_to_rotmat(theta)), weights)
