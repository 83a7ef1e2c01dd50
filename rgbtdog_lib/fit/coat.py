"""Lift a dog's coat off the photo that it was fitted to."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from rgbtdog_lib.body.skeleton import J, part_ids
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.coat.atlas import TEXTURE_SHAPE, Texture, cube_points
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.render.renderer import in_view
from rgbtdog_lib.store.images import Picture

# Of √area that is not trusted inside the outline, where the background would get into the coat.
MASKED_MARGIN, UNMASKED_MARGIN = 0.015, 0.05
HIDDEN_BEHIND = 0.02  # metres at scale 1
WELL_SEEN, BARELY_SEEN = 0.25, 0.1  # cosines between a face's normal and the line of sight
NEIGHBOURS = 12  # faces that an unseen one takes its colour from, so that no one spot spreads
GRAIN = 0.15  # of the brightness
NOSE_RADIUS = 0.035  # metres
DARK = 0.3  # of white: on the plain coat, only the eyes and nose are darker


def _read_off(fit: Fit, photo: Picture) -> tuple[Texture, np.ndarray]:
    """The photo's colour at each cell of each face, and how squarely each face is seen: 0 if it is not."""
    camera, labels = fit.camera, fit.labels
    corners = fit.dog.points()[fit.dog.body.faces]
    centres = corners.mean(1)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = -(normals * centres).sum(1) / (np.linalg.norm(normals, axis=1) * np.linalg.norm(centres, axis=1) + 1e-20)
    seen = in_view(centres, np.full(len(centres), HIDDEN_BEHIND * fit.dog.scale), fit.rendering.depth, camera)

    inside = fit.rendering.silhouette if labels.mask is None else fit.rendering.silhouette & labels.mask
    margin = max(round(labels.scale * (UNMASKED_MARGIN if labels.mask is None else MASKED_MARGIN)), 1)
    inside = ndimage.minimum_filter(inside, 2 * margin + 1)
    x, y = camera.project(cube_points() @ corners).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    texture = photo[y.T, x.T].reshape(TEXTURE_SHAPE) / np.float32(255)
    return texture, (facing * seen * inside[y, x].all(0)).clip(0)


def lift_coat(fit: Fit, photo: Picture) -> Texture:
    """Faces that the photo shows take its colours. The others copy their mirror twin, or the nearest.

    The eyes and nose stay authored, since a fit that is a few pixels off would smear them.
    """
    body = fit.dog.body
    texture, quality = _read_off(fit, photo)

    # Face f's twin is half the mesh further on, with its corners, and so its cube's axes, reversed.
    twin = np.roll(np.arange(len(texture)), len(texture) // 2)
    copies = (quality < WELL_SEEN) & (quality[twin] > quality)
    texture[copies] = texture[twin[copies]].transpose(0, 3, 2, 1, 4)

    known = np.maximum(quality, quality[twin]) > BARELY_SEEN
    if not known.any():
        return authored_coat("black")
    at_rest = body.template[body.faces].mean(1)
    ranks = list(range(1, min(NEIGHBOURS, known.sum()) + 1))
    nearest = KDTree(at_rest[known]).query(at_rest[~known], ranks)[1]
    colours = texture[known].mean((1, 2, 3))[nearest].mean(1)
    shades = authored_coat("yellow").mean(-1, keepdims=True)  # a plain coat, which lends its grain
    grain = shades[~known] / shades[~known].mean((1, 2, 3), keepdims=True)
    texture[~known] = colours[:, None, None, None] * grain.clip(1 - GRAIN, 1 + GRAIN)

    nose = np.linalg.norm(at_rest - body.template[N_VERTICES + J["Nose"]], axis=1) < NOSE_RADIUS
    features = (nose | np.isin(body.parts, part_ids("eye")))[:, None, None, None, None]
    return np.where(features & (shades < DARK), authored_coat("black"), texture).clip(0, 1)
