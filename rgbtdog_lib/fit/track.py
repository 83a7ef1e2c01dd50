"""Fit many sightings of one dog: they share a build and, if they are frames of a video, move smoothly.

Each frame keeps its photo's energy. Time adds one term: how fast each unknown changes, and how fast that does.
What the picture settles, such as the swing of a leg, is hardly smoothed. What it leaves open, such as depth, is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicSpline

from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.rig import ROOT_ROTATION
from rgbtdog_lib.body.skeleton import ROOT
from rgbtdog_lib.body.template import N_VERTICES, Shape
from rgbtdog_lib.fit import fast, ground
from rgbtdog_lib.fit.fitting import Fit, aimed, camera_for, fit_dog
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.fit.priors import Unknowns
from rgbtdog_lib.fit.problem import Problem
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.smoothing import Smoother, States
from rgbtdog_lib.fit.starts import start_from, starts
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.store.parallel import one_thread, threaded

STEPS = {"each start": 3, "each blind start": 10, "keypoints": 2, "outline": 5, "insisting": 4}
FRESH_MARGIN = 15.0  # of energy that a fresh start must gain over the last frame's pose, since it jumps
RESTART_GAP = 0.15  # seconds between such tries, which is the longest that a limb stays caught the wrong way round
HELD = 2  # frames of the stretch before, which settle the place and the speed that the next one starts with


class Sighting(NamedTuple):
    """One dog in one picture."""

    labels: LabelledDog
    impression: Impression | None = None
    time: float = 0.0  # seconds, in a video


def common_shape(sightings: Sequence[Sighting], settings: Settings) -> Shape:
    """The mean of the shapes that each gives alone, by how much of the dog it shows."""
    shapes = [fit_dog(each.labels, settings, impression=each.impression).dog.shape for each in sightings]
    return np.average(shapes, 0, [each.labels.visible.sum() for each in sightings])


def near(rotation: Float[np.ndarray, "3"], other: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3"]:
    """The same rotation as the axis-angle vector that is nearer to `other`: it can be reached the other way round."""
    long_way = rotation * (1 - 2 * np.pi / max(float(np.linalg.norm(rotation)), 1e-9))
    return min(rotation, long_way, key=lambda vector: float(np.linalg.norm(vector - other)))


def _begun(
    sighting: Sighting, settings: Settings, shape: Shape, last: Unknowns | None, may_restart: bool
) -> tuple[Problem, Unknowns]:
    """A frame's energy, and a first fit to its keypoints: from the `last` one's, unless a fresh start is far better."""
    labels, camera = sighting.labels, camera_for(sighting.labels, settings.zoom)
    problem, impression = Problem(labels, camera, settings, shape), sighting.impression
    if impression:
        impression = aimed(impression, labels, camera)
        if last is not None:
            impression = replace(impression, rotation=near(impression.rotation, last[ROOT_ROTATION]))
        problem.priors.lean_on(impression)

    tries = [] if last is None else [(last, 0.0)]
    if last is None or may_restart:
        firsts = [start_from(impression, labels, camera, settings)] if impression else starts(labels, camera, settings)
        tries += [(problem.unknowns_at(start), FRESH_MARGIN) for start in firsts]
    steps = STEPS["each start" if impression and last is not None else "each blind start"]
    results = [(*fast.descend(problem, [y], steps), handicap) for y, handicap in tries]
    _, trail, _ = min(results, key=lambda result: result[0] + result[2])
    y = trail[-1].copy()
    y[problem.at.build] = shape
    if last is not None:
        y[ROOT_ROTATION] = near(y[ROOT_ROTATION], last[ROOT_ROTATION])
    return problem, y


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some seconds of a track, fitted."""

    problems: list[Problem]
    times: Float[np.ndarray, "frame"]
    states: States
    strains: list[float]  # as in `Fit`

    def held(self, until: float) -> tuple[Float[np.ndarray, "frame"], States]:
        """Its last times and states before then, for the next stretch to start from."""
        last = np.flatnonzero(self.times < until)[-HELD:]
        return self.times[last], self.states[last]

    @cached_property
    def _curve(self) -> Callable[[float], Unknowns]:
        return CubicSpline(self.times, self.states) if len(self.times) > 1 else lambda _: self.states[0]

    def fit_at(self, time: float, labels: LabelledDog) -> Fit:
        """At any time within it, with that frame's labels."""
        index = abs(self.times - time).argmin()
        problem, y = self.problems[index], self._curve(np.clip(time, self.times[0], self.times[-1]))
        dog, tilt = problem.dog(y), y[problem.at.floor]
        points, normal = dog.points(), ground.floor_normal(tilt)[0]
        _, posture = ground.ground(points, dog.body, tilt, problem.priors.footing)
        # The floor stays where it was smoothed to. Moved to touch the dog in each frame, it would shake.
        floor = Floor(normal, normal @ points[N_VERTICES + ROOT] + tilt[2], posture)
        return Fit(labels, problem.camera, [dog], floor, self.strains[index])


def fit_stretch(
    sightings: Sequence[Sighting],
    settings: Settings,
    shape: Shape,
    before: tuple[Float[np.ndarray, "frame"], States] | None = None,
) -> Stretch:
    """Consecutive sightings of a dog of this shape, that go on from what an earlier stretch `held`."""
    problems, states = [], []
    last = before[1][-1] if before else None
    with one_thread():
        restarted = -np.inf
        for sighting in sightings:
            may_restart = sighting.time - restarted > RESTART_GAP
            restarted = sighting.time if may_restart else restarted
            problem, last = _begun(sighting, settings, shape, last, may_restart)
            problems.append(problem)
            states.append(last)
        times = np.array([sighting.time for sighting in sightings])
        smoother = Smoother(problems, times, before)
        smooth = smoother.descend(np.array(states), STEPS["keypoints"])

        problems[0].resize_spheres(smooth[0])
        for problem in problems:
            problem.clearance = problems[0].clearance
        threaded(Problem.add_outline, problems)
        smooth = smoother.descend(smooth, STEPS["outline"])
        strains = [problem.strain(y) for problem, y in zip(problems, smooth)]

        is_by_people = not sightings[0].impression
        for _ in range(fast.INSISTING_ROUNDS * is_by_people):
            for problem, y in zip(problems, smooth):
                fast.insist(problem, y)
            smooth = smoother.descend(smooth, STEPS["insisting"])
    return Stretch(problems, times, smooth, strains)


def fit_sequence(frames: Sequence[LabelledDog], settings: Settings | None = None) -> list[Fit]:
    """Labelled pictures of one dog, with one shape. If their times rise, the fast solver takes them as a track."""
    settings = settings or Settings()
    if len(frames) < 2:
        return [fit_dog(frame, settings) for frame in frames]
    shape = common_shape(list(map(Sighting, frames)), settings)
    times = [frame.time for frame in frames if frame.time is not None]
    if settings.solver != "fast" or len(times) < len(frames) or np.diff(times).min() <= 0:
        return [fit_dog(frame, settings, shape=shape) for frame in frames]
    sightings = [Sighting(frame.on_photo(), None, time) for frame, time in zip(frames, times)]
    stretch = fit_stretch(sightings, settings, shape)
    return [stretch.fit_at(each.time, each.labels) for each in sightings]
