"""A 3D dog to turn with the mouse. It is trimesh's three.js page, which needs neither a kernel nor a network."""

from __future__ import annotations

import html

import numpy as np
import trimesh
from IPython.display import HTML
from PIL import Image
from trimesh.viewer.notebook import scene_to_html

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.render.renderer import shading_normals
from rgbtdog_lib.report.gltf import TO_GLTF
from rgbtdog_lib.report.pictures import heading
from rgbtdog_lib.store.images import Picture

COAT_SIDE = 512  # pixels, which keeps a notebook small
AZIMUTH, ELEVATION, DISTANCE = 1.1, 0.2, 1.0  # radians round from ahead of the dog, and up; and times its diagonal


def turnable(dog: Dog, atlas: Picture, caption: str) -> HTML:
    """A dog in the world's frame, in the coat of this UV map."""
    points, corners = dog.points(), dog.body.faces.ravel()
    coat = Image.fromarray(atlas).resize((COAT_SIDE, COAT_SIDE))
    fur = trimesh.visual.material.PBRMaterial(baseColorTexture=coat, metallicFactor=0.0, roughnessFactor=0.9)
    mesh = trimesh.Trimesh(
        points[corners][:, TO_GLTF],
        np.arange(len(corners)).reshape(-1, 3),
        vertex_normals=shading_normals(points, dog.body)[corners][:, TO_GLTF],
        visual=trimesh.visual.TextureVisuals(dog.body.uv.reshape(-1, 2) * [1, -1] + [0, 1], fur),
        process=False,
    )
    mesh.apply_translation(-mesh.bounds.mean(0))
    scene = trimesh.Scene(mesh)
    scene.set_camera((-ELEVATION, heading(dog) + AZIMUTH, 0), DISTANCE * mesh.scale)
    page, text = html.escape(scene_to_html(scene)), html.escape(f"{caption} Drag to turn it, and scroll to zoom.")
    return HTML(
        f'<figure style="margin:0"><iframe class="rgbtdog-viewer" title="{text}" srcdoc="{page}"'
        ' sandbox="allow-scripts" style="width:100%;height:400px;border:0"></iframe>'
        f"<figcaption>{text}</figcaption></figure>"
    )
