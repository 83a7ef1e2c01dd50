"""A dog for other programs: a rigged GLB, or a posed OBJ."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.report.figurine import Figurine
from rgbtdog_lib.report.gltf import glb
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


def export(path: Path, figurine: Figurine, clip: Clip | None = None) -> None:
    """A GLB or, by the suffix, an OBJ in the dog's own axes, with its .mtl and _coat.png beside it."""
    path = Path(path)
    one_of(f"{path}: suffix", path.suffix.lower(), (".glb",) if clip else (".glb", ".obj"))
    if path.suffix.lower() == ".obj":
        _write_obj(path, figurine.dog, figurine.atlas)
        return
    with atomic(path) as temporary:
        temporary.write_bytes(glb(figurine, clip))
