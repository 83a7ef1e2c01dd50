"""Milliseconds for one dog's picture and its gradient, on one thread: the soft silhouette by the vertices, and the
colours by the vertices and the texture. PyTorch3D is given only the faces that look at the camera, which halves its
work; ours draws them all."""

import sys
from functools import partial

import numpy as np
import torch
from timing import record, seconds

from rgbtdog_lib import Camera, Dog, authored_coat, framed, view
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.render import differentiable, p3d

if not p3d.AVAILABLE:
    sys.exit(f"This benchmark needs {p3d.HOW_TO_GET}")
torch.set_num_threads(1)
dog, coat, rows = Dog.of_breed("labrador"), authored_coat("tricolour"), {}


def there_and_back(draw: partial) -> None:
    draw().square().sum().backward()


for size in (128, 256):
    camera = Camera.centred(size)
    points = framed(dog, camera, view(1.0, 0.2)).points()[:N_VERTICES]
    a, b, c = points[dog.body.faces].swapaxes(0, 1)
    front = (np.cross(b - a, c - a) * a).sum(1) < 0
    times: dict[str, dict[str, float]] = {"silhouette": {}, "colours": {}}
    for name, backend, kept, repeats in (("ours", differentiable, slice(None), 21), ("PyTorch3D", p3d, front, 1)):
        mesh = torch.tensor(points).float()[None].requires_grad_(), torch.tensor(dog.body.faces[kept])
        textures = torch.tensor(coat[None, kept], requires_grad=True)
        draws = partial(backend.soft_silhouette, *mesh, camera), partial(backend.picture, *mesh, textures, camera)
        for what, draw in zip(times, draws):
            times[what][name] = 1000 * seconds(partial(there_and_back, draw), repeats, warm=size == 128)
    for what, row in times.items():
        rows[f"{what}, {size} pixels"] = row | {"PyTorch3D / ours": row["PyTorch3D"] / row["ours"]}
record("gradients", __doc__, rows)
