"""Lift a dog's coat off the photo that it was fitted to."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from rgbtdog_lib.body.skeleton import PARTS, J
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.coat.atlas import Texture, cube_points
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.render.renderer import in_view
from rgbtdog_lib.store.images import Picture


def lift_coat(fit: Fit, photo: Picture) -> Texture:
    """Faces that the photo shows take its colours. The others copy their mirror twin, or the nearest.

    The eyes and nose stay authored, since a fit that is a few pixels off would smear them.
    """
    body, camera = fit.dog.body, fit.camera
    corners = fit.dog.points()[body.faces]
    centres, normals = corners.mean(1), np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = -(normals * centres).sum(1) / (np.linalg.norm(normals, axis=1) * np.linalg.norm(centres, axis=1) + 1e-20)
    inside = fit.rendering.silhouette if fit.labels.mask is None else fit.rendering.silhouette & fit.labels.mask
    margin = max(round(fit.labels.scale * (0.05 if fit.labels.mask is None else 0.015)), 1)
    inside = ndimage.minimum_filter(inside, 2 * margin + 1)
    x, y = camera.project(cube_points() @ corners).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    seen = in_view(centres, np.full(len(centres), 0.02 * fit.dog.scale), fit.rendering.depth, camera)
    quality = (facing * seen * inside[y, x].all(0)).clip(0)
    texture = photo[y.T, x.T].reshape(-1, 4, 4, 4, 3) / np.float32(255)
    # Face f's twin is half the mesh further on, with its corners, and so its cube's axes, reversed.
    twin = np.roll(np.arange(len(texture)), len(texture) // 2)
    copies = (quality < 0.25) & (quality[twin] > quality)
    texture[copies] = texture[twin[copies]].transpose(0, 3, 2, 1, 4)
    known, authored = np.maximum(quality, quality[twin]) > 0.1, authored_coat("black")
    if not known.any():
        return authored
    at_rest = body.template[body.faces].mean(1)
    nearest = KDTree(at_rest[known]).query(at_rest[~known], list(range(1, min(12, known.sum()) + 1)))[1]
    grain = authored_coat("yellow")[~known].mean(-1, keepdims=True)
    grain = (grain / grain.mean((1, 2, 3), keepdims=True)).clip(0.85, 1.15)
    texture[~known] = texture[known].mean((1, 2, 3))[nearest].mean(1)[:, None, None, None] * grain
    nose = np.linalg.norm(at_rest - body.template[N_VERTICES + J["Nose"]], axis=1) < 0.035
    features = (nose | (body.parts >= PARTS.index("left_eye")))[:, None, None, None, None]
    dark = authored_coat("yellow").mean(-1, keepdims=True) < 0.3
    return np.where(features & dark, authored, texture).clip(0, 1)
