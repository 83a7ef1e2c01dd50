"""A z-buffer rasteriser, and the kernels that turn its fragments into colours."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rgbtdog_lib.body.compiled import compiled, inlined
from rgbtdog_lib.render.camera import NEAR


class Fragments(NamedTuple):
    """What each pixel sees."""

    face: Int[np.ndarray, "height width"]  # the nearest face at each pixel's centre, or -1
    bary: Float[np.ndarray, "height width 3"]  # the point of that face, corrected for perspective
    depth: Float[np.ndarray, "height width"]  # its z in metres, or 0


@inlined
def _trilinear(cubes: np.ndarray, d: int, f: Any, a: Any, b: Any, c: Any) -> tuple:
    """Face f's colour at barycentric (a, b, c), in single precision throughout."""
    top, one = np.float32(d - 1.001), np.float32(1)
    a, b, c = abs(a) * top, abs(b) * top, abs(c) * top
    i, j, k = np.int32(a), np.int32(b), np.int32(c)
    a, b, c, first = a - np.float32(i), b - np.float32(j), c - np.float32(k), ((f * d + i) * d + j) * d + k
    red = green = blue = np.float32(0)
    for step in range(4):
        weight = (a if step & 2 else one - a) * (b if step & 1 else one - b)
        at, near, far = np.uint64(3 * (first + (step >> 1) * d * d + (step & 1) * d)), weight * (one - c), weight * c
        red += near * cubes[at] + far * cubes[at + np.uint64(3)]
        green += near * cubes[at + np.uint64(1)] + far * cubes[at + np.uint64(4)]
        blue += near * cubes[at + np.uint64(2)] + far * cubes[at + np.uint64(5)]
    return red, green, blue


@compiled
def _draw(
    points: np.ndarray, faces: np.ndarray, cull: bool, ids: np.ndarray, labels: np.ndarray, depth: np.ndarray,
    values: np.ndarray, cubes: np.ndarray | None, d: int, light: np.ndarray,
) -> None:  # fmt: skip
    """Give each pixel the id, depth and value of its nearest face: lit colour if there are `cubes`, else the
    barycentric coordinates. Each row of a triangle is one span, between its long edge and one of the short ones."""
    height, width = depth.shape
    labels, depth, values, single = labels.reshape(-1), depth.reshape(-1), values.reshape(-1), np.float32
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        x0, x1, x2 = points[i, 0] - 0.5, points[j, 0] - 0.5, points[k, 0] - 0.5
        y0, y1, y2 = points[i, 1] - 0.5, points[j, 1] - 0.5, points[k, 1] - 0.5
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if abs(area) < 1e-9 or (cull and area > 0) or min(points[i, 2], points[j, 2], points[k, 2]) <= NEAR:
            continue
        w0, w1, w2 = 1 / (area * points[i, 2]), 1 / (area * points[j, 2]), 1 / (area * points[k, 2])
        da, db, dc = single((y1 - y2) * w0), single((y2 - y0) * w1), single((y0 - y1) * w2)
        if cubes is not None:  # the light at the three corners, read once and not for each pixel
            reds = light[i, 0], light[j, 0], light[k, 0]
            greens = light[i, 1], light[j, 1], light[k, 1]
            blues = light[i, 2], light[j, 2], light[k, 2]
        top, middle, bottom = (y0, x0), (y1, x1), (y2, x2)
        top, middle = (top, middle) if top[0] <= middle[0] else (middle, top)
        middle, bottom = (middle, bottom) if middle[0] <= bottom[0] else (bottom, middle)
        top, middle = (top, middle) if top[0] <= middle[0] else (middle, top)
        for y in range(max(0, int(np.ceil(top[0]))), min(height, int(np.ceil(bottom[0])))):
            start, end = (top, middle) if y < middle[0] else (middle, bottom)
            short = start[1] + (y - start[0]) * (end[1] - start[1]) / (end[0] - start[0])
            long = top[1] + (y - top[0]) * (bottom[1] - top[1]) / (bottom[0] - top[0])
            x, stop = max(0, int(np.ceil(min(short, long)))), min(width, int(np.ceil(max(short, long))))
            # Barycentric coordinates over depth are linear on the screen.
            a = single(((x1 - x) * (y2 - y) - (x2 - x) * (y1 - y)) * w0)
            b = single(((x2 - x) * (y0 - y) - (x0 - x) * (y2 - y)) * w1)
            c = single(((x0 - x) * (y1 - y) - (x1 - x) * (y0 - y)) * w2)
            for pixel in range(y * width + x, y * width + stop):
                z, at = single(1) / (a + b + c), np.uint64(pixel)
                if depth[at] == 0 or z < depth[at]:
                    depth[at], labels[at], value = z, ids[f], (a * z, b * z, c * z)
                    if cubes is not None:
                        red, green, blue = _trilinear(cubes, d, f, value[0], value[1], value[2])
                        red *= z * (a * reds[0] + b * reds[1] + c * reds[2])
                        green *= z * (a * greens[0] + b * greens[1] + c * greens[2])
                        blue *= z * (a * blues[0] + b * blues[1] + c * blues[2])
                        value = (min(red, single(255)), min(green, single(255)), min(blue, single(255)))
                    at *= np.uint64(3)
                    values[at], values[at + np.uint64(1)], values[at + np.uint64(2)] = value
                a, b, c = a + da, b + db, c + dc


def rasterise(
    points: Float[np.ndarray, "vertex 3"], faces: np.ndarray, height: int, width: int, cull: bool = True
) -> Fragments:
    """Draw triangles whose corners are (pixel x, pixel y, depth). `cull` skips those facing away."""
    face, depth = np.full((height, width), -1, np.int32), np.zeros((height, width), np.float32)
    bary, unlit = np.zeros((height, width, 3), np.float32), np.zeros((1, 3), np.float32)
    _draw(points, faces, cull, np.arange(len(faces)), face, depth, bary, None, 0, unlit)
    return Fragments(face, bary, depth)


def paint(
    points: Float[np.ndarray, "vertex 3"], faces: np.ndarray, height: int, width: int,
    parts: np.ndarray, texture: np.ndarray, light: Float[np.ndarray, "vertex 3"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The same in one pass to an 8-bit picture, the texture times each vertex's RGB `light`; parts; and depth."""
    image, labels = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    depth, cubes = np.zeros((height, width), np.float32), np.ascontiguousarray(texture, np.float32).reshape(-1)
    _draw(
        points, faces, True, parts, labels, depth, image, cubes, texture.shape[1], (255.99 * light).astype(np.float32)
    )
    return image, labels, depth


@compiled
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> Float[np.ndarray, "vertex 3"]:
    """Unit vectors: the mean of the faces' normals, weighted by their areas."""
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
def read_cubes(texture: np.ndarray, face: np.ndarray, bary: np.ndarray) -> Float[np.ndarray, "height width 3"]:
    """A per-face texture's unlit colour at each fragment."""
    colour, cubes = np.zeros(bary.shape, np.float32), texture.reshape(-1)
    for y, x in np.ndindex(face.shape):
        if face[y, x] >= 0:
            colour[y, x] = _trilinear(cubes, texture.shape[1], face[y, x], bary[y, x, 0], bary[y, x, 1], bary[y, x, 2])
    return colour
