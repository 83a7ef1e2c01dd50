"""The terms of our form of Eq. 7 that depend on where the dog's points lie: one function a term.

Each gives robust residuals, and says how each residual changes as points move. `Rig.jacobian` knows how points
move with the parameters, so no term needs to.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.template import Points
from rgbtdog_lib.fit.contour import Pulls
from rgbtdog_lib.render.camera import NEAR, Camera

OUTLINE_KNEE = 0.05  # of √area: a larger gap in the outline is more likely fur or a lead than a wrong pose
OVERLAP_SPREAD = 0.01  # metres by which two collision spheres typically overlap


class Term(NamedTuple):
    """Residual i is `value[i]`, and changes as the sum over k of `along[i, k] · point[ids[i, k]]`."""

    cost: float
    value: Float[np.ndarray, "residual"]  # in spreads
    weight: Float[np.ndarray, "residual"]  # what is left of it by the robust loss
    ids: Int[np.ndarray, "residual k"]
    along: Float[np.ndarray, "residual k 3"]  # spreads a metre
    by_tilt: Float[np.ndarray, "residual 3"] | float = 0.0  # its derivatives by the floor's `Tilt`

    def shifted(self, count: int) -> Term:
        """For a rig that has this many other points before the ones that the term was given."""
        return self._replace(ids=self.ids + count)


def cauchy_losses(square: np.ndarray, knee: np.ndarray | float) -> np.ndarray:
    """Each is the square up to about `knee`, and a logarithm beyond."""
    return knee**2 * np.log1p(square / knee**2)


def cauchy(square: np.ndarray, knee: np.ndarray | float, weight: np.ndarray | float = 1.0) -> tuple[float, np.ndarray]:
    """The weighted sum of `cauchy_losses`, and its slope by each square."""
    return (weight * cauchy_losses(square, knee)).sum(), weight / (1 + square / knee**2)


def _in_space(points: np.ndarray, direction: np.ndarray, camera: Camera) -> Float[np.ndarray, "*point 3"]:
    """The gradient, by each point, of its pixel's progress along a `direction` in the picture.

    A pixel is focal * (x, y) / z, so moving away from the camera moves it towards the centre.
    """
    depth = np.maximum(points[..., 2:], NEAR)
    away = -(direction * points[..., :2]).sum(-1, keepdims=True) / depth
    return np.concatenate([direction, away], -1) * (camera.focal / depth)


def keypoints(
    points: Float[np.ndarray, "point 3"],
    ids: Int[np.ndarray, "label"],
    labelled: Float[np.ndarray, "label 2"],
    spread: Float[np.ndarray, "label"],
    knee: Float[np.ndarray, "label"],
    camera: Camera,
) -> Term:
    """E_J: the x and y by which the points `ids` miss their labels. `spread` is in pixels, and `knee` in spreads."""
    seen = points[ids]
    error = (camera.project(seen) - labelled) / spread[:, None]
    cost, weight = cauchy((error**2).sum(1), knee)
    along = _in_space(seen[:, None], np.eye(2) / spread[:, None, None], camera)
    return Term(cost, error.ravel(), np.repeat(weight, 2), np.repeat(ids, 2)[:, None], along.reshape(-1, 1, 3))


def silhouette(points: Points, pulls: Pulls, spread: float, scale: float, camera: Camera) -> Term:
    """E_S: the gaps between the two outlines. `spread` is a share of `scale`, the dog's √area in pixels."""
    value = pulls.distance / spread
    cost, weight = cauchy(value**2, OUTLINE_KNEE / spread, pulls.weight)
    along = _in_space(points[pulls.vertex], pulls.normal / (spread * scale), camera)
    return Term(cost, value, weight, pulls.vertex[:, None], along[:, None])


def collision(points: Points, spheres: Spheres, clearance: Float[np.ndarray, "pair"]) -> Term:
    """E_IP: how far each pair of spheres is nearer than its `clearance`, in metres."""
    gaps = spheres.gaps(points)
    distance = np.sqrt((gaps**2).sum(1)) + 1e-9
    hit = np.flatnonzero(distance < clearance)
    value = (clearance - distance)[hit] / OVERLAP_SPREAD
    # Each centre is the mean of two points, and the overlap shrinks as the first sphere leaves the second.
    shares = np.array([-0.5, -0.5, 0.5, 0.5]) / OVERLAP_SPREAD
    along = (gaps[hit] / distance[hit, None])[:, None] * shares[:, None]
    ids = spheres.ends[spheres.pairs[hit]].reshape(-1, len(shares))
    return Term(value @ value, value, np.ones(len(hit)), ids, along)
