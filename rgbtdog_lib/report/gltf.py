"""A rigged, textured and perhaps animated dog as glTF 2.0, in one GLB file."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import JOINTS, MOVING, N_JOINTS, PARENTS, ROOT
from rgbtdog_lib.body.template import N_VERTICES, Body, Points
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.render.renderer import shading_normals
from rgbtdog_lib.report.figurine import Figurine, Viewpoint
from rgbtdog_lib.store.images import jpeg

Json = dict[str, Any]

TO_GLTF = [1, 2, 0]  # glTF has +Y up and +Z forward: its x, y, z are our y, z, x
UNSIGNED_SHORT, FLOAT, VERTEX_BUFFER, INDEX_BUFFER = 5123, 5126, 34962, 34963  # OpenGL's numbers, which glTF keeps
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}  # by the numbers in a row
FUR = {"baseColorTexture": {"index": 0}, "metallicFactor": 0, "roughnessFactor": 0.9}


def _padded(data: bytes, fill: bytes) -> bytes:
    return data + fill * (-len(data) % 4)


class _Buffer:
    """The file's binary part, and the JSON that says what lies where in it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[Json] = []
        self.accessors: list[Json] = []

    def add_bytes(self, data: bytes, **more: Any) -> int:
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data), **more})
        self.data += _padded(data, b"\0")
        return len(self.views) - 1

    def add(self, rows: np.ndarray, **more: Any) -> int:
        is_whole = rows.dtype.kind == "i"
        rows = rows.astype("<u2" if is_whole else "<f4").reshape(len(rows), -1)
        accessor = {
            "bufferView": self.add_bytes(rows.tobytes(), **more),
            "componentType": UNSIGNED_SHORT if is_whole else FLOAT,
            "count": len(rows),
            "type": TYPES[rows.shape[1]],
            "min": rows.min(0).tolist(),
            "max": rows.max(0).tolist(),
        }
        self.accessors.append(accessor)
        return len(self.accessors) - 1

    def file(self, content: Json) -> bytes:
        """A header, and then two chunks that each start with their length and name."""
        content |= {"accessors": self.accessors, "bufferViews": self.views, "buffers": [{"byteLength": len(self.data)}]}
        parts = {b"JSON": _padded(json.dumps(content).encode(), b" "), b"BIN": bytes(self.data)}
        chunks = b"".join(struct.pack("<I4s", len(part), name) + part for name, part in parts.items())
        header = struct.Struct("<4sII")
        return header.pack(b"glTF", 2, header.size + len(chunks)) + chunks


def _quaternions(dogs: Sequence[Dog]) -> Float[np.ndarray, "frame 43 4"]:
    """In glTF's axes. q and -q are one rotation, and players take the long way between them, so signs are kept."""
    angles = np.stack([np.vstack([dog.rotation, dog.pose[1:]]) for dog in dogs])[..., TO_GLTF]
    turns = Rotation.from_rotvec(angles.reshape(-1, 3)).as_quat().reshape(len(dogs), N_JOINTS, 4)
    flips = (turns[1:] * turns[:-1]).sum(-1, keepdims=True) < 0
    turns[1:] *= np.cumprod(np.where(flips, -1, 1), 0)
    return turns


def _mesh(buffer: _Buffer, body: Body, rest: Points) -> Json:
    """glTF has one UV for each vertex, so vertices on the atlas's seams are repeated."""
    corners = np.column_stack([body.faces.ravel(), body.uv.reshape(-1, 2)])
    corners, indices = np.unique(corners, axis=0, return_inverse=True)
    ids, rig = corners[:, 0].astype(int), Rig.of(body)
    attributes = {
        "POSITION": rest[ids],
        "NORMAL": shading_normals(np.ascontiguousarray(rest), body)[ids],
        "TEXCOORD_0": corners[:, 1:],
        "JOINTS_0": rig.bones[ids] * (rig.weights[ids] > 0),
        "WEIGHTS_0": rig.weights[ids],
    }
    added = {name: buffer.add(rows, target=VERTEX_BUFFER) for name, rows in attributes.items()}
    primitive = {"attributes": added, "indices": buffer.add(indices.ravel(), target=INDEX_BUFFER), "material": 0}
    return {"primitives": [primitive]}


