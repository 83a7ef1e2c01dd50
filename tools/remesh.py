"""Remesh half of a symmetric surface into even triangles with an exact vertex count.

The half is a disc whose rim lies in the plane y = 0. Edges are collapsed shortest first, measured
against a local target size; flips and tangential smoothing then even out the triangles.
"""

from __future__ import annotations

import heapq
from typing import Callable

import igl
import numpy as np

Sizing = Callable[[np.ndarray], np.ndarray]  # (n, 3) positions to (n,) relative edge lengths


def _normals(corners: np.ndarray) -> np.ndarray:
    cross = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return cross / (np.linalg.norm(cross, axis=1, keepdims=True) + 1e-20)


def _on_rim(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(len(vertices)), igl.boundary_loop(faces))


def collapse(vertices: np.ndarray, faces: np.ndarray, sizing: Sizing, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Collapse edges until the mirrored whole would have `count` vertices."""
    vertices, faces, size = vertices.copy(), faces.copy(), sizing(vertices)
    rim = _on_rim(vertices, faces)
    around: list[set[int]] = [set() for _ in vertices]
    for index, face in enumerate(faces.tolist()):
        for corner in face:
            around[corner].add(index)

    def ring(vertex: int) -> set[int]:
        return set(faces[list(around[vertex])].ravel().tolist()) - {vertex}

    def cost(a: int, b: int) -> float:
        return float(np.linalg.norm(vertices[a] - vertices[b]) / (size[a] + size[b]))

    heap = [(cost(a, b), a, b) for a, b in igl.edges(faces).tolist()]
    heapq.heapify(heap)
    total = 2 * len(vertices) - rim.sum()
    while total > count:
        length, a, b = heapq.heappop(heap)
        shared = around[a] & around[b]
        if not shared or length != cost(a, b):
            continue
        if rim[b]:
            a, b = b, a
        removed = 1 if rim[b] else 2
        pinches = len(ring(a) & ring(b)) != len(shared) or (rim[b] and len(shared) == 2)
        if pinches or total - removed < count:
            continue
        target = vertices[a] if rim[a] != rim[b] else (vertices[a] + vertices[b]) / 2
        kept = faces[list((around[a] | around[b]) - shared)]
        moved = np.where(((kept == a) | (kept == b))[..., None], target, vertices[kept])
        if ((_normals(moved) * _normals(vertices[kept])).sum(1) < 0.1).any():
            continue
        for index in shared:
            for corner in faces[index]:
                around[corner].discard(index)
        for index in around[b]:
            faces[index][faces[index] == b] = a
        around[a] |= around[b]
        around[b] = set()
        vertices[a], size[a], total = target, (size[a] + size[b]) / 2, total - removed
        for other in ring(a):
            heapq.heappush(heap, (cost(a, other), a, other))
    used, faces = np.unique(faces[sorted(set().union(*around))], return_inverse=True)
    return vertices[used], faces.reshape(-1, 3)


def _flip(vertices: np.ndarray, faces: np.ndarray, rim: np.ndarray) -> None:
    """Flip, in place, edges whose two opposite angles add to more than a straight one."""
    owner = {(f[k], f[k - 2]): (i, f[k - 1]) for i, f in enumerate(faces.tolist()) for k in range(3)}
    touched: set[int] = set()
    for (a, b), (first, c) in owner.items():
        second, d = owner.get((b, a), (-1, -1))
        if second < 0 or touched & {a, b, c, d} or (c, d) in owner or (rim[c] and rim[d]):
            continue
        arms = vertices[[a, b, a, b]] - vertices[[c, c, d, d]]
        arms /= np.linalg.norm(arms, axis=1, keepdims=True)
        if arms[0] @ arms[1] + arms[2] @ arms[3] < -0.02 or (rim[a] and rim[b]):
            flipped = np.array([[a, d, c], [d, b, c]])
            if _normals(vertices[flipped]).prod(0).sum() > 0.3:
                faces[[first, second]] = flipped
                touched |= {a, b, c, d}


def remesh(dense: np.ndarray, dense_faces: np.ndarray, sizing: Sizing, count: int) -> tuple[np.ndarray, np.ndarray]:
    vertices, faces = collapse(dense, dense_faces, sizing, count)
    rim, loop = _on_rim(vertices, faces), igl.boundary_loop(faces)
    for _ in range(25):
        _flip(vertices, faces, rim)
        centres = vertices[faces].mean(1)
        mass = igl.doublearea(vertices, faces).ravel() / sizing(centres) ** 3
        pull, total = np.zeros_like(vertices), np.zeros((len(vertices), 1))
        np.add.at(pull, faces, (centres * mass[:, None])[:, None])
        np.add.at(total, faces, mass[:, None, None])
        step = pull / total - vertices
        normals = igl.per_vertex_normals(vertices, faces)
        step -= normals * (step * normals).sum(1, keepdims=True)
        step[loop] = 0.3 * (vertices[np.roll(loop, 1)] + vertices[np.roll(loop, -1)] - 2 * vertices[loop])
        vertices = igl.point_mesh_squared_distance(vertices + 0.6 * step, dense, dense_faces)[2]
        vertices[rim, 1] = 0
    return vertices, faces
