"""A dog for other programs: a rigged GLB, a posed OBJ, or the motion of its skeleton as BVH."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import END_SITES, JOINTS, MOVING, PARENTS, ROOT
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.motion.bvh import OUR_CHANNELS
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.report.figurine import Figurine
from rgbtdog_lib.report.gltf import TO_GLTF, glb
from rgbtdog_lib.store.errors import one_of
from rgbtdog_lib.store.files import atomic, write_text
from rgbtdog_lib.store.images import Picture, write_image


def _write_obj(path: Path, dog: Dog, atlas: Picture) -> None:
    """By hand, since mesh libraries split vertices at the atlas's seams, and `with_shapes` needs the topology."""
    material = path.with_suffix(".mtl")
    coat = path.with_name(f"{path.stem}_coat.png")
    lines = [f"mtllib {material.name}", "usemtl coat"]
    lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in dog.points()[:N_VERTICES]]
    lines += [f"vt {u:.6f} {1 - v:.6f}" for u, v in dog.body.uv.reshape(-1, 2)]
    corners = np.arange(dog.body.faces.size).reshape(-1, 3)
    for vertices, uvs in zip(dog.body.faces + 1, corners + 1):  # OBJ counts from 1
        lines.append("f " + " ".join(f"{vertex}/{uv}" for vertex, uv in zip(vertices, uvs)))
    write_image(coat, atlas)
    write_text(material, f"newmtl coat\nKd 1 1 1\nmap_Kd {coat.name}\n")
    write_text(path, "\n".join(lines) + "\n")


def _bvh_node(joint: int, offsets: np.ndarray) -> list[str]:
    offset = "OFFSET {:.4f} {:.4f} {:.4f}".format(*offsets[joint])
    if joint in END_SITES:
        return ["End Site", "{", f"  {offset}", "}"]
    channels = "CHANNELS 6 Xposition Yposition Zposition" if joint == ROOT else "CHANNELS 3"
    inside = [offset, " ".join([channels, *OUR_CHANNELS])]
    inside += [line for child in np.flatnonzero(joint == PARENTS).tolist() for line in _bvh_node(child, offsets)]
    return [f"{'ROOT' if joint == ROOT else 'JOINT'} {JOINTS[joint]}", "{", *(f"  {line}" for line in inside), "}"]


def _bvh(dogs: Sequence[Dog], fps: float) -> str:
    """In centimetres and glTF's axes, as animation programs expect."""
    joints = 100 * dogs[0].scale * dogs[0].body.shaped(dogs[0].shape)[N_VERTICES:, TO_GLTF]
    offsets = joints - joints[PARENTS]
    offsets[ROOT] = 0
    vectors = np.stack([np.vstack([dog.rotation, dog.pose[MOVING]]) for dog in dogs])[..., TO_GLTF]
    order = "".join(channel[0] for channel in OUR_CHANNELS)
    radians = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_euler(order).reshape(len(dogs), -1)
    places = joints[ROOT] + 100 * np.stack([dog.translation[TO_GLTF] for dog in dogs])
    values = np.hstack([places, np.degrees(np.unwrap(radians, axis=0))])
    lines = ["HIERARCHY", *_bvh_node(ROOT, offsets), "MOTION", f"Frames: {len(dogs)}", f"Frame Time: {1 / fps:.7f}"]
    return "\n".join([*lines, *(" ".join(f"{value:.3f}" for value in row) for row in values), ""])


def export(path: Path, figurine: Figurine, clip: Clip | None = None) -> None:
    """By the suffix: a GLB, a BVH, or an OBJ in the dog's own axes, with its .mtl and _coat.png beside it.

    The first two move through `clip`, or else through the figurine's own motion if it has one.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    one_of(f"{path}: suffix", suffix, (".glb", ".bvh") if clip else (".glb", ".obj", ".bvh"))
    if suffix == ".obj":
        _write_obj(path, figurine.dog, figurine.atlas)
        return
    clip = clip or figurine.motion
    if suffix == ".bvh":
        dogs = [clip.dog(frame, figurine.dog) for frame in range(len(clip))] if clip else [figurine.dog]
        write_text(path, _bvh(dogs, clip.fps if clip else 1.0))
        return
    with atomic(path) as temporary:
        temporary.write_bytes(glb(figurine, clip))
