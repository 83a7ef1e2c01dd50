"""Turn the artist's dog in the dm_control wheel into the left half of a closed-mouthed surface."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import igl
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

VOXEL = 0.0025  # metres
EYE, EYE_RADIUS = np.array([0.3625, 0.0265, 0.7035]), 0.0125
EAR_BASE = np.array([0.301, 0.043, 0.729])
EAR_AXES = np.linalg.qr(np.array([[0, 0.42, 0.9], [-0.76, 0.58, -0.27], [0.65, 0.68, -0.32]]).T)[0].T
EAR_AXES *= np.sign(EAR_AXES[:, 1:2])  # rows: base to tip, across, and out of the opening


def read_skin(wheel: Path) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Vertices, faces and each bone's weights from MuJoCo's binary skin format."""
    file = io.BytesIO(zipfile.ZipFile(wheel).read("dm_control/suite/dog_assets/dog_skin.skn"))

    def take(dtype: str, count: int) -> np.ndarray:
        return np.frombuffer(file.read(4 * count), dtype)

    n_vertices, n_uv, n_faces, n_bones = take("<i4", 4)
    vertices = take("<f4", 3 * n_vertices).reshape(-1, 3).astype(float)
    take("<f4", 2 * n_uv)
    faces = take("<i4", 3 * n_faces).reshape(-1, 3).astype(np.int64)
    weights = {}
    for _ in range(n_bones):
        name = file.read(40).split(b"\0")[0].decode()
        take("<f4", 7)
        ids = take("<i4", take("<i4", 1)[0])
        weights[name] = np.bincount(ids, take("<f4", len(ids)), n_vertices)
    total = sum(weights.values())
    return vertices, faces, {name: weight / total for name, weight in weights.items()}


def close_jaw(vertices: np.ndarray, jaw: np.ndarray) -> np.ndarray:
    hinge = np.array([0.315, 0, 0.648])
    turn = Rotation.from_rotvec(np.outer(jaw, [0, -np.radians(15), 0]))
    closed = turn.apply(vertices - hinge) + hinge
    closed[:, 0] += 0.017 * jaw
    return closed


def ear_flap(points: np.ndarray) -> np.ndarray:
    """Which points lie in a cupped leaf. The artist's ears are too rolled to fold or hang."""
    along, across, out = np.moveaxis((points - EAR_BASE) @ EAR_AXES.T, -1, 0)
    width = np.interp(along, [-0.02, 0, 0.02, 0.045, 0.07, 0.088], [0.02, 0.028, 0.032, 0.028, 0.018, 0.005])
    sheet = abs(out + 0.003 - 7 * across**2) < np.interp(along, [0, 0.03], [0.007, 0.0048])
    return sheet & (abs(across) < width) & (along > -0.02) & (along < 0.088)


def half_surface(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Resample through a volume, which seals the lips and toes, and adds eyeballs."""
    origin = np.array([-0.76, 0, -0.015])
    shape = (np.array([1.25, 0.125, 0.845]) / VOXEL).astype(int)
    grid = origin + VOXEL * np.moveaxis(np.indices(shape), 0, -1)
    x, _, z = np.moveaxis(grid, -1, 0)
    inside = igl.fast_winding_number(vertices, faces, grid.reshape(-1, 3)).reshape(shape) > 0.5
    inside |= np.linalg.norm(grid - EYE, axis=-1) < EYE_RADIUS

    def grown(solid: np.ndarray, radius: float) -> np.ndarray:
        return ndimage.distance_transform_edt(~solid, VOXEL) <= radius

    earless = grown(~grown(~inside, 0.03), 0.031)
    inside &= earless | (z < 0.675) | (x > 0.33)
    creased = (z < 0.06) | ((x > 0.25) & (z > 0.6) & ((z < 0.69) | (x < 0.33)))
    inside |= ~grown(~grown(inside, 0.014), 0.014) & creased
    inside |= grown(inside & (x < -0.43) & (z > 0.3), 0.003)  # the tail must outlast the smoothing
    inside |= ear_flap(grid)
    inside |= ndimage.binary_fill_holes(np.concatenate([inside[:, ::-1], inside], 1))[:, shape[1] :]
    field = ndimage.gaussian_filter(inside.astype(np.float32), 1.3, mode="mirror")
    points, triangles, _, _ = marching_cubes(field, 0.5, gradient_direction="ascent")
    return origin + VOXEL * points.astype(float), triangles.astype(np.int64)
