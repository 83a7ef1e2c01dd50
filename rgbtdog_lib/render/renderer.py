"""Π of Eq. 6: a posed dog in, a picture and all of its labels out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Bool, Float, UInt8
from PIL import Image
from scipy import sparse

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import part_ids
from rgbtdog_lib.body.template import N_FACES, N_VERTICES, Body, Points
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.raster import Fragments, paint, rasterise, vertex_normals
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import Picture

CLAY = np.full((N_FACES, 2, 2, 2, 3), (0.78, 0.74, 0.68), np.float32)  # a plain texture
FUR_DEPTH = 0.03  # metres behind the nearest surface at which a point of the skin still counts as seen


@dataclass(frozen=True)
class Light:
    """One distant lamp, and the light from all around."""

    towards: tuple[float, ...] = (-0.35, -0.7, -0.62)  # the lamp, in the camera's frame
    diffuse: tuple[float, ...] = (0.62, 0.62, 0.62)  # RGB
    ambient: tuple[float, ...] = (0.48, 0.48, 0.48)

    def on(self, normals: Float[np.ndarray, "vertex 3"]) -> Float[np.ndarray, "vertex 3"]:
        """The RGB light that falls on each vertex, where 1 shows the coat as it is."""
        facing = np.maximum(normals @ (np.array(self.towards) / np.linalg.norm(self.towards)), 0)
        return (np.outer(self.diffuse, facing) + np.array(self.ambient)[:, None]).T.copy()


@dataclass(frozen=True)
class Rendering:
    """All that Eq. 6 gives."""

    image: Picture  # I, black where there is no dog
    keypoints_2d: Float[np.ndarray, "43 2"]  # pixels
    keypoints_3d: Float[np.ndarray, "43 3"]  # metres, in the camera's frame
    visible: Bool[np.ndarray, "43"]
    parts: UInt8[np.ndarray, "height width"]  # P, indices into PARTS
    depth: Float[np.ndarray, "height width"]  # metres, or 0

    @property
    def silhouette(self) -> Bool[np.ndarray, "height width"]:
        """S."""
        return self.parts > 0


def _on_screen(points: Points, body: Body, camera: Camera) -> tuple[np.ndarray, np.ndarray, int, int]:
    return np.stack([*camera.xy(points), points[:, 2]], 1), body.faces, camera.height, camera.width


def fragments_of(points: Points, body: Body, camera: Camera) -> Fragments:
    """Which face each pixel sees, for posed points in the camera's frame."""
    return rasterise(*_on_screen(points, body, camera))


@cache
def _tail_blur(body: Body) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The tail's vertices, and the matrix that adds up those near each one that are on its side of the tail."""
    tail = np.unique(body.faces[np.isin(body.parts, part_ids("tail"))])
    neighbours = body.corners @ body.corners.T
    normals = vertex_normals(body.template, body.faces)[:N_VERTICES]
    alike = (normals[tail] @ normals.T).clip(0) ** 4
    return tail, (neighbours[tail] @ neighbours).sign().multiply(alike).tocsr()


def shading_normals(points: Points, body: Body) -> Float[np.ndarray, "2469 3"]:
    """The vertices' normals, evened out on the tail: it has so few around it that a thick one would look ribbed."""
    normals = vertex_normals(points, body.faces)
    tail, blur = _tail_blur(body)
    evened = blur @ normals[:N_VERTICES]
    normals[tail] = evened / (np.linalg.norm(evened, axis=1, keepdims=True) + 1e-12)
    return normals


def painted(
    points: Points, body: Body, camera: Camera, texture: np.ndarray, light: Light, evened: bool = False
) -> tuple[np.ndarray, ...]:
    """The picture, parts and depth of posed points. If `evened`, it is lit by the `shading_normals`."""
    normals = shading_normals(points, body) if evened else vertex_normals(points, body.faces)
    return paint(*_on_screen(points, body, camera), body.parts, texture, light.on(normals))


@cache
def see_through(body: Body) -> Float[np.ndarray, "2469"]:
    """How many metres of dog may lie in front of each point that still counts as visible.

    Joints lie under the skin, and are seen through their own flesh.
    """
    vertices, joints = np.split(body.template, [N_VERTICES])
    flesh = np.linalg.norm(joints[:, None] - vertices, axis=-1).min(1)
    return FUR_DEPTH + 2 * np.append(np.zeros(N_VERTICES), flesh)


def in_view(
    points: Float[np.ndarray, "point 3"], tolerance: np.ndarray, depth: np.ndarray, camera: Camera
) -> Bool[np.ndarray, "point"]:
    """Which points are in the picture, and within `tolerance` metres of the nearest surface."""
    x, y = np.floor(camera.xy(points)).astype(int)
    inside = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height) & (points[:, 2] > 0)
    surface = depth[y * inside, x * inside]
    return inside & ((surface == 0) | (points[:, 2] - surface < tolerance))


def render(
    dog: Dog, camera: Camera, texture: np.ndarray = CLAY, light: Light | None = None, evened: bool = False
) -> Rendering:
    """Render a dog that is already in the camera's frame; `framed` puts it there. See `painted` for `evened`."""
    d = texture.shape[1] if texture.ndim == 5 else 0
    if d < 2 or texture.shape != (len(dog.body.faces), d, d, d, 3):
        raise InputError(f"texture: expected shape (4848, d, d, d, 3), got {texture.shape}")
    points, body = dog.points(), dog.body
    image, parts, depth = painted(points, body, camera, texture, light or Light(), evened)
    joints = points[N_VERTICES:]
    visible = in_view(joints, dog.scale * see_through(body)[N_VERTICES:], depth, camera)
    return Rendering(image, camera.project(joints), joints, visible, parts, depth)


def smooth(
    dog: Dog, camera: Camera, texture: np.ndarray = CLAY, samples: int = 2, behind: Picture | None = None
) -> Picture:
    """An anti-aliased picture of the dog on white, or on the picture `behind`."""
    large = render(dog, camera.enlarged(samples), texture, evened=True)
    empty = large.parts == 0
    large.image[empty] = 255 if behind is None else behind.repeat(samples, 0).repeat(samples, 1)[empty]
    return np.array(Image.fromarray(large.image).reduce(samples))


def portrait(
    dog: Dog, texture: np.ndarray = CLAY, azimuth: float = 1.1, elevation: float = 0.15, size: int = 320
) -> Picture:
    """A picture of an upright dog from a camera that orbits it. Angles are as in `view`."""
    camera = Camera.centred(size, size * 4 // 5)
    return smooth(framed(dog, camera, view(azimuth, elevation), 0.94), camera, texture)
