"""Between colours on the vertices, which are smooth and few, and the paper's per-face texture."""

from __future__ import annotations

from functools import cache

import numpy as np
from jaxtyping import Bool, Float

from rgbtdog_lib.body.skeleton import J, part_ids
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.coat.atlas import TEXTURE_SHAPE, Texture, cube_points
from rgbtdog_lib.coat.pca import authored_coat

Colours = Float[np.ndarray, "2426 3"]  # RGB in [0, 1]

MOST_GRAIN = 0.2  # of the brightness
NOSE_RADIUS = 0.035  # metres
DARK = 0.3  # of white: on the plain coat, only the eyes and nose are darker


def across_faces(values: Float[np.ndarray, "2426 channel"], body: Body) -> Float[np.ndarray, "4848 4 4 4 channel"]:
    """The vertices' values, interpolated to each cell of each face."""
    cells = cube_points().astype(np.float32) @ values.astype(np.float32)[body.faces]
    return cells.reshape(*TEXTURE_SHAPE[:-1], -1)


@cache
def _plain() -> Float[np.ndarray, "4848 4 4 4 1"]:
    return authored_coat("yellow").mean(-1, keepdims=True)


@cache
def hair() -> Float[np.ndarray, "4848 4 4 4 1"]:
    """How much lighter each cell of a plain authored coat is than its face, as a share."""
    return (_plain() / _plain().mean((1, 2, 3), keepdims=True) - 1).clip(-MOST_GRAIN, MOST_GRAIN)


@cache
def _eyes_and_nose(body: Body) -> Bool[np.ndarray, "4848 4 4 4 1"]:
    from_nose = body.template[body.faces].mean(1) - body.template[N_VERTICES + J["Nose"]]
    faces = (np.linalg.norm(from_nose, axis=1) < NOSE_RADIUS) | np.isin(body.parts, part_ids("eye"))
    return faces[:, None, None, None, None] & (_plain() < DARK)


def furred(colours: Colours, body: Body) -> Texture:
    """A texture of these colours, with the hair, eyes and nose that are too fine for them."""
    return with_features(across_faces(colours, body) * (1 + hair()), body)


def with_features(texture: Texture, body: Body) -> Texture:
    """With the authored eyes and nose, since a fit that is a few pixels off smears a photo's."""
    return np.where(_eyes_and_nose(body), authored_coat("black"), texture).clip(0, 1)
