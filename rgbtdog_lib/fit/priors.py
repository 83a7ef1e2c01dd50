"""The fast solver's unknowns, and the terms of its energy that depend on them alone: what dogs are like.

The pose is free, but tied to the pose that a latent code decodes to.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, CONTROLS, IS_COAT, carriage
from rgbtdog_lib.body.compiled import exponential
from rgbtdog_lib.body.rig import ANGLES, PLACEMENT, ROOT_ROTATION
from rgbtdog_lib.body.skeleton import EARS, LOWER, MOVING, TAIL, UPPER
from rgbtdog_lib.body.template import Body, Shape
from rgbtdog_lib.fit.ground import POSTURE_COSTS, TILT_MEAN, TILT_SPREAD, Footing, elevation_and_roll
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import typical_shape
from rgbtdog_lib.motion.prior import LATENTS

Unknowns = Float[np.ndarray, "unknown"]  # in the order of `Blocks`

ANYWHERE = 1e3  # metres and radians: a spread so wide that it only keeps the equations solvable
ANY_ANGLE = 3.0  # radians: likewise, for a fit with no pose prior
HELD, UNHELD = 1e-3, 30  # times the shape's spread, when the shape is given, and when its term is off
EARS_AND_TAIL_SLACK = 2  # times the others': the captures have no ears, and only a coarse tail
GUESSED_EAR_SPREAD = 0.2  # radians from the carriage that unlabelled ears are held to
# How many units a control may go below and above those of all the example builds. Fur cannot go much below none.
BELOW_EXAMPLES = np.where(IS_COAT, 0.4, 1.0)
ABOVE_EXAMPLES = 1.5
MOST_ADDED = 4.0  # units of a control that no example has: about the most fur that one has of another
EXCESS_STIFFNESS = 50.0  # the energy of one squared unit past those ends: in effect, a wall

# Times an impression's own spreads. The labels have many more residuals than they have independent errors, so against
# them the build and the floor must be held harder than their spreads say. Chosen on validation photos and renders.
DOUBT = {"build": 0.35, "pose": 1.0, "rotation": 1.0, "floor": 0.4}
POSTURE_WEIGHT = 40.0  # the energy of a posture that the impression finds e times less likely


class Blocks(NamedTuple):
    """Where each group of unknowns lies in the vector."""

    placement: slice  # the translation in metres, and the root's rotation in radians
    pose: slice  # the moving joints' angles, in radians
    build: slice  # β and the controls
    code: slice  # z
    floor: slice  # a `ground.Tilt`

    @staticmethod
    def of(body: Body) -> Blocks:
        """They follow each other in that order."""
        ends = np.cumsum([0, len(PLACEMENT), len(ANGLES), len(body.directions), LATENTS, len(TILT_MEAN)]).tolist()
        return Blocks(*map(slice, ends[:-1], ends[1:]))


@dataclass
class Quadratic:
    """An energy near one point, as Gauss-Newton sees it."""

    cost: float
    gradient: Float[np.ndarray, "unknown"]  # half of it
    hessian: Float[np.ndarray, "unknown unknown"]  # half of it, without the residuals' own curvature


@cache
def _shape_range(body: Body) -> tuple[Float[np.ndarray, "control"], Float[np.ndarray, "control"]]:
    """The least and the most of each control that a dog can have."""
    builds = body.example_shapes @ body.amounts.T
    above = np.where(np.isin(CONTROLS, ADDED_CONTROLS), MOST_ADDED, ABOVE_EXAMPLES)
    return builds.min(0) - BELOW_EXAMPLES, builds.max(0) + above


def shape_excess(shape: Shape, body: Body) -> Float[np.ndarray, "control"]:
    """The units by which each control is past what a dog can have.

    A linear model goes on past zero: too little girth turns the ribs inside out, and still matches a mask.
    """
    amounts = body.amounts @ shape
    return amounts - np.clip(amounts, *_shape_range(body))


def _angles_of(joints: np.ndarray) -> np.ndarray:
    """Which of the pose block's angles belong to these joints."""
    return np.repeat(np.isin(MOVING, joints), 3)


