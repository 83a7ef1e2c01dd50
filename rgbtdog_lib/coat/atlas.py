"""Between a UV atlas, which artists paint, and the paper's per-face texture.

A per-face texture gives each face a d x d x d cube of colours (Neural Mesh Renderer's layout). The
point with barycentric coordinates (a, b, c) reads the cube trilinearly at (d - 1)(a, b, c).
"""

from __future__ import annotations

from functools import cache

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from rgbtdog_lib.body.template import N_FACES, Body
from rgbtdog_lib.render.raster import Fragments, rasterise, read_cubes
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import Picture

Texture = Float[np.ndarray, "4848 d d d 3"]  # RGB in [0, 1]
TEXTURE_SHAPE = (N_FACES, 4, 4, 4, 3)  # with the paper's d


def cube_points(d: int = 4) -> Float[np.ndarray, "d*d*d 3"]:
    """The barycentric coordinates that each cell of a cube stands for."""
    cells = np.indices((d, d, d)).reshape(3, -1).T + 1e-6
    return cells / cells.sum(1, keepdims=True)


@cache
def _cube_uv(body: Body, d: int) -> np.ndarray:
    return cube_points(d) @ body.uv


def from_atlas(atlas: Picture, body: Body, d: int = 4) -> Texture:
    """Sample a UV map into per-face cubes."""
    if atlas.ndim != 3 or atlas.shape[2] != 3 or atlas.dtype != np.uint8:
        raise InputError(f"atlas: expected 8-bit (height, width, 3), got {atlas.dtype} {atlas.shape}")
    uv = _cube_uv(body, d)
    height, width, _ = atlas.shape
    index = (uv[..., 1] * height).astype(np.intp) * width + (uv[..., 0] * width).astype(np.intp)
    return atlas.reshape(-1, 3).take(index, 0).reshape(-1, d, d, d, 3) / np.float32(255)


@cache
def atlas_fragments(body: Body, size: int) -> tuple[Fragments, np.ndarray]:
    """The point of the surface under each texel, and which texels lie inside a chart.

    Texels between charts repeat the nearest one inside, so that filtering never shows a seam.
    """
    corners = np.column_stack([body.uv.reshape(-1, 2) * size, np.ones(body.faces.size)])
    drawn = rasterise(corners, np.arange(len(corners)).reshape(-1, 3), size, size, cull=False)
    nearest = tuple(ndimage.distance_transform_edt(drawn.face < 0, return_indices=True)[1])
    return Fragments(*(layer[nearest] for layer in drawn)), drawn.face >= 0


def to_atlas(texture: Texture, body: Body, size: int = 1024) -> Picture:
    """Paint per-face cubes into a UV map."""
    fragments, _ = atlas_fragments(body, size)
    colours = read_cubes(np.ascontiguousarray(texture, np.float32), fragments.face, fragments.bary)
    return np.rint(255 * colours).astype(np.uint8)
