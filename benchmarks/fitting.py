"""CPU seconds a photo, on one core each, for two StanfordExtra test photos. Every solver gets the same eight
starts, and the reference stops each stage as soon as it converges. On PyTorch3D its silhouette is 64 pixels on a
side, a quarter of the work of the 128 that it has on our renderer."""

import sys
import time

import pandas as pd
import torch
from timing import record

from rgbtdog_lib import Settings, fit_dog
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.render import p3d
from rgbtdog_lib.store.parallel import mapped
from rgbtdog_lib.store.sources import data_folder


def measure(task: tuple) -> dict[str, float]:
    dog, settings = task
    torch.set_num_threads(1)
    fit_dog(dog)
    fit_dog(dog, Settings(solver="reference", starts=1, silhouette_size=16))  # loads the compiled code
    start = time.process_time()
    fit = fit_dog(dog, settings)
    return {"CPU seconds": time.process_time() - start, "PCK": fit.pck, "IoU": fit.iou}


if __name__ == "__main__":
    data = data_folder()
    if data is None or not p3d.AVAILABLE:
        sys.exit(f"This benchmark needs DATA, and {p3d.HOW_TO_GET}")
    photos, rows = Collection(data / "photos"), {}
    dogs = [dog for dog in photos.stanford() if photos.split_of(dog.file_name) == "test"][::6]
    for name, off in (("keypoints", ("silhouette",)), ("keypoints and silhouette", ())):
        solvers = {"fast": Settings(off=off), "reference": Settings(solver="reference", off=off)}
        if not off:
            solvers["reference on PyTorch3D"] = Settings(solver="reference", renderer="pytorch3d", silhouette_size=64)
        for solver, settings in solvers.items():
            row = pd.DataFrame(mapped(measure, [(dog, settings) for dog in dogs], name)).mean().to_dict()
            rows[f"{solver}, {name}"] = row
            row["times the fast one"] = row["CPU seconds"] / rows[f"fast, {name}"]["CPU seconds"]
    record("fitting", __doc__, rows)
