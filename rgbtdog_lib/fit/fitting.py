"""Fit the model to one labelled dog, and decide whether to believe the result."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.collision import DEEP, Spheres
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import Floor
from rgbtdog_lib.body.template import Shape
from rgbtdog_lib.fit import fast
from rgbtdog_lib.fit.ground import find_floor
from rgbtdog_lib.fit.impression import Impression, line_of_sight
from rgbtdog_lib.fit.priors import shape_excess
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.metrics import iou, landmark_hits, mean
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.renderer import Rendering, render
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.parallel import one_thread

MIN_KEYPOINTS = 3  # fewer cannot even place a rigid dog
MIN_SPAN = 3  # pixels
# A fit is rejected past any of these. Nearly all fits to the training dogs are well within them.
LEAST_PCK, LEAST_IOU = 80, 55  # percentages
DEEPEST = 2 * DEEP  # metres that two spheres overlap, at scale 1
STRANGEST = 0.16  # metres from the mean shape, root mean square
MOST_EXCESS = 1  # unit of a control past the solver's limits
MOST_STRAIN = 14  # over 98% of clean training dogs are under it, and about 1% of shuffled or scattered labels
NEAREST = 0.05  # metres from the camera's plane


@dataclass(frozen=True, eq=False)
class Fit:
    """A dog in a camera's frame, and the labels that it was fitted to."""

    labels: LabelledDog
    camera: Camera
    steps: list[Dog]  # from the start to the result
    fitted_floor: Floor | None = None  # if the solver looked for one
    strain: float = 0.0  # see `Solution`

    @property
    def dog(self) -> Dog:
        """The result."""
        return self.steps[-1]

    @cached_property
    def floor(self) -> Floor:
        """What the result is on, in the camera's frame."""
        return self.fitted_floor or find_floor(self.dog)

    def with_height(self, metres: float) -> Fit:
        """The result alone, with its floor, scaled to this height at the withers. The camera sees no change."""
        dog = self.dog.with_height(metres)
        return replace(self, steps=[dog], fitted_floor=self.floor.scaled(dog.scale / self.dog.scale))

    @cached_property
    def keypoints(self) -> Float[np.ndarray, "keypoint 2"]:
        """Every keypoint of the labels' layout, labelled or not, in pixels."""
        return self.camera.project(keypoints_3d(self.dog, self.labels.layout))

    @cached_property
    def rendering(self) -> Rendering:
        """The result as the camera sees it."""
        return render(self.dog, self.camera)

    @property
    def pck(self) -> float:
        """The percentage of the labelled keypoints that it lands on."""
        return 100 * mean(landmark_hits(self.keypoints, self.labels))

    @cached_property
    def iou(self) -> float:
        """Against the labelled mask, as a percentage; NaN without one."""
        return np.nan if self.labels.mask is None else 100 * iou(self.rendering.silhouette, self.labels.mask)

    @cached_property
    def reason(self) -> str | None:
        """Why the fit is rejected, or None if it is accepted."""
        body, points = self.dog.body, self.dog.points() / self.dog.scale
        spheres, rest = Spheres.of(body), body.shaped(self.dog.shape)
        strangeness = np.sqrt(((rest - body.template) ** 2).sum(1).mean())
        excess = abs(shape_excess(self.dog.shape, body)).max()
        rules = {
            f"keypoints are missed: PCK {self.pck:.0f}": self.pck < LEAST_PCK,
            f"the mask is missed: IoU {self.iou:.0f}": self.iou < LEAST_IOU,
            "the dog lies outside the photo": not self.rendering.silhouette.any(),
            "the body passes through itself": spheres.overlap(points, spheres.clearance(rest)).max() > DEEPEST,
            "the shape is unlike any dog's": strangeness > STRANGEST or excess > MOST_EXCESS,
            "the dog reaches behind the camera": points[:, 2].min() < NEAREST,
            f"the pose is unlikely: strain {self.strain:.0f}": self.strain > MOST_STRAIN,
        }
        return next((reason for reason, broken in rules.items() if broken), None)


def camera_for(labels: LabelledDog, zoom: float) -> Camera:
    """With the focal length of the photo's EXIF, or else `zoom`. Without a photo, the picture's size is assumed too."""
    zoom = labels.zoom or zoom
    if labels.size:
        return Camera.centred(*labels.size, zoom=zoom)
    width, height = labels.extent[:2].clip(0) * 2 + labels.extent[2:] + 10
    return Camera.centred(width, height, zoom)


def check_labels(labels: LabelledDog) -> None:
    """Refuse labels that are too few, or too close together, to fit."""
    if (count := labels.visible.sum()) < MIN_KEYPOINTS:
        raise InputError(f"{labels.file_name}: too few keypoints: {count}, and a fit needs {MIN_KEYPOINTS}")
    xy = labels.xy[labels.visible]
    if np.ptp(xy, axis=0).max() < MIN_SPAN:
        raise InputError(f"{labels.file_name}: the keypoints span under {MIN_SPAN} pixels; are they normalised?")


def is_fittable(labels: LabelledDog) -> bool:
    """Whether they pass `check_labels`."""
    with suppress(InputError):
        check_labels(labels)
        return True
    return False


def aimed(impression: Impression, labels: LabelledDog, camera: Camera) -> Impression:
    """An impression of these labels' dog, in the camera's frame."""
    return impression.turned(line_of_sight(labels.extent[:2] + labels.extent[2:] / 2, camera))


def fit_dog(
    labels: LabelledDog,
    settings: Settings | None = None,
    shape: Shape | None = None,
    impression: Impression | None = None,
) -> Fit:
    """Minimise Eq. 7 for one dog. Keypoints that lie outside the photo are left out.

    A given `shape` is kept. The fast solver can lean on a network's `impression` of the dog's picture.
    """
    settings = settings or Settings()
    labels = labels.on_photo() if labels.photo else labels.inside_photo()
    check_labels(labels)
    camera = camera_for(labels, settings.zoom)
    shape = None if shape is None else settings.body.completed(shape)
    if impression and settings.solver != "fast":
        raise InputError("impression: only the fast solver takes one")
    impression = aimed(impression, labels, camera) if impression else None
    if settings.solver == "reference":
        from rgbtdog_lib.fit import reference  # brings in torch

        return Fit(labels, camera, reference.solve(labels, camera, settings, shape))
    with one_thread():
        return Fit(labels, camera, *fast.solve(labels, camera, settings, shape, impression))
