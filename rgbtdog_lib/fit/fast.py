"""Our solver: Levenberg-Marquardt from several starts, on keypoints first and then on the outline.

Its constants were chosen on the training and validation dogs, for the hidden keypoints at the least cost in time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.newton import bounded_step
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.fit.priors import Unknowns
from rgbtdog_lib.fit.problem import Problem
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import start_from, starts
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.render.camera import Camera

Trail = list[Unknowns]  # after each step that was taken

# Damping is added to the Hessian's diagonal. It falls after a step that helps, and rises after one that does not.
FIRST_DAMPING, FALL, RISE = 3.0, 3, 6
LEAST_TO_RISE_FROM = 0.5  # so that one failure undoes a long run of falls
HOPELESS_DAMPING = 2000
BY_CURVATURE = 1e-3  # of each unknown's own curvature is added too, so that stiff ones move less
SMALLEST_GAIN = 0.02  # in squared spreads, below which a descent ends

STEPS = {"every start": 5, "finalists": 8, "each carriage of the ears": 2, "winner": 10, "insisting": 8}
FINALISTS = 3
PRICKED_MARGIN = 1.0  # of energy that pricked ears must gain, since more dogs have hanging ones
INSISTING_ROUNDS = 2
MOST_MISTAKES = 2  # labels of one dog that may be given up
MISTAKE_BEYOND = 0.45  # of √area: a nearer label is not given up
AIM = 0.08  # of √area, about half of PCK's reach: a label that is missed by more pulls that much harder
TRUSTED_KNEE, DOUBTED_KNEE = 30, 1.0  # spreads
BUILD_STIFFENING = 5  # times, in each round


def descend(problem: Problem, trail: Trail, steps: int) -> tuple[float, Trail]:
    """Go on from the end of `trail`, for at most this many tries. Returns the energy, and the longer trail."""
    trail = list(trail)
    here = problem.linearise(trail[-1])
    if here is None:
        return np.inf, trail
    damping = FIRST_DAMPING
    for _ in range(steps):
        y = trail[-1]
        caution = damping * (1 + BY_CURVATURE * here.hessian.diagonal())
        moved = y + bounded_step(here.hessian, here.gradient, y - problem.priors.low, problem.priors.high - y, caution)
        if there := problem.linearise(moved, beat=here.cost):
            gain = here.cost - there.cost
            here = there
            trail.append(moved)
            damping /= FALL
            if gain < SMALLEST_GAIN:
                break
        else:
            damping = RISE * max(damping, LEAST_TO_RISE_FROM)
            if damping > HOPELESS_DAMPING:
                break
    return here.cost, trail


def ranked(problem: Problem, trails: list[Trail], steps: int) -> list[Trail]:
    """Each trail taken further, with the lowest first."""
    results = [descend(problem, trail, steps) for trail in trails]
    return [trail for _, trail in sorted(results, key=lambda result: result[0])]


def _ears_are_labelled(labels: LabelledDog) -> bool:
    named = np.array(labels.layout.keypoints)[labels.visible]
    return any(name.endswith(("ear_tip", "EarEnd")) for name in named)


def _guess_ears(problem: Problem, y: Unknowns) -> Unknowns:
    """Try hanging ears and pricked ones, and hold them to whichever suits the outline."""
    costs = {}
    for ears in ("hanging", "pricked"):
        costs[ears], _ = descend(problem, [problem.priors.hold_ears(ears, y)], STEPS["each carriage of the ears"])
    return problem.priors.hold_ears("pricked" if costs["pricked"] < costs["hanging"] - PRICKED_MARGIN else "hanging", y)


def insist(problem: Problem, y: Unknowns) -> None:
    """Once the fit is near, insist on every label but the worst two, if those are far off.

    The pose must do the reaching: the build is held near where it is, or a wrong label would mangle it.
    """
    problem.priors.hold_build(y, BUILD_STIFFENING)
    misses, scale = problem.misses(y), problem.labels.scale
    trusted = misses <= max(MISTAKE_BEYOND * scale, np.sort(misses)[-1 - MOST_MISTAKES])
    problem.knee = np.where(trusted, TRUSTED_KNEE, DOUBTED_KNEE)
    problem.spread = np.minimum(problem.spread, problem.spread * AIM * scale / np.where(trusted, misses, 1e-9))


class Solution(NamedTuple):
    """What a solver finds."""

    steps: list[Dog]  # the winning start's dog after each step; the last one is the fit
    floor: Floor | None  # if it looked for one
    strain: float  # `Problem.strain`, before it insisted on the labels


def solve(
    labels: LabelledDog,
    camera: Camera,
    settings: Settings,
    shape: Shape | None = None,
    impression: Impression | None = None,
) -> Solution:
    """A given `shape` is kept. An `impression`, in the camera's frame, is the one start, and is leaned on."""
    problem = Problem(labels, camera, settings, shape)
    if impression:
        problem.priors.lean_on(impression)
    firsts = [start_from(impression, labels, camera, settings)] if impression else starts(labels, camera, settings)
    trails = [[problem.unknowns_at(start)] for start in firsts]
    trails = ranked(problem, trails, STEPS["every start"])[:FINALISTS]

    problem.resize_spheres(trails[0][-1])
    problem.add_outline()
    best = ranked(problem, trails, STEPS["finalists"])[0]

    problem.resize_spheres(best[-1])
    if not impression and not _ears_are_labelled(labels):
        best.append(_guess_ears(problem, best[-1]))
    _, best = descend(problem, best, STEPS["winner"])
    strain = problem.strain(best[-1])

    for _ in range(INSISTING_ROUNDS):
        insist(problem, best[-1])
        _, best = descend(problem, best, STEPS["insisting"])
    floor = problem.floor(best[-1]) if settings.uses("ground") else None
    return Solution([problem.dog(y) for y in best], floor, strain)
