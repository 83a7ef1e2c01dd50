"""Our form of Eq. 7, as robust residuals with analytic Jacobians.

The unknowns are a rig's parameters, then the latent code z, then the floor: the camera's elevation
and roll against it, and its height. The pose is free, but tied to the pose that z decodes to.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.breeds import CONTROLS, carriage
from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.compiled import SHAPE
from rgbtdog_lib.body.newton import ANGLES
from rgbtdog_lib.body.skeleton import EARS, LOWER, MOVING, PAWS, TAIL, UPPER, J
from rgbtdog_lib.body.template import N_VERTICES, Body, Shape
from rgbtdog_lib.fit.contour import Box, Contour
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import Start, typical_shape
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import convention, keypoint_rig, learned
from rgbtdog_lib.motion.prior import LATENTS
from rgbtdog_lib.render.camera import NEAR, Camera

POSE = slice(6, 6 + len(ANGLES))
BUILD = slice(POSE.stop, -LATENTS - 3)
LATENT, FLOOR = slice(-LATENTS - 3, -3), slice(-3, None)
FLOOR_MEAN, FLOOR_SPREAD = np.array([0.25, 0, 0]), np.array([0.25, 0.1, 100])
# Hips and shoulders are level; rows of left joints, then their twins.
_LEVEL = N_VERTICES + np.array([[J["LeftLeg"], J["LeftArm"]], [J["RightLeg"], J["RightArm"]]])


class Term(NamedTuple):
    """Residual i is `value[i]`, and changes as the sum over k of `along[i, k] · point[ids[i, k]]`."""

    cost: float
    value: Float[np.ndarray, "residual"]
    weight: Float[np.ndarray, "residual"]  # what is left of it by the robust loss
    ids: Int[np.ndarray, "residual k"]
    along: Float[np.ndarray, "residual k 3"]
    by_floor: Float[np.ndarray, "residual 3"] | float = 0.0


def cauchy(square: np.ndarray, knee: np.ndarray | float, weight: np.ndarray | float = 1.0) -> tuple[float, np.ndarray]:
    """A loss that is the square up to about `knee`, and a logarithm beyond; and its slopes."""
    return (weight * knee**2 * np.log1p(square / knee**2)).sum(), weight / (1 + square / knee**2)


@cache
def shape_range(body: Body) -> tuple[Float[np.ndarray, "control shape"], np.ndarray, np.ndarray]:
    """How much of each control a shape vector amounts to, and the least and most that a dog can have.

    A linear model goes on past zero: too little girth turns the ribs inside out, and still matches a mask.
    """
    flat = body.directions.reshape(len(body.directions), -1).T
    amounts = np.linalg.lstsq(flat[:, body.n_beta :], flat, rcond=None)[0]
    builds = body.example_shapes @ amounts.T
    return amounts, builds.min(0) - np.where(np.char.startswith(CONTROLS, "coat"), 0.4, 1), builds.max(0) + 1.5


def shape_excess(shape: Shape, body: Body) -> Float[np.ndarray, "control"]:
    amounts, least, most = shape_range(body)
    return amounts @ shape - np.clip(amounts @ shape, least, most)


class Problem:
    def __init__(
        self, labels: LabelledDog, camera: Camera, settings: Settings, body: Body, shape: Shape | None = None
    ) -> None:
        """A given `shape` is held fixed."""
        self.labels, self.camera, self.settings, self.body = labels, camera, settings, body
        self.rig, self.first = keypoint_rig(body, labels.layout), len(labels.xy)
        self.seen = np.flatnonzero(labels.visible)
        scatter = learned()[f"{convention(labels.layout)}.scatter"][labels.layout.indices[self.seen]]
        self.spread = settings.keypoint_spread * np.hypot(scatter * labels.scale, 0.7)  # pixels
        self.knee = np.full(len(self.seen), 3.0)  # the error, in spreads, past which a label may be an outlier
        self.contour: Contour | Box | None = None
        self.spheres, self.clearance = Spheres.of(body), np.zeros(0)
        n_shape = len(body.directions)
        self.free = np.concatenate([np.arange(6), ANGLES, 132 + np.arange(n_shape)])
        shape_spread = np.repeat([settings.beta_spread, settings.control_spread], [body.n_beta, len(CONTROLS)])
        shape_spread *= 1e-3 if shape is not None else 1 if settings.uses("shape") else 30
        # The Gaussian part of the energy: (y - centre)ᵀ precision (y - centre).
        self.centre = np.concatenate(
            [np.zeros(POSE.stop), typical_shape(body) if shape is None else shape, np.zeros(LATENTS), FLOOR_MEAN]
        )
        spread = np.concatenate(
            [
                np.full(6, 1e3),
                np.full(len(ANGLES), 3.0),
                shape_spread,
                np.full(LATENTS, settings.latent_spread),
                FLOOR_SPREAD,
            ]
        )
        self.precision = np.diag(spread**-2)
        self.decodes = settings.uses("pose") and settings.kind in ("vae", "both")
        if settings.uses("pose") and settings.kind in ("gaussian", "both"):
            arrays = settings.prior.arrays
            self.centre[POSE] = arrays["mean"]
            self.precision[POSE, POSE] = np.linalg.inv(1.4 * arrays["covariance"] + 0.08**2 * np.eye(len(ANGLES)))
        loose = np.repeat(np.isin(MOVING, [*EARS, *TAIL]), 3)
        self.tie = (settings.slack * np.where(loose, 2, 1)) ** -2
        self.low, self.high = np.full((2, len(spread)), [[-np.inf], [np.inf]])
        if settings.uses("angles"):
            self.low[POSE], self.high[POSE] = LOWER[MOVING].ravel(), UPPER[MOVING].ravel()

    def guess_ears(self, ears: str, y: np.ndarray) -> np.ndarray:
        """With no label on their tips, ears would settle halfway up. Hold them to one carriage instead."""
        at = np.flatnonzero(np.repeat(np.isin(MOVING, EARS), 3))
        y, self.tie[at], at = y.copy(), 0, POSE.start + at
        self.precision[at], self.precision[:, at] = 0, 0
        self.precision[at, at] = 0.2**-2
        y[at] = self.centre[at] = carriage(ears)[EARS].ravel()
        return y

    def trust_labels(self, y: np.ndarray) -> None:
        """Once the fit is near, insist on every label but the worst two, if they are far off.

        The pose must do the reaching: the build is held near where it is, or a wrong label would mangle it.
        """
        self.centre[BUILD] = y[BUILD]
        self.precision[BUILD, BUILD] *= 5
        error = np.linalg.norm(
            self.camera.project(self.rig.pose(self.vector(y))[self.seen]) - self.labels.xy[self.seen], axis=1
        )
        trusted = error <= max(0.45 * self.labels.scale, np.sort(error)[-3])
        self.knee[:] = np.where(trusted, 30, 1.0)
        self.spread = np.minimum(self.spread, self.spread * 0.08 * self.labels.scale / np.where(trusted, error, 1e-9))

    def pack(self, start: Start) -> np.ndarray:
        dog, z, elevation = start
        y = np.concatenate([dog.vector()[self.free], z, [elevation, 0, 0]])
        y[BUILD] = self.centre[BUILD]
        y[-1] = np.median(dog.points()[N_VERTICES + PAWS] @ self._up(y[FLOOR])[0]) - y[:3] @ self._up(y[FLOOR])[0]
        return np.clip(y, self.low, self.high)

    def vector(self, y: np.ndarray) -> np.ndarray:
        x = np.zeros(132 + len(self.body.directions))
        x[self.free] = y[: len(self.free)]
        return x

    def resize_spheres(self, y: np.ndarray) -> None:
        """Collision spheres follow the shape from stage to stage, not from step to step."""
        self.clearance = self.spheres.clearance(self.body.shaped(self.vector(y)[SHAPE])) - 0.025

    def _along(self, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The direction in space in which each point moves along a pixel `direction`, a metre."""
        depth = np.maximum(points[..., 2:], NEAR)
        away = -(direction * points[..., :2]).sum(-1, keepdims=True) / depth
        return np.concatenate([direction, away], -1) * (self.camera.focal / depth)

    def keypoints(self, points: np.ndarray) -> Term:
        seen = points[self.seen]
        error = (self.camera.project(seen) - self.labels.xy[self.seen]) / self.spread[:, None]
        cost, weight = cauchy((error**2).sum(1), self.knee)
        along = self._along(seen[:, None], np.eye(2) / self.spread[:, None, None])
        return Term(
            cost, error.ravel(), np.repeat(weight, 2), np.repeat(self.seen, 2)[:, None], along.reshape(-1, 1, 3)
        )

    def silhouette(self, points: np.ndarray) -> Term:
        assert self.contour is not None
        pulls, spread = self.contour.pulls(points[self.first :], self.body), self.settings.outline_spread
        ids, value = self.first + pulls.vertex, pulls.distance / spread
        cost, weight = cauchy(value**2, 0.05 / spread, pulls.weight)
        along = self._along(points[ids], pulls.normal / (spread * self.labels.scale))
        return Term(cost, value, weight, ids[:, None], along[:, None])

    def collision(self, points: np.ndarray) -> Term:
        gaps = self.spheres.gaps(points[self.first :])
        distance = np.sqrt((gaps**2).sum(1)) + 1e-9
        hit = np.flatnonzero(distance < self.clearance)
        value = (self.clearance - distance)[hit] / 0.01
        along = (gaps[hit] / distance[hit, None])[:, None] * np.array([-50, -50, 50, 50])[:, None]
        ids = self.first + self.spheres.ends[self.spheres.pairs[hit]].reshape(-1, 4)
        return Term(value @ value, value, np.ones(len(hit)), ids, along)

    @staticmethod
    def _up(floor: np.ndarray) -> np.ndarray:
        """The floor's normal in the camera's frame, and its derivatives by elevation and roll."""
        (ce, cr), (se, sr) = np.cos(floor[:2]), np.sin(floor[:2])
        return np.array([[ce * sr, -ce * cr, -se], [-se * sr, se * cr, -ce], [ce * cr, ce * sr, 0]])

    def ground(self, points: np.ndarray, floor: np.ndarray) -> Term:
        """Paws tend to rest on one floor, and hips and shoulders to be level with it."""
        ids = self.first + np.vstack([np.column_stack([N_VERTICES + PAWS, [N_VERTICES] * 4]), _LEVEL.T])
        up, paw = self._up(floor), np.arange(6) < 4
        spread = np.where(paw, self.settings.floor_spread, 0.025)[:, None]
        slopes = np.column_stack([(points[ids[:, 0]] - points[ids[:, 1]]) @ up.T, -1.0 * paw]) / spread
        value = slopes[:, 0] + slopes[:, 3] * floor[2]
        cost, weight = cauchy(value**2, 1.5)
        return Term(cost, value, weight, ids, np.array([up[0], -up[0]]) / spread[..., None], slopes[:, 1:])

    def terms(self, y: np.ndarray, rest: np.ndarray) -> list[Term]:
        points, uses = self.rig.pose(self.vector(y), rest), self.settings.uses
        return [
            *([self.keypoints(points)] if uses("keypoints") else []),
            *([self.ground(points, y[FLOOR])] if uses("ground") else []),
            *([self.collision(points)] if uses("collision") and len(self.clearance) else []),
            *([self.silhouette(points)] if self.contour else []),
        ]

    def linearise(self, y: np.ndarray, beat: float = np.inf) -> tuple[float, np.ndarray, np.ndarray] | None:
        """The energy, half its gradient and half its Gauss-Newton Hessian; None unless below `beat`."""
        x = self.vector(y)
        rest = self.rig.rest(x)
        terms, gradient = self.terms(y, rest), self.precision @ (y - self.centre)
        cost = sum(term.cost for term in terms) + gradient @ (y - self.centre)
        stiffness = 50.0 * self.settings.uses("shape")
        amounts, excess = shape_range(self.body)[0], shape_excess(y[BUILD], self.body)
        cost += stiffness * excess @ excess
        if self.decodes:
            cost += self.tie @ (y[POSE] - self.settings.prior.angles(y[LATENT])[0]) ** 2
        if not cost < beat:
            return None
        hessian = self.precision.copy()
        gradient[BUILD] += stiffness * excess @ amounts
        hessian[BUILD, BUILD] += stiffness * amounts[excess != 0].T @ amounts[excess != 0]
        rows, start = np.zeros((sum(len(term.value) for term in terms), len(y))), 0
        for term in terms:
            (count, k), root = term.ids.shape, np.sqrt(term.weight)
            each = self.rig.jacobian(x, rest, term.ids.ravel(), (term.along * root[:, None, None]).reshape(-1, 3))
            rows[start : start + count, : len(self.free)] = each.reshape(count, k, len(x)).sum(1)[:, self.free]
            rows[start : start + count, FLOOR] = term.by_floor * root[:, None]
            gradient += (term.value * root) @ rows[start : start + count]
            start += count
        hessian += rows.T @ rows
        if self.decodes:
            decoded, slope = self.settings.prior.angles(y[LATENT], slope=True)
            pull, tied = self.tie * (y[POSE] - decoded), self.tie[:, None] * slope
            gradient[POSE] += pull
            gradient[LATENT] -= slope.T @ pull
            hessian[POSE, POSE] += np.diag(self.tie)
            hessian[POSE, LATENT] -= tied
            hessian[LATENT, POSE] -= tied.T
            hessian[LATENT, LATENT] += slope.T @ tied
        return cost, gradient, hessian
