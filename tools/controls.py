"""The named shape controls: each a displacement of every vertex and joint, for one unit of it.

As a command, it writes those that every body shares into assets/controls.npz: python tools/controls.py
"""

from __future__ import annotations

import igl
import numpy as np
from rig import BONES, CHILD, diffuse
from surface import EAR_AXES

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, BREEDS
from rgbtdog_lib.body.skeleton import MIRROR_JOINTS, PARENTS, TAIL, J
from rgbtdog_lib.body.template import N_VERTICES, Body
from rgbtdog_lib.store.files import ASSETS, save_arrays

SPINE, NECK, HEAD, EAR = [0, 1, 2], [15, 16, 17, 18], J["Head"], J["LeftEar"]
FLIP = np.array([1, -1, 1])


# A puppy, in units of the other controls for one unit of youth. Three units are about two months old.
PUPPY = {"head_size": 0.9, "skull": 0.35, "muzzle": -0.45, "neck_length": -0.35, "neck_thickness": 0.3}
PUPPY |= {"leg_length": -0.25, "leg_thickness": 0.55, "belly": 0.45, "girth": 0.25, "tail_length": -0.25}


def source_hound(body: Body) -> np.ndarray:
    """The points that the controls were made on: the artist's own dog, on the floor."""
    mean = np.mean([breed.controls for breed in BREEDS.values()], 0)
    return body.shaped(np.append(np.zeros(body.n_beta), -mean)) + BONES["Root"][0]


