"""Rebuild assets/body.npz from the artist's dog in the dm_control wheel (Apache-2.0).

pip download --no-deps dm_control==1.0.54
python tools/build_body.py dm_control-1.0.54-py3-none-any.whl
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import rig
from controls import control_fields
from remesh import remesh
from surface import EYE, close_jaw, half_surface, read_skin

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, BREEDS, BUILD_CONTROLS
from rgbtdog_lib.body.skeleton import MIRROR_JOINTS, MIRROR_PARTS, J
from rgbtdog_lib.body.template import Body, principal_components
from rgbtdog_lib.store.files import ASSETS


def sizing(points: np.ndarray) -> np.ndarray:
    """Relative edge length: shorter where the body is thin, and around the eyes."""
    x, y, z = points.T
    legs = np.interp(z, [0.03, 0.1, 0.25, 0.36], [0.58, 0.62, 0.7, 1])
    head = np.interp(z + 0.6 * x, [0.72, 0.85, 0.92, 0.95], [1, 0.52, 0.5, 0.4])
    tail = np.where((z > 0.3) & (y < 0.03), np.interp(x, [-0.4, -0.34], [0.46, 1]), 1)
    eye = np.interp(np.linalg.norm(points - EYE, axis=1), [0.015, 0.04, 0.2], [0.28, 0.52, 1.5])
    return np.min([legs, head, tail, eye], 0)


def assemble(half: np.ndarray, half_faces: np.ndarray) -> Body:
    """Rig the left half, mirror it, and build the shape space."""
    ear = (rig.owners(half) == J["LeftEar"])[:, None]  # its thin edge comes out of the volume ragged
    half = np.where(ear, rig.diffuse(half, half_faces, half, np.full(len(half), 0.0035)), half)
    weights = rig.skin_weights(half, half_faces)
    parts, uv = rig.face_parts(half, half_faces, weights), rig.uv_charts(half, half_faces, weights)
    off_rim = half[:, 1] != 0
    twin = np.where(off_rim, len(half) + np.cumsum(off_rim) - 1, np.arange(len(half)))
    mirror = np.concatenate([twin, np.flatnonzero(off_rim), 2426 + MIRROR_JOINTS])
    vertices = np.concatenate([half, half[off_rim] * [1, -1, 1]])
    faces = np.concatenate([half_faces, twin[half_faces][:, ::-1]])
    weights = np.concatenate([weights, weights[off_rim][:, MIRROR_JOINTS]])
    joints = rig.joints()
    fields = control_fields(vertices, faces, joints, weights)
    controls = np.stack([fields[name] for name in BUILD_CONTROLS])
    controls = (controls + controls[:, mirror] * [1, -1, 1]) / 2
    hound = np.concatenate([vertices, joints]) - joints[0]
    breeds = hound + np.tensordot([breed.controls for breed in BREEDS.values()], controls, 1)
    mean, components = principal_components(breeds)
    return Body(
        template=mean,
        directions=np.concatenate([components, controls, np.zeros((len(ADDED_CONTROLS), *mean.shape))]),  # not saved
        faces=faces,
        weights=np.concatenate([weights, np.eye(43)]),
        parts=np.concatenate([parts, MIRROR_PARTS[parts]]),
        uv=np.concatenate([uv, (uv * [1, -1] + [0, 1])[:, ::-1]]),
        mirror=mirror,
        examples=breeds,
    )


if __name__ == "__main__":
    source, source_faces, bones = read_skin(Path(sys.argv[1]))
    dense = half_surface(close_jaw(source, bones["jaw"]), source_faces)
    assemble(*remesh(*dense, sizing, 2426)).save(ASSETS / "body.npz")
