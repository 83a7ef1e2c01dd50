"""Milliseconds for each public function on an input of the usual size, and on one ten times as large."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from timing import record, seconds

from rgbtdog_lib import (
    CoatSpace,
    Dog,
    DogModel,
    LiveSet,
    PosePrior,
    StoredSet,
    authored_coat,
    fit_dog,
    portrait,
    read_clip,
    read_labels,
)
from rgbtdog_lib.datasets.pgt import pgt_parts
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.datasets.synth import Plan, write_synth
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.masks import encode_mask
from rgbtdog_lib.learn.detector import find_dogs
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import predict
from rgbtdog_lib.report.figurine import breed_figurine
from rgbtdog_lib.report.gltf import glb
from rgbtdog_lib.store.images import read_photo
from rgbtdog_lib.store.sources import data_folder

data = data_folder() or sys.exit("This benchmark needs DATA")
stanford, bvh = data / "photos/stanford_extra", data / "mocap/mann/D1_004_KAN01_001.bvh"
entries = json.loads((stanford / "StanfordExtra_sample.json").read_text())
dog = read_labels(stanford / "StanfordExtra_sample.json", stanford / "sample_imgs")[-1]
model, prior, head, coat, sources = DogModel(), PosePrior.shipped(), load_network(), authored_coat("merle"), Sources()


def tasks(times: int, out: Path) -> dict:
    (out / "labels.json").write_text(json.dumps(entries * 70 * times))
    top, rest = bvh.read_text().split("Frames:")
    _, pace, *frames = rest.strip().splitlines()
    there_and_back = (frames[:500] + frames[499::-1]) * times
    (out / "clip.bvh").write_text("\n".join([f"{top}Frames: {len(there_and_back)}", pace, *there_and_back]))
    write_synth(Plan(300 * times, size=32), out=out / "synth")
    size = tuple(int(side * (2e6 * times / np.prod(dog.size)) ** 0.5) for side in dog.size)
    Image.open(stanford / "sample_imgs" / dog.file_name).resize(size).save(out / "photo.jpg")
    mask = encode_mask(np.array(Image.fromarray(dog.mask).resize(size)))
    photo = read_photo(out / "photo.jpg")
    labels = dog.but(photo=out / "photo.jpg", xy=dog.xy * size / dog.size, size=size, segmentation=mask)
    fit, clip, side = fit_dog(labels), read_clip(out / "clip.bvh"), int(256 * times**0.5)
    unmasked = Fit(labels.but(segmentation=None, box=labels.extent), fit.camera, fit.steps)
    return {
        "DogModel, 100 dogs": partial(model, beta=torch.zeros(100 * times, 10)),
        "PosePrior.decode, 100 codes": lambda: [prior.decode(np.ones(40)) for _ in range(100 * times)],
        "CoatSpace.of, 12 coats": lambda: CoatSpace.of([coat * shade for shade in np.linspace(0.5, 1, 12 * times)]),
        "portrait, 256 pixels wide": partial(portrait, Dog(), coat, size=side),
        "LiveSet, one sample of 256 pixels": lambda: LiveSet(1, sources, size=side)[0],
        "StoredSet, 300 samples": partial(StoredSet, out / "synth"),
        "read_labels, 1,260 dogs": partial(read_labels, out / "labels.json", stanford),
        "read_clip, 1,000 frames": partial(read_clip, out / "clip.bvh"),
        "glb, 1,000 frames": partial(glb, breed_figurine("corgi"), clip),
        "read_photo, 2 megapixels": partial(read_photo, out / "photo.jpg"),
        "fit_dog, 2 megapixels": lambda: fit_dog(labels.but()),
        "lift_coat, 2 megapixels": partial(lift_coat, fit, photo),
        "pgt_parts, 2 megapixels": partial(pgt_parts, unmasked),
        "find_dogs, 2 megapixels": partial(find_dogs, photo),
        "predict, 2 megapixels": partial(predict, [head], photo, labels.extent),
    }


rows: dict[str, dict[str, float]] = {}
for column, times in (("usual", 1), ("ten times", 10)):
    with TemporaryDirectory() as folder:
        for name, task in tasks(times, Path(folder)).items():
            rows.setdefault(name, {})[column] = 1000 * seconds(task, 3, warm=times == 1)
record("scaling", __doc__, {name: row | {"ratio": row["ten times"] / row["usual"]} for name, row in rows.items()})
