"""Our solver: Levenberg-Marquardt from several starts, on keypoints first and then on the outline."""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.newton import bounded_step
from rgbtdog_lib.body.template import Body, Shape
from rgbtdog_lib.fit.contour import Box, Contour
from rgbtdog_lib.fit.residuals import Problem
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import starts
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.render.camera import Camera

Trail = list[np.ndarray]  # the unknowns after each step that was taken


def descend(problem: Problem, trail: Trail, steps: int) -> tuple[float, Trail]:
    """Go on from the end of `trail`. Each step that fails makes the next one shorter."""
    trail, y = list(trail), trail[-1]
    state, damping = problem.linearise(y), 3.0
    if state is None:
        return np.inf, trail
    for _ in range(steps):
        cost, gradient, hessian = state
        caution = damping * (1 + 1e-3 * hessian.diagonal())
        moved = y + bounded_step(hessian, gradient, y - problem.low, problem.high - y, caution)
        if better := problem.linearise(moved, cost):
            state, y, damping = better, moved, damping / 3
            trail.append(y)
            if cost - better[0] < 0.02:
                break
        else:
            damping = 6 * max(damping, 0.5)
            if damping > 2000:
                break
    return state[0], trail


def ears_labelled(labels: LabelledDog) -> bool:
    named = np.array(labels.layout.keypoints)[labels.visible]
    return any(name.endswith(("ear_tip", "EarEnd")) for name in named)


def solve(labels: LabelledDog, camera: Camera, settings: Settings, body: Body, shape: Shape | None = None) -> list[Dog]:
    """The winning start's dog after each step; the last one is the fit."""
    problem = Problem(labels, camera, settings, body, shape)

    def stage(trails: list[Trail], steps: int, keep: int) -> list[Trail]:
        results = [descend(problem, trail, steps) for trail in trails]
        return [trail for _, trail in sorted(results, key=lambda result: result[0])[:keep]]

    trails = stage([[problem.pack(s)] for s in starts(labels, camera, settings.prior, body, settings.starts)], 5, 3)
    problem.resize_spheres(trails[0][-1])
    if settings.uses("silhouette") and labels.mask is not None:
        problem.contour = Contour(labels.mask, camera)
    elif settings.uses("silhouette") and labels.box is not None:
        problem.contour = Box(labels.box, labels.scale, camera)
    (best,) = stage(trails, 8, 1)
    problem.resize_spheres(best[-1])
    if not ears_labelled(labels):
        costs = {}
        for ears in ("hanging", "pricked"):
            costs[ears], _ = descend(problem, [problem.guess_ears(ears, best[-1])], 2)
        best.append(problem.guess_ears("pricked" if costs["pricked"] < costs["hanging"] - 1 else "hanging", best[-1]))
    _, best = descend(problem, best, 10)
    for _ in range(2):
        problem.trust_labels(best[-1])
        _, best = descend(problem, best, 8)
    return [Dog.from_vector(problem.vector(y), body) for y in best]
