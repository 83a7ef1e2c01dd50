"""Levenberg-Marquardt on many frames at once. Time ties each only to its neighbours, so the equations are banded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.linalg import solveh_banded

from rgbtdog_lib.body.newton import PIN
from rgbtdog_lib.body.rig import ROOT_ROTATION, TRANSLATION
from rgbtdog_lib.body.skeleton import EARS, MOVING, N_JOINTS, PITCH, TAIL, span
from rgbtdog_lib.fit.fast import BY_CURVATURE, FALL, FIRST_DAMPING, LEAST_TO_RISE_FROM, RISE
from rgbtdog_lib.fit.priors import Blocks, Quadratic
from rgbtdog_lib.fit.problem import Problem
from rgbtdog_lib.store.parallel import threaded

States = Float[np.ndarray, "frame unknown"]

# How fast each thing typically changes, and how fast that speed does: in radians or metres, a second and a second
# squared. Chosen on rendered walks, trots and runs of the training clips, for the 3D error.
PACES = {
    "across the picture": (30.0, 100.0),  # the camera shakes too
    "depth": (2.0, 4.0),
    "heading": (0.5, 4.0),
    "swing of a leg": (8.0, 120.0),
    "ears and tail": (2.0, 25.0),
    "other angles": (0.7, 10.0),
    "slope of the floor": (0.03, 0.3),
    "height over the floor": (0.3, 5.0),
}
USUAL_GAP = 1 / 15  # seconds between frames, for which those are one spread
REACH = 2  # frames to either side that a change of speed involves
_LEGS = np.concatenate([span("LeftShoulder", "RightFinger"), span("LeftLeg", "RightToe")])


def _paces(at: Blocks) -> Float[np.ndarray, "unknown 2"]:
    """Each unknown's row of PACES. The pose's code is free to jump."""
    angles = np.tile(PACES["other angles"], (N_JOINTS, 3, 1))
    angles[np.append(EARS, TAIL)] = PACES["ears and tail"]
    angles[_LEGS, PITCH] = PACES["swing of a leg"]
    paces = np.full((at.floor.stop, 2), np.inf)
    paces[TRANSLATION] = PACES["across the picture"], PACES["across the picture"], PACES["depth"]
    paces[ROOT_ROTATION] = PACES["heading"]
    paces[at.pose] = angles[MOVING].reshape(-1, 2)
    paces[at.floor] = PACES["slope of the floor"], PACES["slope of the floor"], PACES["height over the floor"]
    return paces


def _roughness(times: Float[np.ndarray, "frame"]) -> Float[np.ndarray, "2 frame frame"]:
    """The matrices M for which yᵀ M y adds up, over time, the squared speed of y and its squared acceleration."""
    gaps = np.diff(times)[:, None]
    spans = (gaps[1:] + gaps[:-1]) / 2
    speed = np.diff(np.eye(len(times)), axis=0) / gaps
    acceleration = np.diff(speed, axis=0) / spans
    return np.stack([speed.T @ (speed * gaps), acceleration.T @ (acceleration * spans)]) / USUAL_GAP


class Smoother:
    """The frames' own energies, and time's. The build stays as it is."""

    def __init__(
        self,
        problems: Sequence[Problem],
        times: Float[np.ndarray, "frame"],
        before: tuple[Float[np.ndarray, "held"], States] | None = None,
    ) -> None:
        """`before` has the times and states of earlier frames, which are tied to these but do not move."""
        self.problems = problems
        at = problems[0].at
        held_times = before[0] if before else np.zeros(0)
        self.held = before[1] if before else np.zeros((0, at.floor.stop))
        self.free = np.delete(np.arange(at.floor.stop), at.build)
        self.stiffness = _paces(at).T ** -2  # (2, unknown)
        self.roughness = _roughness(np.append(held_times, times))

    def _in_time(self, states: States) -> tuple[float, States]:
        """Time's energy, and half its gradient."""
        every = np.vstack([self.held, states])
        pull = (self.roughness @ every * self.stiffness[:, None]).sum(0)
        return float((pull * every).sum()), pull[len(self.held) :]

    def _linearised(self, states: States) -> tuple[float, list[Quadratic]]:
        near = [here for here in threaded(Problem.linearise, self.problems, states) if here]
        cost = sum(here.cost for here in near) if len(near) == len(states) else np.inf
        return cost + self._in_time(states)[0], near

    def _step(self, states: States, near: list[Quadratic], damping: float) -> States:
        """To the minimum of the damped quadratic, with every joint kept within its limits."""
        priors, free, size = self.problems[0].priors, self.free, len(self.free)
        gradient = np.array([here.gradient for here in near]) + self._in_time(states)[1]
        is_pinned = np.where(gradient > 0, states - priors.low, priors.high - states) < 1e-9

        # band[frame, i, k] is the entry k rows below the diagonal, in the column of that frame's unknown i.
        band = np.zeros((len(states), size, REACH * size + 1))
        column, row = np.triu_indices(size)
        for block, here in zip(band, near):
            block[column, row - column] = here.hessian[free[row], free[column]]
        band[..., 0] += damping * (1 + BY_CURVATURE * band[..., 0]) + PIN * is_pinned[:, free]
        first = len(self.held)
        for apart in range(REACH + 1):
            ties = self.roughness[:, first:, first:].diagonal(apart, 1, 2).T @ self.stiffness[:, free]
            band[: len(ties), :, apart * size] += ties

        system = band.reshape(-1, band.shape[2]).T
        step = solveh_banded(system, -gradient[:, free].ravel(), overwrite_ab=True, lower=True, check_finite=False)
        moved = states.copy()
        moved[:, free] += step.reshape(len(states), size)
        return moved.clip(priors.low, priors.high)

    def descend(self, states: States, steps: int) -> States:
        """Go on from these states, for this many tries."""
        cost, near = self._linearised(states)
        damping = FIRST_DAMPING
        for _ in range(steps):
            moved = self._step(states, near, damping)
            new_cost, new_near = self._linearised(moved)
            if new_cost < cost:
                states, cost, near = moved, new_cost, new_near
                damping /= FALL
            else:
                damping = RISE * max(damping, LEAST_TO_RISE_FROM)
        return states
