"""A z-buffer rasteriser, and the kernels that turn its fragments into colours."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.compiled import compiled
from rgbtdog_lib.render.camera import NEAR


class Fragments(NamedTuple):
    face: Int[np.ndarray, "height width"]  # the nearest face at each pixel's centre, or -1
    bary: Float[np.ndarray, "height width 3"]  # the point of that face, corrected for perspective
    depth: Float[np.ndarray, "height width"]  # its z in metres, or 0


@compiled
def _rasterise(points: np.ndarray, faces: np.ndarray, height: int, width: int, cull: bool) -> tuple:
    face = np.full((height, width), -1, np.int32)
    bary, depth = np.zeros((height, width, 3), np.float32), np.zeros((height, width), np.float32)
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        x0, x1, x2 = points[i, 0] - 0.5, points[j, 0] - 0.5, points[k, 0] - 0.5
        y0, y1, y2 = points[i, 1] - 0.5, points[j, 1] - 0.5, points[k, 1] - 0.5
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if area == 0 or (cull and area > 0) or min(points[i, 2], points[j, 2], points[k, 2]) <= NEAR:
            continue
        left, right = max(0, int(np.ceil(min(x0, x1, x2)))), min(width - 1, int(np.floor(max(x0, x1, x2))))
        top, bottom = max(0, int(np.ceil(min(y0, y1, y2)))), min(height - 1, int(np.floor(max(y0, y1, y2))))
        w0, w1, w2, inverse = 1 / points[i, 2], 1 / points[j, 2], 1 / points[k, 2], 1 / area
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                a = ((x1 - x) * (y2 - y) - (x2 - x) * (y1 - y)) * inverse
                b = ((x2 - x) * (y0 - y) - (x0 - x) * (y2 - y)) * inverse
                c = 1 - a - b
                if min(a, b, c) >= -1e-9:
                    z = 1 / (a * w0 + b * w1 + c * w2)
                    if face[y, x] < 0 or z < depth[y, x]:
                        face[y, x], depth[y, x] = f, z
                        bary[y, x, 0], bary[y, x, 1], bary[y, x, 2] = a * w0 * z, b * w1 * z, c * w2 * z
    return face, bary, depth


def rasterise(
    points: Float[np.ndarray, "vertex 3"], faces: np.ndarray, height: int, width: int, cull: bool = True
) -> Fragments:
    """Draw triangles whose corners are (pixel x, pixel y, depth). `cull` skips those facing away."""
    return Fragments(*_rasterise(points, faces, height, width, cull))


@compiled
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> Float[np.ndarray, "vertex 3"]:
    normals = np.zeros_like(vertices)
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            part = (vertices[j, b] - vertices[i, b]) * (vertices[k, c] - vertices[i, c])
            part -= (vertices[j, c] - vertices[i, c]) * (vertices[k, b] - vertices[i, b])
            normals[i, a] += part
            normals[j, a] += part
            normals[k, a] += part
    for i in range(len(normals)):
        scale = 1 / np.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2 + 1e-30)
        for a in range(3):
            normals[i, a] *= scale
    return normals


@compiled
def _trilinear(cubes: np.ndarray, d: int, f: int, a: float, b: float, c: float) -> tuple[float, float, float]:
    a, b, c = a * (d - 1), b * (d - 1), c * (d - 1)
    i, j, k = min(int(a), d - 2), min(int(b), d - 2), min(int(c), d - 2)
    a, b, c, first = a - i, b - j, c - k, ((f * d + i) * d + j) * d + k
    red = green = blue = 0.0
    for step, weight in ((0, (1 - a) * (1 - b)), (d, (1 - a) * b), (d * d, a * (1 - b)), (d * d + d, a * b)):
        at, near, far = np.uint64(3 * (first + step)), weight * (1 - c), weight * c
        red += near * cubes[at] + far * cubes[at + np.uint64(3)]
        green += near * cubes[at + np.uint64(1)] + far * cubes[at + np.uint64(4)]
        blue += near * cubes[at + np.uint64(2)] + far * cubes[at + np.uint64(5)]
    return red, green, blue


@compiled
def read_cubes(texture: np.ndarray, face: np.ndarray, bary: np.ndarray) -> Float[np.ndarray, "height width 3"]:
    """A per-face texture's unlit colour at each fragment."""
    colour, cubes = np.zeros(bary.shape, np.float32), texture.reshape(-1)
    for y, x in np.ndindex(face.shape):
        if face[y, x] >= 0:
            colour[y, x] = _trilinear(cubes, texture.shape[1], face[y, x], bary[y, x, 0], bary[y, x, 1], bary[y, x, 2])
    return colour


@compiled
def shade(
    texture: np.ndarray, light: np.ndarray, faces: np.ndarray, parts: np.ndarray, face: np.ndarray, bary: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """8-bit colours, the texture times each vertex's (r, g, b) `light`, and each pixel's part."""
    image, labels = np.zeros(bary.shape, np.uint8), np.zeros(face.shape, np.uint8)
    cubes, d = texture.reshape(-1), texture.shape[1]
    for y in range(face.shape[0]):
        for x in range(face.shape[1]):
            f = face[y, x]
            if f >= 0:
                a, b, c = bary[y, x, 0], bary[y, x, 1], bary[y, x, 2]
                colour, labels[y, x] = _trilinear(cubes, d, f, a, b, c), parts[f]
                i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
                for n in range(3):
                    lit = colour[n] * (a * light[i, n] + b * light[j, n] + c * light[k, n])
                    image[y, x, n] = min(255.0, 255 * lit + 0.5)
    return image, labels
