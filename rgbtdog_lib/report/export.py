"""A dog for other programs: a rigged, textured and perhaps animated GLB, or a posed OBJ."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import JOINTS, PARENTS
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.coat.pca import authored_atlas
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.labels.writers import read_coco
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.render.camera import view
from rgbtdog_lib.render.raster import vertex_normals
from rgbtdog_lib.store.errors import InputError, log, one_of
from rgbtdog_lib.store.files import atomic, write_text
from rgbtdog_lib.store.images import Picture, read_photo, write_image

TO_GLTF = [1, 2, 0]  # glTF has +Y up and +Z forward: its x, y, z are our y, z, x


def on_floor(dog: Dog) -> Dog:
    """Above the origin, with its lowest point at z = 0."""
    dog = dog.but(translation=np.zeros(3))
    return dog.but(translation=[0, 0, -dog.points()[:, 2].min()])


def upright(dog: Dog) -> Dog:
    """A fitted dog in the world's frame, for a camera that was held level and looked down a little."""
    return on_floor(dog.moved(view(0, 0.25).inv()))


def breed_dog(name: str) -> tuple[Dog, Picture]:
    """An authored build at its breed's height, and a UV map of a coat that suits it."""
    return on_floor(Dog.of_breed(name).with_height(BREEDS[name].height)), authored_atlas(BREEDS[name].coat)


def fitted_dog(folder: Path, number: int | None = None) -> tuple[Dog, Picture]:
    """One dog of a folder that `fit` or `predict --fit` wrote, and a UV map of its own coat."""
    content = read_coco(folder)
    records = {record["id"]: record for record in content["annotations"] if "labels" in record}
    if not records or "images" not in content["info"]:
        raise InputError(f"{folder}: holds no fit; make one with `rgbtdog fit` or `rgbtdog predict --fit`")
    if number is not None and number not in records:
        raise InputError(
            f"{folder}: has no fitted dog {number}; its first are {', '.join(map(str, list(records)[:8]))}"
        )
    record = records[min(records) if number is None else number]
    if not record["accepted"]:
        log.warning("dog %d is a rejected fit, and is probably wrong: %s", record["id"], record["reason"])
    fit = fit_of(record)
    photo = read_photo(Path(content["info"]["images"]) / fit.labels.file_name)
    if photo.shape[:2] != (fit.camera.height, fit.camera.width):
        raise InputError(f"{fit.labels.file_name}: its size has changed since it was fitted")
    return upright(fit.dog), to_atlas(lift_coat(fit, photo), fit.dog.body)


def _quaternions(dogs: Sequence[Dog]) -> np.ndarray:
    """(frame, 43, 4) in glTF's axes, with no change of sign from frame to frame."""
    angles = np.stack([np.vstack([dog.rotation, dog.pose[1:]]) for dog in dogs])[..., TO_GLTF]
    turns = Rotation.from_rotvec(angles.reshape(-1, 3)).as_quat().reshape(len(dogs), 43, 4)
    turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(-1, keepdims=True) < 0, -1, 1), 0)
    return turns