class Priors:
    """E_β and E_θ as a Gaussian, a wall around the builds and a tie to the decoder; and E_α as bounds."""

    def __init__(self, settings: Settings, shape: Shape | None = None) -> None:
        """A given `shape` is held fixed."""
        self.settings = settings
        self.at = at = Blocks.of(settings.body)
        self.is_built = shape is not None

        # The Gaussian: (y - centre)ᵀ precision (y - centre).
        self.centre = np.zeros(at.floor.stop)
        self.centre[at.build] = typical_shape(settings.body) if shape is None else shape
        self.centre[at.floor] = TILT_MEAN
        spread = np.empty_like(self.centre)
        spread[at.placement] = ANYWHERE
        spread[at.pose] = ANY_ANGLE
        spread[at.build] = [settings.beta_spread] * settings.body.n_beta + [settings.control_spread] * len(CONTROLS)
        spread[at.build] *= HELD if shape is not None else 1 if settings.uses("shape") else UNHELD
        spread[at.code] = settings.latent_spread
        spread[at.floor] = TILT_SPREAD
        self.precision = np.diag(spread**-2)
        if settings.uses("pose") and settings.prior_kind in ("gaussian", "both"):
            self.centre[at.pose] = settings.prior.arrays["mean"]
            self.precision[at.pose, at.pose] = np.linalg.inv(settings.prior.wide_covariance)

        self.footing = Footing()
        self.stiffness = EXCESS_STIFFNESS if settings.uses("shape") else 0.0
        self.decodes = settings.uses("pose") and settings.prior_kind in ("vae", "both")
        self.tie = (settings.slack * np.where(_angles_of(np.append(EARS, TAIL)), EARS_AND_TAIL_SLACK, 1)) ** -2

        self.low = np.full_like(spread, -np.inf)
        self.high = np.full_like(spread, np.inf)
        if settings.uses("angles"):
            self.low[at.pose] = LOWER[MOVING].ravel()
            self.high[at.pose] = UPPER[MOVING].ravel()

    def lean_on(self, impression: Impression) -> None:
        """Take the build, view and floor that a picture suggests for what is usual, and add its pose to the prior's."""
        at, body = self.at, self.settings.body
        if not self.is_built:
            self.centre[at.build] = body.of_controls(impression.controls)
            spreads = np.append(np.full(body.n_beta, HELD), DOUBT["build"] * impression.control_spreads)
            self.precision[at.build, at.build] = np.diag(spreads**-2)

        self.centre[at.floor] = *elevation_and_roll(impression.up), 0
        spreads = np.append(DOUBT["floor"] * impression.up_spreads, ANYWHERE)
        self.precision[at.floor, at.floor] = np.diag(spreads**-2)
        self.footing = Footing(POSTURE_COSTS - POSTURE_WEIGHT * np.log(impression.postures + 1e-6), slack=1.0)

        self.centre[ROOT_ROTATION] = impression.rotation
        axes = exponential(impression.rotation)[1] / (DOUBT["rotation"] * impression.rotation_spread)
        self.precision[ROOT_ROTATION, ROOT_ROTATION] = axes.T @ axes

        # The product of two Gaussians.
        usual, suggested = self.precision[at.pose, at.pose], np.diag((DOUBT["pose"] * impression.angle_spreads) ** -2)
        pull = usual @ self.centre[at.pose] + suggested @ impression.angles
        self.centre[at.pose] = np.linalg.solve(usual + suggested, pull)
        self.precision[at.pose, at.pose] = usual + suggested

    def hold_ears(self, ears: str, y: Unknowns) -> Unknowns:
        """With no label on their tips, ears would settle halfway up. Hold them to one of EAR_CARRIAGE instead."""
        in_pose = np.flatnonzero(_angles_of(EARS))
        at = self.at.pose.start + in_pose
        self.tie[in_pose] = 0
        self.precision[at] = self.precision[:, at] = 0
        self.precision[at, at] = GUESSED_EAR_SPREAD**-2
        y = y.copy()
        y[at] = self.centre[at] = carriage(ears)[EARS].ravel()
        return y

    def hold_build(self, y: Unknowns, times: float) -> None:
        """Centre the shape's Gaussian where the build is now, and make it this many times as stiff."""
        self.centre[self.at.build] = y[self.at.build]
        self.precision[self.at.build, self.at.build] *= times

    def cost(self, y: Unknowns) -> float:
        """Their energy."""
        offset = y - self.centre
        excess = shape_excess(y[self.at.build], self.settings.body)
        cost = offset @ self.precision @ offset + self.stiffness * excess @ excess
        if self.decodes:
            decoded = self.settings.prior.angles(y[self.at.code])[0]
            cost += self.tie @ (y[self.at.pose] - decoded) ** 2
        return cost

    def slopes(self, y: Unknowns) -> tuple[np.ndarray, np.ndarray]:
        """Half its gradient, and half its Gauss-Newton Hessian."""
        _, pose, build, code, _ = self.at
        gradient = self.precision @ (y - self.centre)
        hessian = self.precision.copy()

        amounts = self.settings.body.amounts
        excess = shape_excess(y[build], self.settings.body)
        gradient[build] += self.stiffness * excess @ amounts
        hessian[build, build] += self.stiffness * amounts[excess != 0].T @ amounts[excess != 0]

        if self.decodes:
            decoded, by_code = self.settings.prior.angles(y[code], slope=True)
            pull = self.tie * (y[pose] - decoded)
            tied = self.tie[:, None] * by_code
            gradient[pose] += pull
            gradient[code] -= by_code.T @ pull
            hessian[pose, pose] += np.diag(self.tie)
            hessian[pose, code] -= tied
            hessian[code, pose] -= tied.T
            hessian[code, code] += by_code.T @ tied
        return gradient, hessian
