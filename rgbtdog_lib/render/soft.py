"""The kernels of Liu and others' soft silhouette, and of its gradient. `differentiable.py` is their interface.

Each face covers a pixel with the chance sigmoid(x), where x is their squared distance over sigma: positive inside
the face, and negative outside. The pixel is clear if no face covers it. Only pixels near a face are visited.
"""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.body.compiled import compiled
from rgbtdog_lib.render.camera import NEAR

REACH = np.log(9999)  # the x below which a face is ignored: a chance of 1 in 10,000, as PyTorch3D advises
COVERED = 1e-5  # a pixel that is less likely than this to be clear has no gradient worth finding


@compiled
def _corners(points: np.ndarray, face: np.ndarray) -> tuple:
    """The face's three x and three y, in pixels."""
    i, j, k = face[0], face[1], face[2]
    return (points[i, 0], points[j, 0], points[k, 0]), (points[i, 1], points[j, 1], points[k, 1])


@compiled
def _near_pixels(points: np.ndarray, face: np.ndarray, sigma: float, shape: tuple) -> tuple:
    """The rows and the columns within the face's reach. None, if it is behind the camera."""
    xs, ys = _corners(points, face)
    radius = np.sqrt(REACH * sigma)
    top, bottom = max(min(ys) - radius + 0.5, 0.0), min(max(ys) + radius + 0.5, shape[0])
    left, right = max(min(xs) - radius + 0.5, 0.0), min(max(xs) + radius + 0.5, shape[1])
    if not (min(points[face[0], 2], points[face[1], 2], points[face[2], 2]) > NEAR and top < bottom and left < right):
        return range(0), range(0)
    return range(int(top), int(bottom)), range(int(left), int(right))


@compiled
def _nearest_edge(xs: tuple, ys: tuple, x: float, y: float) -> tuple:
    """For a point: +1 inside or -1 outside; the nearest edge, how far along it, and the way from there to the point."""
    best, turns = (0, 0.0, np.inf, np.inf), 0
    for edge in range(3):
        end = (edge + 1) % 3
        along_x, along_y = xs[end] - xs[edge], ys[end] - ys[edge]
        to_x, to_y = x - xs[edge], y - ys[edge]
        turns += along_x * to_y > along_y * to_x
        share = min(max((to_x * along_x + to_y * along_y) / (along_x**2 + along_y**2 + 1e-12), 0.0), 1.0)
        gap_x, gap_y = to_x - share * along_x, to_y - share * along_y
        if gap_x**2 + gap_y**2 < best[2] ** 2 + best[3] ** 2:
            best = (edge, share, gap_x, gap_y)
    area = (xs[1] - xs[0]) * (ys[2] - ys[0]) - (xs[2] - xs[0]) * (ys[1] - ys[0])
    inside = (turns == 3 and area > 0) or (turns == 0 and area < 0)  # on the same side of every edge
    return (1.0 if inside else -1.0), best


@compiled
def clearness(points: np.ndarray, faces: np.ndarray, sigma: float, height: int, width: int) -> np.ndarray:
    """The chance that each pixel is clear. `points` are (pixel x, pixel y, depth); `sigma` is in squared pixels."""
    clear = np.ones((height, width))
    for face in faces:
        xs, ys = _corners(points, face)
        rows, columns = _near_pixels(points, face, sigma, clear.shape)
        for row in rows:
            for column in columns:
                if clear[row, column] > COVERED:
                    side, (_, _, gap_x, gap_y) = _nearest_edge(xs, ys, column + 0.5, row + 0.5)
                    x = side * (gap_x**2 + gap_y**2) / sigma
                    if x > -REACH:
                        clear[row, column] /= 1 + np.exp(x)
    return clear


@compiled
def slopes(points: np.ndarray, faces: np.ndarray, sigma: float, clear: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The gradient by `points` of the sum of `wanted` times the silhouette, which is 1 - `clear`.

    The silhouette's derivative by one face's x is clear · sigmoid(x). The nearest point of the face is a mix of one
    edge's two ends, so moving an end along the gap shortens the gap by that end's share.
    """
    gradient = np.zeros_like(points)
    for face in faces:
        xs, ys = _corners(points, face)
        rows, columns = _near_pixels(points, face, sigma, clear.shape)
        for row in rows:
            for column in columns:
                if clear[row, column] > COVERED:
                    side, (edge, share, gap_x, gap_y) = _nearest_edge(xs, ys, column + 0.5, row + 0.5)
                    x = side * (gap_x**2 + gap_y**2) / sigma
                    if x > -REACH:
                        by_x = wanted[row, column] * clear[row, column] / (1 + np.exp(-x))
                        by_gap = by_x * side * 2 / sigma
                        for end, weight in ((face[edge], 1 - share), (face[(edge + 1) % 3], share)):
                            gradient[end, 0] -= weight * by_gap * gap_x
                            gradient[end, 1] -= weight * by_gap * gap_y
    return gradient
