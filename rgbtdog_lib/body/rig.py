"""Some points of a body, ready to be posed and differentiated without torch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body import compiled
from rgbtdog_lib.body.compiled import FIRST_ROTATION, FIRST_SHAPE
from rgbtdog_lib.body.skeleton import MOVING, N_JOINTS
from rgbtdog_lib.body.template import N_VERTICES, Body

Vector = Float[np.ndarray, "parameter"]  # a rig's parameters, in these blocks:
TRANSLATION = slice(0, FIRST_ROTATION)  # metres
ROTATIONS = slice(FIRST_ROTATION, FIRST_SHAPE)  # an axis-angle vector for each joint, in radians
ROOT_ROTATION = slice(FIRST_ROTATION, FIRST_ROTATION + 3)  # the first of those
SHAPE = slice(FIRST_SHAPE, None)

BONES_A_POINT = 4  # the most that glTF allows


def angles_of(joints: Int[np.ndarray, "joint"]) -> Int[np.ndarray, "joint 3"]:
    """Where each of these joints' three angles lie in a parameter vector."""
    return FIRST_ROTATION + 3 * joints[:, None] + np.arange(3)


PLACEMENT = np.arange(ROOT_ROTATION.stop)  # where the translation and the root's rotation lie
ANGLES = angles_of(MOVING).ravel()


@dataclass(frozen=True, eq=False)
class Rig:
    """The last 43 points are always the joints."""

    template: Float[np.ndarray, "point 3"]  # metres
    directions: Float[np.ndarray, "point 3 shape"]  # metres for one unit of each shape parameter
    bones: Int[np.ndarray, "point 4"]
    weights: Float[np.ndarray, "point 4"]
    first_joint: int

    @staticmethod
    @cache
    def of(body: Body) -> Rig:
        """Every vertex and joint, in the body's order."""
        bones = np.argsort(-body.weights, 1, kind="stable")[:, :BONES_A_POINT].copy()
        weights = np.take_along_axis(body.weights, bones, 1)
        directions = body.directions.transpose(1, 2, 0).copy()
        return Rig(body.template, directions, bones, weights / weights.sum(1, keepdims=True), N_VERTICES)

    def select(self, ids: Int[np.ndarray, "point"], offsets: Float[np.ndarray, "point 3"] | float = 0.0) -> Rig:
        """The points `ids`, each moved by its offset in metres in the rest pose, followed by the joints."""
        order = np.append(ids, self.first_joint + np.arange(N_JOINTS))
        template = self.template[order]
        template[: len(ids)] += offsets
        return Rig(template, self.directions[order], self.bones[order], self.weights[order], len(ids))

    def dense_weights(self) -> Float[np.ndarray, "point 43"]:
        """The skinning weights as the torch code takes them."""
        weights = np.zeros((len(self.template), N_JOINTS))
        np.put_along_axis(weights, self.bones, self.weights, 1)
        return weights

    def rest(self, x: Vector) -> Float[np.ndarray, "point 3"]:
        """The points of the vector's shape in the rest pose, in metres."""
        shape = x[SHAPE]
        offsets = self.directions.reshape(-1, len(shape)) @ shape
        return self.template + offsets.reshape(-1, 3)

    def pose(self, x: Vector, rest: Float[np.ndarray, "point 3"] | None = None) -> Float[np.ndarray, "point 3"]:
        """The posed points, in metres. Pass `rest` to reuse the shaped template."""
        rest = self.rest(x) if rest is None else rest
        return compiled.skin(rest, rest[self.first_joint :], self.bones, self.weights, x)

    def world_rotations(self, x: Vector) -> Float[np.ndarray, "43 3 3"]:
        """How each joint has turned from the rest pose, with its parents' turns included."""
        return compiled.chain(self.template[self.first_joint :], x)[0]

    def jacobian(
        self,
        x: Vector,
        rest: Float[np.ndarray, "point 3"],
        ids: Int[np.ndarray, "row"],
        along: Float[np.ndarray, "row 3"],
    ) -> Float[np.ndarray, "row parameter"]:
        """Row i is the derivative of `along[i] · point[ids[i]]` by the parameters."""
        return compiled.jacobian(rest, self.directions, self.first_joint, self.bones, self.weights, x, ids, along)
