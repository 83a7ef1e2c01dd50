"""Our form of Eq. 7 for one labelled dog: its terms and priors, added up with analytic Jacobians."""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.body.collision import Spheres
from rgbtdog_lib.body.compiled import FIRST_SHAPE
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.rig import ANGLES, PLACEMENT, Vector
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.fit import ground, terms
from rgbtdog_lib.fit.contour import BoxOutline, Contour
from rgbtdog_lib.fit.priors import Priors, Quadratic, Unknowns
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.fit.starts import Start
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoint_rig, scatter_of
from rgbtdog_lib.render.camera import Camera

CLICK = 0.7  # pixels: no label is more exact than this, however small the dog
KNEE = 3.0  # spreads past which a label may be a mistake
FEWEST_TO_STRAIN = 12  # keypoints that are counted at least, since any pose costs something, however few are labelled
SQUASH = 0.025  # metres by which flesh and fur give way before two spheres count as colliding


class Problem:
    """The energy that the fast solver minimises. It changes `outline`, `clearance`, `spread` and `knee` as it goes."""

    def __init__(self, labels: LabelledDog, camera: Camera, settings: Settings, shape: Shape | None = None) -> None:
        """A given `shape` is held fixed."""
        self.labels = labels
        self.camera = camera
        self.settings = settings
        self.priors = Priors(settings, shape)
        self.at = self.priors.at
        self.rig = keypoint_rig(settings.body, labels.layout)  # the keypoints, then the body's own points
        # The unknowns up to the end of the build are these of the rig's parameters.
        self.free = np.concatenate([PLACEMENT, ANGLES, FIRST_SHAPE + np.arange(len(settings.body.directions))])

        self.seen = np.flatnonzero(labels.visible)
        scatter = scatter_of(labels.layout)[self.seen] * labels.scale
        self.spread = settings.keypoint_spread * np.hypot(scatter, CLICK)  # pixels
        self.knee: np.ndarray = np.full(len(self.seen), KNEE)
        self.outline: Contour | BoxOutline | None = None
        self.spheres = Spheres.of(settings.body)
        self.clearance: np.ndarray | None = None

    def unknowns_at(self, start: Start) -> Unknowns:
        """A start as unknowns, with the floor under its lowest point."""
        dog = start.dog.but(shape=self.priors.centre[self.at.build])
        tilt = ground.touching(dog.points(), *ground.elevation_and_roll(start.up))
        y = np.concatenate([dog.vector()[self.free], start.code, tilt])
        return np.clip(y, self.priors.low, self.priors.high)

    def vector(self, y: Unknowns) -> Vector:
        """The rig's parameters among the unknowns."""
        x = np.zeros(self.free[-1] + 1)
        x[self.free] = y[: len(self.free)]
        return x

    def dog(self, y: Unknowns) -> Dog:
        """The dog that the unknowns describe."""
        return Dog.from_vector(self.vector(y), self.settings.body)

    def floor(self, y: Unknowns) -> Floor:
        """The floor that the unknowns describe."""
        return ground.floor_at(self.dog(y), y[self.at.floor], self.priors.footing)

    def misses(self, y: Unknowns) -> np.ndarray:
        """The pixels by which each labelled keypoint is missed."""
        pixels = self.camera.project(self.rig.pose(self.vector(y))[self.seen])
        return np.linalg.norm(pixels - self.labels.xy[self.seen], axis=1)

    def resize_spheres(self, y: Unknowns) -> None:
        """Collision spheres follow the shape from stage to stage, not from step to step."""
        self.clearance = self.spheres.clearance(self.settings.body.shaped(y[self.at.build])) - SQUASH

    def add_outline(self) -> None:
        """From now on the mask counts too, or else the box."""
        labels = self.labels
        if self.settings.uses("silhouette") and labels.mask is not None:
            self.outline = Contour(labels.mask, self.camera)
        elif self.settings.uses("silhouette") and labels.box is not None:
            self.outline = BoxOutline(labels.box, labels.scale, self.camera)

    def _on_labels(self, points: np.ndarray) -> terms.Term:
        return terms.keypoints(points, self.seen, self.labels.xy[self.seen], self.spread, self.knee, self.camera)

    def terms(self, y: Unknowns, points: np.ndarray) -> list[terms.Term]:
        """The terms that count now, for the rig's posed points."""
        settings, labels = self.settings, self.labels
        first = len(labels.xy)
        body = points[first:]
        found = []
        if settings.uses("keypoints"):
            found.append(self._on_labels(points))
        if settings.uses("ground"):
            on_floor, _ = ground.ground(body, settings.body, y[self.at.floor], self.priors.footing)
            found.append(on_floor.shifted(first))
        if settings.uses("collision") and self.clearance is not None:
            found.append(terms.collision(body, self.spheres, self.clearance).shifted(first))
        if self.outline:
            pulls = self.outline.pulls(body, settings.body)
            gaps = terms.silhouette(body, pulls, settings.outline_spread, labels.scale, self.camera)
            found.append(gaps.shifted(first))
        return found

    def strain(self, y: Unknowns) -> float:
        """How unlikely a pose these labels need: its energy and the keypoints', for each keypoint."""
        of_keypoints = self._on_labels(self.rig.pose(self.vector(y))).cost if self.settings.uses("keypoints") else 0
        usual = Priors(self.settings)
        y = usual.hold_ears("hanging", y)  # ears, build and floor vary too much between real dogs to count
        for block in (self.at.build, self.at.floor):
            y[block] = usual.centre[block]
        return (of_keypoints + usual.cost(y)) / max(len(self.seen), FEWEST_TO_STRAIN)

    def linearise(self, y: Unknowns, beat: float = np.inf) -> Quadratic | None:
        """The energy near `y`. None unless it is below `beat`, which spares the derivatives of a step that failed."""
        x = self.vector(y)
        rest = self.rig.rest(x)
        found = self.terms(y, self.rig.pose(x, rest))
        cost = sum(term.cost for term in found) + self.priors.cost(y)
        if not cost < beat:
            return None

        gradient, hessian = self.priors.slopes(y)
        jacobian = np.zeros((sum(len(term.value) for term in found), len(y)))
        first = 0
        for term in found:
            rows = jacobian[first : first + len(term.value)]
            root = np.sqrt(term.weight)
            along = (term.along * root[:, None, None]).reshape(-1, 3)
            by_point = self.rig.jacobian(x, rest, term.ids.ravel(), along).reshape(*term.ids.shape, len(x))
            rows[:, : len(self.free)] = by_point.sum(1)[:, self.free]
            rows[:, self.at.floor] = term.by_tilt * root[:, None]
            gradient += (term.value * root) @ rows
            first += len(rows)
        return Quadratic(cost, gradient, hessian + jacobian.T @ jacobian)
