"""The PyTorch3D back end: the differentiable reference, and the oracle for our rasteriser."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.renderer import Light
from rgbtdog_lib.store.errors import InputError

AVAILABLE = find_spec("pytorch3d") is not None
HOW_TO_GET = "PyTorch3D, which comes with the conda environment: conda env create -f environment.yml"


def _rasterise(vertices: Tensor, faces: Tensor, camera: Camera, texture: Any = None, **settings: Any) -> tuple:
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
    mesh = Meshes([vertices], [faces], texture)
    rasteriser = MeshRasterizer(cameras, RasterizationSettings(size, perspective_correct=True, **settings))
    return mesh, rasteriser(mesh)


def soft_silhouette(
    vertices: Float[Tensor, "2426 3"], faces: Tensor, camera: Camera, sigma: float = 1e-4
) -> Float[Tensor, "height width"]:
    """The chance that each pixel is dog. `sigma` is the edge's squared width, in half pictures."""
    _, fragments = _rasterise(vertices, faces, camera, blur_radius=np.log(9999) * sigma, faces_per_pixel=40)
    cover = torch.sigmoid(-fragments.dists[0] / sigma) * (fragments.pix_to_face[0] >= 0)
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


def render(
    vertices: Float[Tensor, "2426 3"],
    faces: Tensor,
    texture: Float[Tensor, "4848 d d d 3"],
    camera: Camera,
    light: Light | None = None,
) -> tuple[Float[Tensor, "height width 3"], Tensor, Tensor]:
    """The picture in [0, 1], each pixel's face (or -1) and its depth in metres (or 0)."""
    mesh, fragments = _rasterise(vertices, faces, camera)
    from pytorch3d.ops import interpolate_face_attributes
    from pytorch3d.renderer import TexturesAtlas

    light = light or Light()
    towards, diffuse, ambient = (vertices.new_tensor(v) for v in (light.towards, light.diffuse, light.ambient))
    lit = (mesh.verts_normals_packed() @ (towards / towards.norm())).clamp(min=0)[:, None] * diffuse + ambient
    lit = interpolate_face_attributes(fragments.pix_to_face, fragments.bary_coords, lit[faces])
    colours = TexturesAtlas(square_atlas(texture)[None]).sample_textures(fragments) * lit
    return (colours[0, :, :, 0].clamp(0, 1), fragments.pix_to_face[0, ..., 0], fragments.zbuf[0, ..., 0].clamp(min=0))
