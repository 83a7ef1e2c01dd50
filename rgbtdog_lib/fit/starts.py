"""Where to start a fit. One photo allows several explanations, and each is a local minimum."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import PITCH, UP, pose_of
from rgbtdog_lib.body.template import Body, Shape
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import Layout
from rgbtdog_lib.labels.metrics import PCK_REACH
from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.render.camera import Camera, view

# Sixteen directions all round the dog, from a crouch and from standing height: azimuth and elevation in radians.
VIEWS = np.array(list(product(np.linspace(0, 2 * np.pi, 16, endpoint=False), (0.1, 0.5))))
TYPICAL_SCALE = 0.45  # metres: the root of the area of a template-sized dog's silhouette
AREA_WEIGHT = 0.003  # squared metres: the area counts as much as one more keypoint 5 cm from the others
LEAST_SCALE = 1.0  # times √area, in pixels a metre: no dog's silhouette is over a square metre
NEAREST = 0.5  # metres from the camera
# Two starts are alike, and would end in the same minimum, if both their trunks' pitch and their azimuth are near.
ALIKE_PITCH = 0.35  # radians
ALIKE_AZIMUTH = 0.65  # a cosine: about 50 degrees


class Start(NamedTuple):
    """A first guess."""

    dog: Dog  # in the camera's frame
    code: Float[np.ndarray, "40"]  # of its pose, in the VAE
    up: Float[np.ndarray, "3"]  # the floor's normal, in the camera's frame


def typical_shape(body: Body) -> Shape:
    """The centre of the shape prior: midway between the mean of the builds and a labrador."""
    return body.breed("labrador") / 2


@cache
def _gallery(prior: PosePrior, body: Body, layout: Layout) -> tuple[list[Dog], Float[np.ndarray, "pose view point 3"]]:
    """The prior's typical poses, and their keypoints from each of VIEWS, in metres."""
    dogs = [Dog(typical_shape(body), prior.decode(code), trunk, body=body) for trunk, code in zip(*prior.typical)]
    points = np.stack([keypoints_3d(dog, layout) for dog in dogs])
    turns = np.stack([view(*angles).as_matrix() for angles in VIEWS])
    return dogs, points[:, None] @ turns.transpose(0, 2, 1)


def _aligned(
    keypoints: Float[np.ndarray, "*guess keypoint 3"], labels: LabelledDog, camera: Camera
) -> tuple[Float[np.ndarray, "*guess 3"], Float[np.ndarray, "*guess"]]:
    """The translation, in metres, that lays each guess's keypoints best on the labels; and how badly it does so."""
    seen = keypoints[..., labels.visible, :]
    centres = seen.mean(-2)
    model = seen[..., :2] - centres[..., None, :2]
    middle = labels.xy[labels.visible].mean(0)
    photo = labels.xy[labels.visible] - middle

    # Pixels a metre by least squares, drawn towards what the dog's area suggests, in case the keypoints are bunched.
    agreement = (model * photo).sum((-2, -1)) + AREA_WEIGHT * labels.scale / TYPICAL_SCALE
    scale = np.maximum(agreement / ((model**2).sum((-2, -1)) + AREA_WEIGHT), LEAST_SCALE * labels.scale)
    squares = ((scale[..., None, None] * model - photo) ** 2).sum(-1)
    cost = np.log1p(squares / (PCK_REACH * labels.scale) ** 2).sum(-1)

    depth = np.maximum(camera.focal / scale, NEAREST)
    return depth[..., None] * camera.ray(middle) - centres, cost


def starts(labels: LabelledDog, camera: Camera, settings: Settings) -> list[Start]:
    """The typical poses and views that match the keypoints best once scaled and shifted, and that differ."""
    dogs, gallery = _gallery(settings.prior, settings.body, labels.layout)
    trunks, codes = settings.prior.typical
    translations, cost = _aligned(gallery, labels, camera)
    chosen = []
    for _ in range(settings.starts):
        pose, angle = np.unravel_index(cost.argmin(), cost.shape)
        azimuth, elevation = VIEWS[angle]
        turn = view(azimuth, elevation)
        placed = dogs[pose].moved(turn, translations[pose, angle])
        chosen.append(Start(placed, codes[pose].astype(float), turn.apply(UP)))

        alike_poses = abs(trunks[:, PITCH] - trunks[pose, PITCH]) < ALIKE_PITCH
        alike_views = np.cos(VIEWS[:, 0] - azimuth) > ALIKE_AZIMUTH
        cost[np.ix_(alike_poses, alike_views)] = np.inf
    return chosen


def start_from(impression: Impression, labels: LabelledDog, camera: Camera, settings: Settings) -> Start:
    """The dog of an impression in the camera's frame, laid on the labels, with the nearest typical pose's code."""
    pose = pose_of(impression.angles)
    dog = Dog(settings.body.of_controls(impression.controls), pose, impression.rotation, body=settings.body)
    translation, _ = _aligned(keypoints_3d(dog, labels.layout), labels, camera)
    typical, _ = _gallery(settings.prior, settings.body, labels.layout)
    nearest = np.argmin([abs(each.pose - pose).sum() for each in typical])
    return Start(dog.but(translation=translation), settings.prior.typical[1][nearest].astype(float), impression.up)
