"""CPU seconds a photo, on one core each, for four StanfordExtra test photos. Every solver gets the same eight
starts, and the reference stops each stage as soon as it converges. A whole fit on PyTorch3D takes over half an hour,
so that row is projected: the reference is run with silhouettes of 64 pixels, a quarter of its usual work, and its
time is raised by what PyTorch3D takes over our renderer on four of that fit's meshes, for each silhouette drawn."""

import sys
import time

import pandas as pd
import torch
from timing import record

from rgbtdog_lib import Settings, fit_dog
from rgbtdog_lib.fit.reference import EDGES, SCHEDULE
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.render import differentiable, p3d
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.report.pictures import evenly
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.sources import data_folder

SMALL, MESHES = 64, 4


def measure(task: tuple) -> dict[str, float]:
    dog, settings = task
    torch.set_num_threads(1)
    fit_dog(dog)
    fit_dog(dog, Settings(solver="reference", starts=1, off=("silhouette",)))  # loads the compiled code
    start = time.process_time()
    fit = fit_dog(dog, settings)
    return {"CPU seconds": time.process_time() - start, "PCK": fit.pck, "IoU": fit.iou}


def projected(task: tuple) -> dict[str, float]:
    dog, _ = task
    drawn = []

    def noted(guess):
        if SCHEDULE["silhouette"][guess.stage]:
            drawn.append((guess.mesh.vertices.detach(), guess.camera, guess.stage))
        return 0

    def seconds(renderer, vertices, camera, stage):
        camera, faces = Window.around(dog.extent, SMALL).camera(camera), torch.tensor(Settings().body.faces)
        sigma = (EDGES[stage] / (SMALL / 2)) ** 2
        start = time.process_time()
        renderer.soft_silhouette(vertices.clone().requires_grad_(), faces, camera, sigma).sum().backward()
        return time.process_time() - start

    row = measure((dog, Settings(solver="reference", silhouette_size=SMALL, terms=(noted,))))
    extra = sum(seconds(p3d, *each) - seconds(differentiable, *each) for each in evenly(drawn, MESHES)) / MESHES
    return row | {"CPU seconds": row["CPU seconds"] + extra * len(drawn)}


if __name__ == "__main__":
    data = data_folder()
    if data is None or not p3d.AVAILABLE:
        sys.exit(f"This benchmark needs DATA, and {p3d.HOW_TO_GET}")
    photos, rows = Collection(data / "photos"), {}
    dogs = [dog for dog in photos.stanford() if photos.split_of(dog.file_name) == "test"][::3]
    for name, off in (("keypoints", ("silhouette",)), ("keypoints and silhouette", ())):
        solvers = {"fast": (measure, Settings(off=off)), "reference": (measure, Settings(solver="reference", off=off))}
        if not off:
            solvers["reference on PyTorch3D (projected)"] = projected, None
        for solver, (timed, settings) in solvers.items():
            row = pd.DataFrame(mapped(timed, [(dog, settings) for dog in dogs], name)).mean().to_dict()
            rows[f"{solver}, {name}"] = row
            row["times the fast one"] = row["CPU seconds"] / rows[f"fast, {name}"]["CPU seconds"]
    record("fitting", __doc__, rows)
