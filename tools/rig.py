"""Give the left half of the template its joints, skinning weights, part labels and UV charts."""

from __future__ import annotations

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve
from surface import EAR_AXES, EAR_BASE, EYE

from rgbtdog_lib.body.skeleton import JOINTS, MIRROR_JOINTS, PARENTS, PARTS, TAIL, J

# Joint position, then the radius of the flesh on the bone that starts there, and that flesh's part.
BONES = {
    "Root": ((-0.30, 0, 0.49), 0.085, "torso"),
    "Spine01": ((-0.15, 0, 0.495), 0.12, "torso"),
    "Spine02": ((0.01, 0, 0.48), 0.135, "torso"),
    "LeftShoulder": ((0.125, 0.04, 0.525), 0.036, "torso"),
    "LeftArm": ((0.19, 0.06, 0.425), 0.046, "left_front_upper"),
    "LeftForeArm": ((0.14, 0.068, 0.295), 0.027, "left_front_lower"),
    "LeftWrist": ((0.143, 0.056, 0.10), 0.025, "left_front_pastern"),
    "LeftHand": ((0.17, 0.053, 0.032), 0.025, "left_front_paw"),
    "LeftFinger": ((0.208, 0.053, 0.012), 0, ""),
    "Neck01": ((0.165, 0, 0.50), 0.085, "neck"),
    "Neck02": ((0.20, 0, 0.55), 0.075, "neck"),
    "Neck03": ((0.23, 0, 0.595), 0.07, "neck"),
    "Neck04": ((0.257, 0, 0.637), 0.066, "neck"),
    "Head": ((0.288, 0, 0.68), 0.068, "head"),
    "Nose": ((0.463, 0, 0.668), 0, ""),
    "LeftEar": (EAR_BASE + np.array([0.012, 0, 0.009]) @ EAR_AXES, 0, "left_ear"),
    "LeftEarEnd": (EAR_BASE + np.array([0.082, 0, -0.003]) @ EAR_AXES, 0, ""),
    "LeftLeg": ((-0.325, 0.058, 0.455), 0.068, "left_hind_upper"),
    "LeftLowerLeg": ((-0.345, 0.078, 0.285), 0.048, "left_hind_lower"),
    "LeftAnkle": ((-0.53, 0.073, 0.17), 0.036, "left_hind_hock"),
    "LeftFoot": ((-0.54, 0.08, 0.036), 0.036, "left_hind_paw"),
    "LeftToe": ((-0.498, 0.081, 0.012), 0, ""),
    "TailBase": ((-0.378, 0, 0.495), 0.02, "tail"),
    "Tail1": ((-0.421, 0, 0.461), 0.02, "tail"),
    "Tail2": ((-0.462, 0, 0.424), 0.02, "tail"),
    "Tail3": ((-0.504, 0, 0.389), 0.02, "tail"),
    "Tail4": ((-0.549, 0, 0.355), 0.02, "tail"),
    "Tail5": ((-0.601, 0, 0.333), 0.02, "tail"),
    "Tail6": ((-0.657, 0, 0.327), 0.02, "tail"),
    "TailEnd": ((-0.715, 0, 0.336), 0, ""),
}
CHILD = np.array([np.append(np.flatnonzero(j == PARENTS), j)[0] for j in range(43)])
CHILD[J["Spine02"]] = J["Neck01"]


def joints() -> np.ndarray:
    positions = np.zeros((43, 3))
    for name, (position, _, _) in BONES.items():
        positions[MIRROR_JOINTS[J[name]]] = np.multiply(position, [1, -1, 1])
        positions[J[name]] = position
    return positions


def owners(points: np.ndarray) -> np.ndarray:
    """The bone that each point of the left half belongs to: the nearest, in units of its radius."""
    start = joints()
    bone = start[CHILD] - start
    offset = points[:, None] - start
    along = np.clip((offset * bone).sum(-1) / ((bone**2).sum(-1) + 1e-12), 0, 1)
    radius = np.array([BONES.get(name, (0, 0))[1] for name in JOINTS])
    distance = np.linalg.norm(offset - along[..., None] * bone, axis=-1)
    owner = (distance / (radius + 1e-9)).argmin(1)
    # Within a chain the thicker bone must not reach past the joint: there the nearer one wins.
    for chain in ([0, 1, 2], range(15, 20), range(5, 8), range(26, 29)):
        members = np.isin(owner, chain)
        owner[members] = np.array(chain)[distance[members][:, chain].argmin(1)]
    owner[(points - start[J["Head"]]) @ [0.84, 0, 0.54] > -0.008] = J["Head"]
    ear = (points - EAR_BASE) @ EAR_AXES.T
    owner[(ear[:, 0] > 0.011) & (abs(ear[:, 1]) < 0.04) & (abs(ear[:, 2]) < 0.022)] = J["LeftEar"]
    return owner


