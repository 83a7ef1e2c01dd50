"""Lift a dog's coat off the photo that it was fitted to."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
from jaxtyping import Float
from scipy import ndimage, sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from rgbtdog_lib.body.template import N_FACES, N_VERTICES, Body
from rgbtdog_lib.coat.atlas import TEXTURE_SHAPE, Texture, cube_points
from rgbtdog_lib.coat.photographed import PhotoCoats, Seen, both_sides
from rgbtdog_lib.coat.vertices import Colours, across_faces, hair, with_features
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.terms import cauchy
from rgbtdog_lib.render.raster import vertex_normals
from rgbtdog_lib.render.renderer import in_view
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.parallel import one_thread

# Of √area that is not trusted inside the outline, where the background would get into the coat.
MASKED_MARGIN, UNMASKED_MARGIN = 0.02, 0.05
HIDDEN_BEHIND = 0.02  # metres at scale 1
BARELY_SEEN, WELL_SEEN = 0.15, 0.45  # cosines between a face's normal and the line of sight

NEIGHBOURS = [10, 20, 40, 80]  # by nearness: the vertices whose brightness each one's is compared with
MARKING = 0.25  # a step in the logarithm of the brightness, past which it is more likely the coat's than the light's
LIGHT_DOUBT = 3.0  # pairs of vertices that are added, which show no light
BLACK_LEVEL = 0.05  # of white, added before the logarithm, since noise rules the darkest pixels
WELL_LIT = 65  # the percentile of the light in which a coat shows its own colour
LIGHT_RANGE = (0.55, 1.3)  # times that: more would bring up noise, or grey a white dog
FADING = 0.05  # for each edge of the mesh: what the space misses of a marking fades over about 1 / √this of them


def _read_off(fit: Fit, photo: Picture) -> tuple[Texture, np.ndarray]:
    """The photo's colour at each cell of each face, and how well each face is seen, from 0 to 1."""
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
    return texture, np.interp(facing, [BARELY_SEEN, WELL_SEEN], [0, 1]) * seen * inside[y, x].all(0)


def _on_vertices(texture: Texture, quality: np.ndarray, body: Body) -> tuple[Colours, Seen]:
    corners = body.corners
    totals = corners @ (texture.mean((1, 2, 3)) * quality[:, None])
    return totals / (corners @ quality + 1e-9)[:, None], corners @ quality / corners.getnnz(1)


def _light(fit: Fit, colours: Colours, seen: Seen) -> Float[np.ndarray, "2426 1"]:
    """The light on each vertex, where 1 shows the coat as it is.

    Between nearby vertices, light changes the brightness in step with the normal; a marking changes it abruptly.
    """
    known = np.flatnonzero(seen > 0.5)
    if len(known) <= max(NEIGHBOURS):
        return np.ones((N_VERTICES, 1))
    points = fit.dog.points()
    normals = vertex_normals(points, fit.dog.body.faces)[:N_VERTICES]
    others = known[KDTree(points[known]).query(points[known], NEIGHBOURS)[1]]
    brightness = np.log(colours.mean(1) + BLACK_LEVEL)
    steps = (brightness[others] - brightness[known, None]).ravel()
    turns = (normals[others] - normals[known, None]).reshape(-1, 3)

    lamp = np.zeros(3)
    for _ in range(5):
        _, weights = cauchy((steps - turns @ lamp) ** 2, MARKING)
        lamp = np.linalg.solve(turns.T * weights @ turns + LIGHT_DOUBT * np.eye(3), turns.T * weights @ steps)
    up = fit.floor.normal
    lamp -= up * min(lamp @ up, 0)  # a pale belly is the coat's own
    light = np.exp(normals @ lamp)
    return (light / np.percentile(light[known], WELL_LIT)).clip(*LIGHT_RANGE)[:, None]


def _unlit(fit: Fit, photo: Picture) -> tuple[Texture, np.ndarray]:
    """As `_read_off`, with the light taken out."""
    body = fit.dog.body
    texture, quality = _read_off(fit, photo)
    light = _light(fit, *_on_vertices(texture, quality, body))
    return (texture / across_faces(light, body)).clip(0, 1), quality


def coat_in_view(fit: Fit, photo: Picture) -> tuple[Colours, Seen]:
    """What a photo shows of a coat, on either side of the dog, without its light."""
    return both_sides(*_on_vertices(*_unlit(fit, photo), fit.dog.body), fit.dog.body)


@cache
def _laplacian(body: Body) -> sparse.csr_matrix:
    return laplacian((body.corners @ body.corners.T).sign())


def filled(colours: Colours, seen: Seen, body: Body, space: PhotoCoats) -> Colours:
    """The likeliest whole coat of the space, bent so that it meets what was seen without a seam."""
    with one_thread():  # or else its last bit, and so every render, would depend on the number of cores
        likely = space.colours(space.gamma(colours, seen))
    held = 10 * seen  # against its six or so neighbours' 1 each
    system = _laplacian(body) + sparse.diags(held + FADING)
    return likely + spsolve(system.tocsc(), held[:, None] * (colours - likely))


def lift_coat(fit: Fit, photo: Picture, space: PhotoCoats | None = None) -> Texture:
    """Faces that the photo shows take its colours, without its light. Others copy their mirror twin.

    What is hidden on both sides is filled from `space`: by default, that of many photographed coats.
    """
    return lift_common_coat([(fit, photo)], space)


def lift_common_coat(views: Iterable[tuple[Fit, Picture]], space: PhotoCoats | None = None) -> Texture:
    """As `lift_coat`, from several photos of one dog. Each face is mostly from those that show it best and largest."""
    total, weights = np.zeros(TEXTURE_SHAPE, np.float32), np.zeros(N_FACES)
    quality: np.ndarray = np.zeros(N_FACES)
    for fit, photo in views:
        body = fit.dog.body
        texture, seen = _unlit(fit, photo)
        weight = (seen**2 + 1e-6) * fit.labels.scale
        total += weight[:, None, None, None, None] * texture
        weights += weight
        quality = np.maximum(quality, seen)
    texture = (total / weights[:, None, None, None, None]).astype(np.float32)

    # Face f's twin is half the mesh further on, with its corners, and so its cube's axes, reversed.
    twin = np.roll(np.arange(len(texture)), len(texture) // 2)
    copies = quality[twin] > quality
    texture[copies] = texture[twin[copies]].transpose(0, 3, 2, 1, 4)
    quality = np.maximum(quality, quality[twin])

    colours, seen = _on_vertices(texture, quality, body)
    filling = across_faces(filled(colours, seen, body, space or PhotoCoats.shipped()), body) * (1 + hair())
    # The photo fades out within the last faces that it shows.
    shown = across_faces((2 * seen[:, None] - 1).clip(0), body) * (quality > 0)[:, None, None, None, None]
    return with_features(shown * texture + (1 - shown) * filling, body)