def _bones(dog: Dog, joints: Float[np.ndarray, "43 3"]) -> list[Json]:
    """A node for each joint, in the dog's pose."""
    offsets = joints - joints[PARENTS]
    offsets[ROOT] = joints[ROOT] + dog.translation[TO_GLTF]
    nodes: list[Json] = [
        {"name": name, "translation": offset.tolist(), "rotation": turn.tolist()}
        for name, offset, turn in zip(JOINTS, offsets, _quaternions([dog])[0])
    ]
    for joint, parent in enumerate(PARENTS[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    return nodes


def _skin(buffer: _Buffer, joints: Float[np.ndarray, "43 3"]) -> Json:
    unbind = np.tile(np.eye(4), (N_JOINTS, 1, 1))
    unbind[:, 3, :3] = -joints  # matrices are column-major
    return {"joints": list(range(N_JOINTS)), "skeleton": ROOT, "inverseBindMatrices": buffer.add(unbind)}


def _animation(buffer: _Buffer, frames: Sequence[Dog], fps: float, root: Float[np.ndarray, "3"]) -> Json:
    turns = _quaternions(frames)
    tracks = {(ROOT, "translation"): root + np.stack([frame.translation[TO_GLTF] for frame in frames])}
    tracks |= {(joint, "rotation"): turns[:, joint] for joint in [ROOT, *MOVING.tolist()]}
    times = buffer.add(np.arange(len(frames)) / fps)
    return {
        "channels": [{"sampler": at, "target": {"node": node, "path": path}} for at, (node, path) in enumerate(tracks)],
        "samplers": [{"input": times, "output": buffer.add(rows)} for rows in tracks.values()],
    }


def _camera(viewpoint: Viewpoint) -> tuple[Json, Json]:
    """Its lens and its node. glTF's cameras look along their -z with y up, and ours along z with y down."""
    camera, turn, position = viewpoint
    angle = 2 * np.arctan(camera.height / 2 / camera.focal)
    lens = {
        "type": "perspective",
        "perspective": {"yfov": angle, "aspectRatio": camera.width / camera.height, "znear": 0.01},
    }
    rotation = Rotation.from_matrix(turn.as_matrix()[TO_GLTF] * [1, -1, -1]).as_quat()
    return lens, {
        "name": "Photo",
        "camera": 0,
        "translation": position[TO_GLTF].tolist(),
        "rotation": rotation.tolist(),
    }


def glb(figurine: Figurine, clip: Clip | None = None) -> bytes:
    """The dog in its pose, in metres, with its photo's camera; or moving through `clip`, if there is one."""
    dog, buffer = figurine.dog, _Buffer()
    rest = dog.scale * dog.body.shaped(dog.shape)[:, TO_GLTF]
    joints = rest[N_VERTICES:]
    nodes = [*_bones(dog, joints), {"name": "Dog", "mesh": 0, "skin": 0}]
    credit = "Mesh derived from dm_control's dog, Apache-2.0"
    credit += "; with a build or coat learned from Stanford Dogs, for non-commercial use" * figurine.from_photos
    content: Json = {
        "asset": {"version": "2.0", "generator": "RGBT-Dog", "copyright": credit},
        "scene": 0,
        "scenes": [{"nodes": [ROOT, len(nodes) - 1]}],
        "nodes": nodes,
        "meshes": [_mesh(buffer, dog.body, rest)],
        "skins": [_skin(buffer, joints)],
        "materials": [{"pbrMetallicRoughness": FUR}],
        "textures": [{"source": 0}],
        "images": [{"bufferView": buffer.add_bytes(jpeg(figurine.atlas)), "mimeType": "image/jpeg"}],
    }
    if clip:
        frames = [clip.dog(frame, dog) for frame in range(len(clip))]
        content["animations"] = [_animation(buffer, frames, clip.fps, joints[ROOT])]
    elif figurine.viewpoint:
        lens, node = _camera(figurine.viewpoint)
        content["cameras"] = [lens]
        content["scenes"][0]["nodes"].append(len(nodes))
        nodes.append(node)
    return buffer.file(content)