def diffuse(vertices: np.ndarray, faces: np.ndarray, values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Blur per-vertex values along the surface, over about `reach` metres at each vertex."""
    mass = sparse.diags(igl.massmatrix(vertices, faces).diagonal() / reach**2)
    return spsolve((mass - igl.cotmatrix(vertices, faces)).tocsc(), mass @ values)


def skin_weights(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(vertex, 43) weights on at most four joints, shared evenly between the sides on the midline."""
    owner = owners(vertices)
    reach = np.full(43, 0.028)
    reach[[0, 1, 2]], reach[5:8], reach[26:29], reach[TAIL] = 0.035, 0.011, 0.013, 0.012
    reach[25] = 0.026
    reach[15:19], reach[J["Head"]], reach[J["LeftEar"]] = 0.02, 0.016, 0.004
    near_ear = np.linalg.norm(vertices - EAR_BASE, axis=1) < 0.05
    weights = diffuse(vertices, faces, np.eye(43)[owner], np.where(near_ear, 0.004, reach[owner]))
    sided = np.arange(43) != MIRROR_JOINTS
    weights[:, sided] *= np.clip(vertices[:, 1:2] / 0.03, 0, 1)
    weights = np.maximum(weights - np.maximum(np.sort(weights, 1)[:, -5:-4], 0.005), 0)
    return weights / weights.sum(1, keepdims=True)


def face_parts(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    names = [BONES.get(name, (0, 0, ""))[2] for name in JOINTS]
    votes = weights[faces].mean(1) @ np.equal.outer(names, PARTS)
    parts, centres = votes.argmax(1), vertices[faces].mean(1)
    snout = centres[:, 0] - 0.35 * (centres[:, 2] - 0.7) > 0.385
    parts[snout & (parts == PARTS.index("head"))] = PARTS.index("muzzle")
    parts[np.linalg.norm(centres - EYE, axis=1) < 0.0145] = PARTS.index("left_eye")
    return parts.astype(np.uint8)


def _flatten(vertices: np.ndarray, faces: np.ndarray, view: np.ndarray) -> np.ndarray:
    """(face, 3, 2) corners of a chart, unfolded as rigidly as possible and turned to match `view`."""
    used, local = np.unique(faces, return_inverse=True)
    points, local = vertices[used], local.reshape(-1, 3)
    rim, *holes = sorted(map(np.array, igl.boundary_loop_all(local)), key=len, reverse=True)
    for hole in holes:  # where the ear was: cap it for now
        cap = np.column_stack([np.roll(hole, -1), hole, np.full(len(hole), len(points))])
        points, local = np.vstack([points, points[hole].mean(0)]), np.vstack([local, cap])
    # Tutte's embedding, each point at the mean of its neighbours, is a start with no folds.
    links = igl.adjacency_matrix(local).astype(float)
    inner = ~np.isin(np.arange(len(points)), rim)
    system = sparse.eye(len(points)) - sparse.diags(inner / links.sum(1).A1) @ links
    flat = np.zeros((len(points), 2))
    flat[rim] = igl.map_vertices_to_circle(points, rim)
    flat = np.ascontiguousarray(spsolve(system.tocsc(), flat))
    solver = igl.slim_precompute(
        points, local, flat, igl.MappingEnergyType.SYMMETRIC_DIRICHLET, np.zeros(0, np.int32), np.zeros((0, 2)), 0.0
    )
    flat = igl.slim_solve(solver, 400)
    flat -= flat.mean(0)
    left, _, right = np.linalg.svd(flat.T @ (points @ view.T))
    flat = flat @ left @ right
    return (flat - flat.min(0))[local[: len(faces)]]


def uv_charts(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(face, 3, 2) coordinates in the atlas's top half: the flank, the underside, two ear faces."""
    normals = igl.per_vertex_normals(vertices, faces)
    x, y, z = vertices.T
    between = np.minimum(x + 0.41, 0.2 - x) / 0.03
    belly = np.minimum(np.minimum(between, (0.052 - y) / 0.015), (0.42 - z) / 0.03)
    inner = np.where((z < 0.37) & (y > 0.025), -3 * normals[:, 1], -1)
    under = diffuse(vertices, faces, np.clip(np.maximum(belly, inner), -1, 1), np.full(len(x), 0.008))
    chart = (under[faces].mean(1) > 0).astype(int)
    ear = weights[faces, J["LeftEar"]].mean(1) > 0.5
    chart[ear] = 2 + (normals[faces[ear]].mean(1) @ EAR_AXES[2] > 0)
    neighbours = igl.triangle_triangle_adjacency(faces)[0]
    a, b = np.repeat(np.arange(len(faces)), 3)[neighbours.ravel() >= 0], neighbours[neighbours >= 0]
    for _ in range(3):  # stray islands join the chart around them
        same = chart[a] == chart[b]
        island = connected_components(sparse.coo_matrix((np.ones(same.sum()), (a[same], b[same])), (len(faces),) * 2))[
            1
        ]
        stray = (np.bincount(island)[island[a]] < 15) & ~same
        chart[a[stray]] = chart[b[stray]]
    side, ear_view = np.array([[1.0, 0, 0], [0, 0, -1]]), np.stack([EAR_AXES[1], -EAR_AXES[0]])
    boxes = [(0.01, 0.01, 0.66, 0.48), (0.68, 0.17, 0.31, 0.32), (0.72, 0.02, 0.11, 0.13), (0.85, 0.02, 0.11, 0.13)]
    uv = np.zeros((len(faces), 3, 2))
    for index, (view, box) in enumerate(zip([side, side, ear_view, ear_view], boxes)):
        flat = _flatten(vertices, faces[chart == index], view)
        uv[chart == index] = box[:2] + flat * (box[2:] / flat.max((0, 1))).min()
    return uv
