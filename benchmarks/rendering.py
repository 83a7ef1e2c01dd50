"""Milliseconds from posed vertices to a lit, textured picture with parts and depth in memory. Each renderer has
one thread, as it would in a worker. Mesa llvmpipe runs through moderngl, with the UV atlas."""

import os
import sys

import moderngl
import numpy as np
import torch
from timing import record, seconds

from rgbtdog_lib import Camera, Dog, authored_coat, framed, view
from rgbtdog_lib.coat.pca import authored_atlas
from rgbtdog_lib.render import p3d
from rgbtdog_lib.render.raster import vertex_normals
from rgbtdog_lib.render.renderer import Light, painted

VERTEX = """#version 330
in vec3 position, light, uv_part; uniform float zoom; out vec3 lit; out vec2 uv; out float z; flat out float part;
void main() {
    lit = light; uv = uv_part.xy; part = uv_part.z; z = position.z;
    gl_Position = vec4(2 * zoom * position.xy, position.z - 0.2, position.z);
}"""
FRAGMENT = """#version 330
in vec3 lit; in vec2 uv; in float z; flat in float part; uniform sampler2D coat;
layout(location=0) out vec4 colour; layout(location=1) out float depth;
void main() { colour = vec4(texture(coat, uv).rgb * lit, part / 255); depth = z; }"""

if not p3d.AVAILABLE:
    sys.exit(f"This benchmark needs {p3d.HOW_TO_GET}")
torch.set_num_threads(1)
os.environ["LP_NUM_THREADS"] = "0"
dog, coat, gl = (
    Dog.of_breed("labrador"),
    authored_coat("tricolour"),
    moderngl.create_context(standalone=True, backend="egl"),
)
body, program = dog.body, gl.program(vertex_shader=VERTEX, fragment_shader=FRAGMENT)
corners = np.column_stack([body.faces.ravel(), body.uv.reshape(-1, 2), np.repeat(body.parts, 3)])
corners, indices = np.unique(corners, axis=0, return_inverse=True)
ids, moving = corners[:, 0].astype(int), gl.buffer(reserve=24 * len(corners))
buffers = [(moving, "3f 3f", "position", "light"), (gl.buffer(corners[:, 1:].astype("f4").tobytes()), "3f", "uv_part")]
mesh = gl.vertex_array(program, buffers, gl.buffer(indices.astype("i4").tobytes()))
gl.texture((1024, 1024), 3, authored_atlas("tricolour").tobytes()).use()
gl.enable(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
gl.front_face, program["zoom"] = "cw", 2.0


def compare(size: int) -> dict[str, float]:
    camera = Camera.centred(size)
    points = framed(dog, camera, view(1.0, 0.2)).points()
    layers = [gl.texture((size, size), 4), gl.texture((size, size), 1, dtype="f4")]
    target = gl.framebuffer(layers, gl.depth_renderbuffer((size, size)))

    def ours() -> tuple:
        return painted(points, body, camera, coat, Light())

    def mesa() -> tuple:
        moving.write(np.hstack([points, Light().on(vertex_normals(points, body.faces))])[ids].astype("f4").tobytes())
        target.use()
        target.clear()
        mesh.render()
        return layers[0].read(), layers[1].read()

    parts = np.frombuffer(mesa()[0], np.uint8).reshape(size, size, 4)[..., 3]
    assert (parts != ours()[1]).mean() < 0.002
    tensors = (torch.tensor(points[None, :2426]).float(), torch.tensor(body.faces), torch.tensor(coat[None]))
    turns = [(seconds(ours), seconds(mesa)) for _ in range(25)]  # in turns, so that a slow spell falls on both
    times = {
        "ours": np.median(turns, 0)[0],
        "llvmpipe": np.median(turns, 0)[1],
        "PyTorch3D": seconds(lambda: p3d.picture(*tensors, camera), 1, False),
    }
    return {n: 1000 * t for n, t in times.items()} | {f"{n} / ours": times[n] / times["ours"] for n in list(times)[1:]}


record("rendering", __doc__, {f"{size} pixels": compare(size) for size in (128, 256, 512)})