def control_fields(
    vertices: np.ndarray, faces: np.ndarray, joints: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Displacements (vertex + joint, 3), in metres, of the whole symmetric template."""
    points = np.concatenate([vertices, joints])
    weights = np.concatenate([weights, np.eye(43)])
    x, y, z = points.T
    bone = joints[CHILD] - joints
    axis = bone / (np.linalg.norm(bone, axis=1, keepdims=True) + 1e-12)
    along = axis[:, :, None] * axis[:, None]
    across = np.eye(3) - along

    def strain(amounts: dict[int, float], matrices: np.ndarray) -> np.ndarray:
        """Stretch some left or middle bones, and their mirror images; children ride along."""
        each = np.zeros((43, 3, 3))
        for joint, amount in amounts.items():
            each[joint] = amount * np.broadcast_to(matrices, (43, 3, 3))[joint]
            each[MIRROR_JOINTS[joint]] = each[joint] * np.outer(FLIP, FLIP)
        moved = np.zeros((43, 3))
        for joint, parent in enumerate(PARENTS[1:], 1):
            moved[joint] = moved[parent] + each[parent] @ (joints[joint] - joints[parent])
        local = np.einsum("jab,vjb->vja", each, points[:, None] - joints) + moved
        return np.einsum("vj,vja->va", weights, local)

    def share(*bones: int) -> np.ndarray:
        return weights[:, np.union1d(bones, MIRROR_JOINTS[list(bones)])].sum(1)

    def ramp(value: np.ndarray, start: float, end: float) -> np.ndarray:
        t = np.clip((value - start) / (end - start), 0, 1)
        return t * t * (3 - 2 * t)

    def field(dx: np.ndarray | float = 0, dy: np.ndarray | float = 0, dz: np.ndarray | float = 0) -> np.ndarray:
        return np.stack(np.broadcast_arrays(dx, dy, dz), 1)

    def soft(moved: np.ndarray, reach: float = 0.015) -> np.ndarray:
        blurred = diffuse(vertices, faces, moved[: len(vertices)], np.full(len(vertices), reach))
        return np.concatenate([blurred, moved[len(vertices) :]])

    normals = soft(igl.per_vertex_normals(vertices, faces), 0.012)
    normals = np.concatenate([normals / np.linalg.norm(normals, axis=1, keepdims=True), np.zeros((43, 3))])
    skin = np.arange(len(points)) < len(vertices)
    head, trunk = share(HEAD, J["Nose"]), share(*SPINE) * skin
    snout = head * ramp(x, 0.36, 0.41)
    crown = head + share(EAR, EAR + 1)
    skull = (crown + 0.5 * share(18)) * (1 - ramp(x, 0.36, 0.42))
    ahead = np.logaddexp(0, (x - 0.378) / 0.006) * 0.006  # metres in front of the stop
    ruff = ramp(z + 0.6 * x, 0.5, 0.66) * ramp(x + 0.65 * z, 0.8, 0.66) * ramp(z, 0.3, 0.42) * ramp(x, -0.1, 0.1)
    ear_across = np.outer(EAR_AXES[1], EAR_AXES[1])
    tail_along = weights[:, TAIL] @ np.array([0.3, 0.7, 1, 1.1, 1.1, 0.9, 0.5])
    hind_length = strain({25: 0.1, 26: 0.1, 27: 0.1}, along)
    fields = {
        "leg_length": strain({4: 0.06, 5: 0.17, 6: 0.12, 25: 0.08, 26: 0.13, 27: 0.13}, along),
        "leg_thickness": strain({4: 0.08, 5: 0.2, 6: 0.2, 25: 0.08, 26: 0.14, 27: 0.2}, across)
        + strain({7: 0.1, 28: 0.1}, np.eye(3)),
        "hind_length": hind_length,
        "thigh_length": strain({25: 0.12, 26: -0.12}, along),
        "body_length": strain({0: 0.12, 1: 0.12, 2: 0.05}, along),
        "girth": strain({0: 0.13, 1: 0.2, 2: 0.2, 15: 0.14, 16: 0.07}, np.diag([0, 1.0, 0]))
        + strain({3: 0.15, 4: 0.08, 25: 0.16}, np.diag([0, 1.0, 0])),
        "chest_depth": field(dz=-0.022 * trunk * ramp(z, 0.5, 0.3) * ramp(x, -0.25, 0)),
        "belly": field(0, 0.15 * y, -0.04 * ramp(z, 0.52, 0.36))
        * (skin * (trunk + 0.3 * share(25)) * np.exp(-(((x + 0.19) / 0.13) ** 2)))[:, None],
        "neck_length": strain(dict.fromkeys(NECK, 0.16), along),
        "neck_thickness": strain({15: 0.07, 16: 0.15, 17: 0.18, 18: 0.15}, across),
        "head_size": strain({18: 0.05, HEAD: 0.1, EAR: 0.1}, np.eye(3)),
        "skull": field(0, 0.14 * np.clip(y, -0.055, 0.055), 0.08 * np.clip(z - 0.68, 0, 0.06)) * skull[:, None],
        "muzzle": field(dx=0.21 * head * ahead, dz=-0.05 * head * ahead),
        "muzzle_depth": field(0, 0.2 * y, 0.1 * (z - 0.67)) * snout[:, None]
        + field(dz=-0.003 * head * skin * ramp(x, 0.41, 0.45) * ramp(z, 0.67, 0.645)),
        "ear_size": strain({EAR: 0.22}, along + 0.4 * ear_across),
        "ear_width": strain({EAR: 0.2}, ear_across),
        "tail_length": strain(dict.fromkeys(TAIL, 0.22), along),
        "coat_body": soft(
            normals * (0.011 * (trunk + share(3, 15, 16) + 0.5 * share(17) + 0.7 * share(4, 25)))[:, None]
        ),
        "coat_neck": soft(normals * (0.013 * ruff * (1 - share(EAR)))[:, None]),
        "coat_legs": normals
        * (0.005 * (share(4, 5, 25, 26) + 0.6 * share(6, 27)) * (1 + ramp(normals[:, 0], 0.3, -0.8)))[:, None],
        "coat_tail": normals * (0.01 * tail_along)[:, None],
    }

    # Long hair hangs, and ends in locks: each vertex's is a little longer or shorter, the same on both sides.
    locks = np.sin(9e3 * x + 7e3 * abs(y) + 5e3 * z)[:, None]
    outward, upward = normals * [1, 1, 0], normals[:, 2]
    hanging = ramp(upward, 0.5, -0.7)  # none on the back, and most underneath
    between_the_legs = ramp(x, -0.36, -0.24) * ramp(x, 0.2, 0.08)
    forechest = ramp(x, 0.1, 0.2) * ramp(z, 0.6, 0.46) * ramp(z, 0.28, 0.36) * share(*SPINE, 3, *NECK)
    back_of_thigh = share(25, 26) * ramp(normals[:, 0], 0.2, -0.7) * ramp(z, 0.52, 0.42)
    cheeks = (head + 0.7 * share(18)) * ramp(x, 0.375, 0.33) * (1 - share(EAR))
    jaw = snout * ramp(x, 0.462, 0.44)
    from_bone = np.einsum("vj,jab,vjb->va", weights[:, TAIL], across[TAIL], points[:, None] - joints[TAIL])
    radial = from_bone / (np.linalg.norm(from_bone, axis=1, keepdims=True) + 1e-3)
    plume = weights[:, TAIL] @ np.array([0.3, 0.8, 1.1, 1.25, 1.25, 1.05, 0.65])
    fields |= {
        "youth": sum(amount * fields[name] for name, amount in PUPPY.items())
        + strain({7: 0.05, 28: 0.05}, np.eye(3))
        + field(dz=0.003 * head * skin * ramp(z, 0.69, 0.73)),
        "loin_arch": field(dz=0.014 * share(*SPINE) * np.exp(-(((x + 0.17) / 0.11) ** 2))),
        "coat_skirt": soft((0.007 * outward + field(dz=-0.027 * hanging)) * (trunk * between_the_legs)[:, None])
        * (1 + 0.25 * locks),
        "coat_bib": soft((0.012 * outward + field(dz=-0.016 * hanging)) * forechest[:, None]) * (1 + 0.12 * locks),
        "coat_breeches": soft(back_of_thigh[:, None] * (0.008 * outward + [-0.009, 0, -0.006])) * (1 + 0.12 * locks),
        "coat_feet": outward * (0.0055 * (0.5 * share(5, 26) + share(6, 27) + 0.8 * share(7, 28)))[:, None],
        "coat_head": soft((0.008 * normals + field(dz=-0.004 * hanging)) * cheeks[:, None], 0.008),
        "coat_beard": soft((0.004 * normals * [0.3, 1, 1] + field(dz=-0.011 * hanging)) * jaw[:, None], 0.006)
        * (1 + 0.12 * locks),
        "coat_ears": soft(normals * (0.004 * share(EAR))[:, None], 0.005) + strain({EAR: 0.06}, along + ear_across),
        "coat_plume": soft((0.011 * radial + field(dz=-0.006 * ramp(radial[:, 2], 0.3, -0.8))) * plume[:, None], 0.006)
        * skin[:, None],
    }
    tilt = hind_length[[-43 + J["LeftToe"]], 2]
    for name, moved in fields.items():  # all four paws stay level
        if name != "hind_length":
            moved += hind_length * (moved[-43 + J["LeftFinger"], 2] - moved[-43 + J["LeftToe"], 2]) / tilt
    return fields


if __name__ == "__main__":
    shipped = Body.load()
    hound_vertices, hound_joints = np.split(source_hound(shipped), [N_VERTICES])
    made = control_fields(hound_vertices, shipped.faces, hound_joints, shipped.weights[:N_VERTICES])
    made = {name: moved - moved[N_VERTICES] for name, moved in made.items()}  # the root stays at the origin
    symmetric = {name: (made[name] + made[name][shipped.mirror] * FLIP) / 2 for name in ADDED_CONTROLS}
    save_arrays(ASSETS / "controls.npz", "controls", {name: moved.astype("f4") for name, moved in symmetric.items()})
