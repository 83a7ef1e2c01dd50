"""The PyTorch3D back end: the same two functions as `differentiable.py`, and the oracle for our rasteriser."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.differentiable import Faces, Textures, Vertices, lit
from rgbtdog_lib.render.renderer import Light
from rgbtdog_lib.render.soft import REACH
from rgbtdog_lib.store.errors import InputError

AVAILABLE = find_spec("pytorch3d") is not None
HOW_TO_GET = "PyTorch3D, which comes with the conda environment: conda env create -f environment.yml"
FACES_A_PIXEL = 100  # it keeps only the nearest in depth; with fewer, those that cover the pixel are often lost


def rasterise(vertices: Vertices, faces: Faces, camera: Camera, **settings: Any) -> tuple:
    """PyTorch3D's meshes and fragments. `settings` are its rasteriser's."""
    if not AVAILABLE:
        raise InputError(f"this needs {HOW_TO_GET}")
    from pytorch3d.renderer import MeshRasterizer, RasterizationSettings
    from pytorch3d.structures import Meshes
    from pytorch3d.utils import cameras_from_opencv_projection

    matrix = vertices.new_tensor([[[camera.focal, 0, camera.cx], [0, camera.focal, camera.cy], [0, 0, 1]]])
    size = (camera.height, camera.width)
    cameras = cameras_from_opencv_projection(
        torch.eye(3).to(vertices)[None], vertices.new_zeros(1, 3), matrix, vertices.new_tensor([size])
    )
    mesh = Meshes(vertices, faces.expand(len(vertices), -1, -1))
    rasteriser = MeshRasterizer(cameras, RasterizationSettings(size, perspective_correct=True, **settings))
    return mesh, rasteriser(mesh)


def soft_silhouette(
    vertices: Vertices, faces: Faces, camera: Camera, sigma: float = 1e-4
) -> Float[Tensor, "batch height width"]:
    """The chance that each pixel is dog. `sigma` is the edge's squared width, in halves of the shorter side."""
    _, fragments = rasterise(vertices, faces, camera, blur_radius=REACH * sigma, faces_per_pixel=FACES_A_PIXEL)
    cover = torch.sigmoid(-fragments.dists / sigma) * (fragments.pix_to_face >= 0)
    return 1 - (1 - cover).prod(-1)


def square_atlas(texture: Float[Tensor, "4848 d d d 3"], side: int = 6) -> Float[Tensor, "4848 side side 3"]:
    """Per-face cubes as PyTorch3D's per-face squares, whose upper triangle is folded onto the lower."""
    y, x = torch.meshgrid(*[torch.arange(side).to(texture)] * 2, indexing="ij")
    lower = x + y < side
    a, b = (torch.where(lower, v + 1 / 3, side - v - 1 / 3) / side for v in (x, y))
    grid = torch.stack([1 - a - b, b, a], -1) * 2 - 1  # grid_sample reads the last axis first
    cubes = texture.permute(0, 4, 1, 2, 3)
    read = torch.nn.functional.grid_sample(cubes, grid.expand(len(cubes), 1, -1, -1, -1), align_corners=True)
    return read[:, :, 0].permute(0, 2, 3, 1)


def picture(
    vertices: Vertices, faces: Faces, textures: Textures, camera: Camera, light: Light | None = None
) -> Float[Tensor, "batch height width 3"]:
    """In [0, 1], and black where there is no dog."""
    meshes, fragments = rasterise(vertices, faces, camera)
    from pytorch3d.ops import interpolate_face_attributes
    from pytorch3d.renderer import TexturesAtlas

    at_corners = lit(meshes.verts_normals_packed(), light or Light())[meshes.faces_packed()]
    shading = interpolate_face_attributes(fragments.pix_to_face, fragments.bary_coords, at_corners)
    squares = torch.stack([square_atlas(texture) for texture in textures]).expand(len(vertices), -1, -1, -1, -1)
    return (TexturesAtlas(squares).sample_textures(fragments) * shading)[..., 0, :].clamp(0, 1)
