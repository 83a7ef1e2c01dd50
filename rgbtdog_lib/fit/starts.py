"""Where to start a fit. One photo allows several explanations, and each is a local minimum."""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.layouts import Layout
from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.render.camera import Camera, view

AZIMUTHS, ELEVATIONS = 16, (0.1, 0.5)
ANGLES = np.array(list(product(np.linspace(0, 2 * np.pi, AZIMUTHS, endpoint=False), ELEVATIONS)))
Start = tuple[Dog, Float[np.ndarray, "40"], float]  # a placed dog, its latent code, the camera's elevation


def typical_shape(body: Body) -> np.ndarray:
    """The centre of the shape prior: midway between the mean of the builds and a labrador."""
    return body.breed("labrador") / 2


@cache
def _gallery(prior: PosePrior, body: Body, layout: Layout) -> tuple[list[Dog], np.ndarray]:
    """The prior's typical poses, and their keypoints from every view: (pose, view, keypoint, 3)."""
    dogs = [Dog(typical_shape(body), prior.decode(row[3:]), row[:3], body=body) for row in prior.arrays["starts"]]
    points = np.stack([keypoints_3d(dog, layout) for dog in dogs])
    views = np.stack([view(*angles).as_matrix() for angles in ANGLES])
    return dogs, points[:, None] @ views.transpose(0, 2, 1)


def starts(labels: LabelledDog, camera: Camera, prior: PosePrior, body: Body, count: int) -> list[Start]:
    """The typical poses and views that match the keypoints best once scaled and shifted, and that differ."""
    dogs, gallery = _gallery(prior, body, labels.layout)
    seen, target = gallery[:, :, labels.visible], labels.xy[labels.visible]
    centres = seen.mean(2)
    model, photo = seen[..., :2] - centres[..., None, :2], target - target.mean(0)
    # Pixels a metre, drawn towards what the dog's area suggests, in case the keypoints are bunched.
    scale = ((model * photo).sum((2, 3)) + 0.003 * labels.scale / 0.45) / ((model**2).sum((2, 3)) + 0.003)
    scale = np.maximum(scale, labels.scale)
    cost = np.log1p(((scale[..., None, None] * model - photo) ** 2).sum(-1) / (0.15 * labels.scale) ** 2).sum(-1)
    chosen = []
    for _ in range(count):
        pose, angle = np.unravel_index(cost.argmin(), cost.shape)
        depth = max(camera.focal / scale[pose, angle], 0.5)
        ray = np.append((target.mean(0) - (camera.cx, camera.cy)) / camera.focal, 1)
        rotation = (view(*ANGLES[angle]) * Rotation.from_rotvec(dogs[pose].rotation)).as_rotvec()
        placed = dogs[pose].but(rotation=rotation, translation=depth * ray - centres[pose, angle])
        chosen.append((placed, prior.arrays["starts"][pose, 3:].astype(float), ANGLES[angle, 1]))
        pitch = prior.arrays["starts"][:, 1]
        cost[np.ix_(abs(pitch - pitch[pose]) < 0.35, np.cos(ANGLES[:, 0] - ANGLES[angle, 0]) > 0.65)] = np.inf
    return chosen
