"""Where on the model each keypoint lies."""

from __future__ import annotations

from functools import cache

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import EVERYTHING, STANFORD, Layout
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.renderer import in_view, see_through
from rgbtdog_lib.store.files import ASSETS, load_arrays


@cache
def learned() -> dict[str, np.ndarray]:
    """For each of KEYPOINTS: the point of the body that it follows; and, for each of two labelling
    conventions, its offset from there in metres and its labels' scatter, as a share of √area.

    tools/build_landmarks.py learns the offsets from the training split.
    """
    return load_arrays(ASSETS / "landmarks.npz", "landmarks")[0]


def convention(layout: Layout) -> str:
    """Whose habits of clicking a layout follows."""
    return "animal-pose" if layout.name in ("animal-pose", "ap10k") else "stanford-extra"


def scatter_of(layout: Layout) -> np.ndarray:
    """How far people's labels of each keypoint typically lie from its true place, as a share of √area."""
    return learned()[f"{convention(layout)}.scatter"][layout.indices]


@cache
def keypoint_rig(body: Body, layout: Layout) -> Rig:
    """The layout's keypoints, followed by every point of the body."""
    offsets = learned()[f"{convention(layout)}.offsets"][layout.indices]
    ids = np.append(learned()["anchors"][layout.indices], np.arange(N_VERTICES))
    return Rig.of(body).select(ids, np.vstack([offsets, np.zeros((N_VERTICES, 3))]))


def keypoints_3d(dog: Dog, layout: Layout = EVERYTHING) -> np.ndarray:
    """A (keypoint, 3) array, in metres."""
    return dog.scale * keypoint_rig(dog.body, layout).pose(dog.vector())[: len(layout.keypoints)]


def labelled_rendering(
    name: str, dog: Dog, camera: Camera, depth: np.ndarray, layout: Layout = STANFORD
) -> LabelledDog:
    """The keypoints of a rendered dog, flagged as a person would: labelled where they can be seen."""
    points = keypoints_3d(dog, layout)
    visible = in_view(points, dog.scale * see_through(dog.body)[learned()["anchors"][layout.indices]], depth, camera)
    return LabelledDog(name, layout, camera.project(points), visible, (camera.width, camera.height))
