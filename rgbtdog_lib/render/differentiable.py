"""Our rasteriser with gradients, batched: a soft silhouette, and a lit picture. `p3d.py` is its oracle."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from rgbtdog_lib.render import soft
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.raster import rasterise
from rgbtdog_lib.render.renderer import Light
from rgbtdog_lib.store.errors import InputError

Vertices = Float[Tensor, "batch vertex 3"]  # metres, in the camera's frame
Faces = Int[Tensor, "face 3"]
Textures = Float[Tensor, "batch face d d d 3"]  # a batch of one serves every dog


def _on_screen(vertices: Vertices, camera: Camera) -> Float[Tensor, "batch vertex 3"]:
    if vertices.ndim != 3 or vertices.shape[2] != 3:
        raise InputError(f"vertices: expected shape (batch, vertex, 3), got {tuple(vertices.shape)}")
    return torch.cat([camera.project(vertices), vertices[..., 2:]], -1)


def _for_kernels(values: Tensor) -> np.ndarray:
    return values.detach().cpu().double().contiguous().numpy()


class _SoftSilhouette(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, faces: np.ndarray, sigma: float, height: int, width: int) -> Tensor:
        dogs = _for_kernels(points).copy()
        clear = np.stack([soft.clearness(dog, faces, sigma, height, width) for dog in dogs])
        context.kept = dogs, faces, sigma, clear
        return points.new_tensor(1 - clear)

    @staticmethod
    def backward(context: Any, wanted: Tensor) -> tuple:
        dogs, faces, sigma, clear = context.kept
        each = zip(dogs, clear, _for_kernels(wanted))
        gradient = np.stack([soft.slopes(dog, faces, sigma, its_clear, pull) for dog, its_clear, pull in each])
        return wanted.new_tensor(gradient), None, None, None, None


def soft_silhouette(
    vertices: Vertices, faces: Faces, camera: Camera, sigma: float = 1e-4
) -> Float[Tensor, "batch height width"]:
    """The chance that each pixel is dog. `sigma` is the edge's squared width, in halves of the shorter side."""
    squared_pixels = sigma * (min(camera.width, camera.height) / 2) ** 2
    points = _on_screen(vertices, camera)
    return _SoftSilhouette.apply(points, faces.cpu().numpy(), squared_pixels, camera.height, camera.width)


def _normals(vertices: Vertices, faces: Faces) -> Vertices:
    """As `raster.vertex_normals`."""
    a, b, c = vertices[:, faces].unbind(2)
    of_faces = torch.linalg.cross(b - a, c - a).repeat_interleave(3, 1)
    return torch.nn.functional.normalize(torch.zeros_like(vertices).index_add(1, faces.flatten(), of_faces), dim=-1)


def lit(normals: Float[Tensor, "*vertex 3"], light: Light) -> Float[Tensor, "*vertex 3"]:
    """`Light.on`, in torch."""
    towards, diffuse, ambient = (normals.new_tensor(value) for value in (light.towards, light.diffuse, light.ambient))
    facing = (normals @ (towards / towards.norm())).clamp(min=0)
    return facing[..., None] * diffuse + ambient


def _read_cubes(textures: Textures, cubes: Int[Tensor, "pixel"], bary: Float[Tensor, "pixel 3"]) -> Tensor:
    """Trilinearly: each of the eight cells around the address counts by how near it is along every axis."""
    d = textures.shape[2]
    address = bary.clamp(0, 1) * (d - 1)
    low = address.detach().floor().clamp(max=d - 2)
    cells = low[:, None] + low.new_tensor(list(product((0, 1), repeat=3)))
    beyond = (address - low)[:, None]
    nearness = torch.where(cells > low[:, None], beyond, 1 - beyond)
    weights = nearness[..., 0] * nearness[..., 1] * nearness[..., 2]
    i, j, k = cells.long().unbind(2)
    colours = textures.reshape(-1, 3).index_select(0, (((cubes[:, None] * d + i) * d + j) * d + k).flatten())
    return (weights[..., None] * colours.view(*weights.shape, 3)).sum(1)


def picture(
    vertices: Vertices, faces: Faces, textures: Textures, camera: Camera, light: Light | None = None
) -> Float[Tensor, "batch height width 3"]:
    """In [0, 1], and black where there is no dog.

    The rasteriser says which face each pixel sees, and the rest is done again in torch. So the gradient slides the coat
    and turns the shading, but does not move the outline: `soft_silhouette` does that.
    """
    triangles, size = faces.cpu().numpy(), (camera.height, camera.width)
    drawn = np.stack([rasterise(dog, triangles, *size).face for dog in _for_kernels(_on_screen(vertices, camera))])
    if textures.ndim != 6 or len(textures) not in (1, len(vertices)) or textures.shape[1] != len(faces):
        raise InputError(f"textures: expected shape (batch, {len(faces)}, d, d, d, 3), got {tuple(textures.shape)}")
    seen = torch.from_numpy(drawn).to(faces)
    dog, row, column = torch.nonzero(seen >= 0, as_tuple=True)
    face = seen[dog, row, column]

    # Where the pixel's ray meets the face: each corner's weight is the volume that the ray spans with the other two.
    corners = vertices[dog[:, None], faces[face]]
    ray = torch.stack(
        [column + 0.5 - camera.cx, row + 0.5 - camera.cy, torch.full(row.shape, camera.focal, device=row.device)], 1
    )
    ahead, behind = corners.roll(-1, 1), corners.roll(1, 1)
    volumes = (torch.linalg.cross(ahead, behind - ahead) * ray[:, None].to(corners)).sum(2)
    bary = volumes / volumes.sum(1, keepdim=True)

    coat = _read_cubes(textures, dog % len(textures) * len(faces) + face, bary)
    at_corners = lit(_normals(vertices, faces), light or Light())[dog[:, None], faces[face]]
    colours = (coat * (bary[..., None] * at_corners).sum(1)).clamp(0, 1)
    return colours.new_zeros(*seen.shape, 3).index_put((dog, row, column), colours)
