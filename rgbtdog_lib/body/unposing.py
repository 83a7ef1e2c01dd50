"""Take the size and the carriage out of a standing mesh, so that only its build is left."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.compiled import FIRST_SHAPE
from rgbtdog_lib.body.rig import TRANSLATION, Rig, Vector, angles_of
from rgbtdog_lib.body.skeleton import EARS, PARENTS, TAIL
from rgbtdog_lib.body.template import N_VERTICES, Body

Vertices = Float[np.ndarray, "2426 3"]  # metres

CARRIED = np.append(EARS, TAIL)
# Metres of miss that one unit of any parameter is worth. Small: it only settles what the mesh leaves open.
RESTRAINT = 2e-4


def _rough_pose(vertices: Vertices, body: Body) -> Vector:
    """Each bone of the ears and tail turned as its own vertices have. From rest, a curled tail would not be found."""
    x = np.zeros(FIRST_SHAPE + len(body.directions))
    turns = [Rotation.identity()] * len(PARENTS)
    for joint in CARRIED:
        weights = body.weights[:N_VERTICES, joint] ** 2
        now, before = (p - np.average(p, 0, weights) for p in (vertices, body.template[:N_VERTICES]))
        turns[joint] = Rotation.align_vectors(now, before, weights)[0]
        x[angles_of(np.array([joint]))] = (turns[PARENTS[joint]].inv() * turns[joint]).as_rotvec()
    x[TRANSLATION] = (vertices - Rig.of(body).pose(x)[:N_VERTICES]).mean(0)
    return x


def at_rest(vertices: Vertices, body: Body) -> Vertices:
    """The mesh at scale 1, with its ears and tail as the template has them."""
    rig = Rig.of(body)
    size = FIRST_SHAPE + len(body.directions)
    free = np.concatenate([np.r_[TRANSLATION], angles_of(CARRIED).ravel(), np.r_[FIRST_SHAPE:size]])
    vertices = vertices - vertices.mean(0)
    vertices *= body.template[:N_VERTICES].std(0).sum() / vertices.std(0).sum()  # roughly, from any unit

    def unpacked(unknowns: np.ndarray) -> tuple[Vector, float]:
        x = np.zeros(size)
        x[free] = unknowns[:-1]
        return x, np.exp(unknowns[-1])

    def misses(unknowns: np.ndarray) -> np.ndarray:
        x, scale = unpacked(unknowns)
        return np.append(scale * rig.pose(x)[:N_VERTICES] - vertices, RESTRAINT * unknowns)

    x, scale = unpacked(least_squares(misses, np.append(_rough_pose(vertices, body)[free], 0), method="lm").x)
    # What the model cannot explain is the mesh's own. It is turned back with the bones that carry it.
    own = vertices / scale - rig.pose(x)[:N_VERTICES]
    turns = np.einsum("vj,jab->vab", body.weights[:N_VERTICES], rig.world_rotations(x))
    return rig.rest(x)[:N_VERTICES] + np.linalg.solve(turns, own[..., None])[..., 0]