def glb(dog: Dog, atlas: Picture, clip: Clip | None = None) -> bytes:
    """glTF 2.0 in one file: the dog in its pose, and moving through `clip` if there is one."""
    frames = [clip.dog(frame, dog) for frame in range(len(clip))] if clip else []
    body, rig, blob = dog.body, Rig.of(dog.body), bytearray()
    views: list[dict[str, Any]] = []
    accessors: list[dict[str, Any]] = []

    def add_bytes(data: bytes, **more: Any) -> int:
        views.append({"buffer": 0, "byteOffset": len(blob), "byteLength": len(data), **more})
        blob.extend(data + bytes(-len(data) % 4))
        return len(views) - 1

    def add(values: np.ndarray, **more: Any) -> int:
        whole = values.dtype.kind == "i"
        values = values.astype("<u2" if whole else "<f4").reshape(len(values), -1)
        kind = {1: "SCALAR", 16: "MAT4"}.get(values.shape[1], f"VEC{values.shape[1]}")
        entry = {"bufferView": add_bytes(values.tobytes(), **more), "componentType": 5123 if whole else 5126}
        accessors.append(
            entry | {"count": len(values), "type": kind, "min": values.min(0).tolist(), "max": values.max(0).tolist()}
        )
        return len(accessors) - 1

    # glTF has one UV for each vertex, so vertices on the atlas's seams are repeated.
    corners, indices = np.unique(
        np.column_stack([body.faces.ravel(), body.uv.reshape(-1, 2)]), axis=0, return_inverse=True
    )
    ids, rest = corners[:, 0].astype(int), dog.scale * body.shaped(dog.shape)[:, TO_GLTF]
    attributes = {
        "POSITION": rest[ids],
        "NORMAL": vertex_normals(np.ascontiguousarray(rest), body.faces)[ids],
        "TEXCOORD_0": corners[:, 1:],
        "JOINTS_0": rig.bones[ids] * (rig.weights[ids] > 0),
        "WEIGHTS_0": rig.weights[ids],
    }
    mesh = {"attributes": {k: add(v, target=34962) for k, v in attributes.items()}, "material": 0}
    joints, turns = rest[N_VERTICES:], _quaternions([dog, *frames])
    offsets, unbind = joints - joints[PARENTS], np.tile(np.eye(4), (43, 1, 1))
    offsets[0], unbind[:, 3, :3] = joints[0] + dog.translation[TO_GLTF], -joints  # matrices are column-major
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": offsets[j].tolist(), "rotation": turns[0, j].tolist()}
        for j, name in enumerate(JOINTS)
    ]
    for joint, parent in enumerate(PARENTS[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    picture = io.BytesIO()
    Image.fromarray(atlas).save(picture, "JPEG", quality=93)
    content = {
        "asset": {
            "version": "2.0",
            "generator": "RGBT-Dog",
            "copyright": "Mesh derived from dm_control's dog, Apache-2.0",
        },
        "scene": 0,
        "scenes": [{"nodes": [0, 43]}],
        "nodes": [*nodes, {"name": "Dog", "mesh": 0, "skin": 0}],
        "meshes": [{"primitives": [mesh | {"indices": add(indices.ravel(), target=34963)}]}],
        "skins": [{"joints": list(range(43)), "skeleton": 0, "inverseBindMatrices": add(unbind)}],
        "materials": [
            {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0, "roughnessFactor": 0.9}}
        ],
        "textures": [{"source": 0}],
        "images": [{"bufferView": add_bytes(picture.getvalue()), "mimeType": "image/jpeg"}],
    }
    if clip:
        tracks = [(0, "translation", joints[0] + np.stack([frame.translation[TO_GLTF] for frame in frames]))]
        tracks += [(joint, "rotation", turns[1:, joint]) for joint in np.unique(PARENTS[1:]).tolist()]
        times = add(np.arange(len(frames)) / clip.fps)
        channels = [{"sampler": i, "target": {"node": node, "path": path}} for i, (node, path, _) in enumerate(tracks)]
        content["animations"] = [
            {"channels": channels, "samplers": [{"input": times, "output": add(t[2])} for t in tracks]}
        ]
    text = json.dumps(
        content | {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(blob)}]}
    ).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(blob), b"BIN") + blob
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def export(path: Path, dog: Dog, atlas: Picture, clip: Clip | None = None) -> None:
    """A GLB or, by the suffix, an OBJ in the dog's own axes, with its .mtl and _coat.png beside it."""
    path = Path(path)
    one_of(f"{path}: suffix", path.suffix.lower(), (".glb",) if clip else (".glb", ".obj"))
    if path.suffix.lower() == ".glb":
        with atomic(path) as temporary:
            temporary.write_bytes(glb(dog, atlas, clip))
        return
    material, coat = path.with_suffix(".mtl"), path.with_name(f"{path.stem}_coat.png")
    lines = [f"mtllib {material.name}", "usemtl coat"]
    lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in dog.points()[:N_VERTICES]]
    lines += [f"vt {u:.6f} {1 - v:.6f}" for u, v in dog.body.uv.reshape(-1, 2)]
    lines += [
        "f " + " ".join(f"{v + 1}/{3 * f + k + 1}" for k, v in enumerate(face)) for f, face in enumerate(dog.body.faces)
    ]
    write_image(coat, atlas)
    write_text(material, f"newmtl coat\nKd 1 1 1\nmap_Kd {coat.name}\n")
    write_text(path, "\n".join(lines) + "\n")
