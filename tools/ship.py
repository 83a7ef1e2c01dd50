"""Ship the laptop run's networks, and draw the docs' pictures: python tools/ship.py DATA"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import numpy as np

from rgbtdog_lib import Body, Dog, authored_coat, portrait
from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.learned import learned_breeds
from rgbtdog_lib.coat.pca import COATS
from rgbtdog_lib.coat.vertices import furred
from rgbtdog_lib.motion.clip import showing
from rgbtdog_lib.report.pictures import film_strip, tiled, with_label
from rgbtdog_lib.store.files import ASSETS
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.runs import Run

ROOT = Path(__file__).parents[1]


def learned_sheet() -> np.ndarray:
    """Every learned breed in its own coat, over its name."""
    pictures = []
    for name, breed in sorted(learned_breeds().items()):
        picture = portrait(Dog.of_breed(name), furred(breed.colours, Body.load()), size=240)
        with_room = np.pad(picture, [(4, 26), (0, 0), (0, 0)], constant_values=255)
        pictures.append(with_label(with_room, name, (4, len(picture) + 6)))
    return tiled(pictures, 8)


if __name__ == "__main__":
    run = Run.start("laptop", sys.argv[1], ROOT)
    for name, trained in {
        "head": "our head, Mixed (rich recipe)",
        "hourglass": "hourglass, Mixed (rich recipe)",
    }.items():
        shutil.copyfile(run.need("networks")[trained][0], ASSETS / f"network_{name}.npz")
    clips = [clip for split in run.need("clips").values() for clip in split]
    breeds = [portrait(Dog.of_breed(name), authored_coat(breed.coat, 8), size=400) for name, breed in BREEDS.items()]
    coats = [portrait(Dog.of_breed("labrador"), authored_coat(name, 8), size=400) for name in COATS]
    poses = []
    for motion in ("walk", "run", "jump", "sit", "lie"):
        clip, frames = showing(clips, motion, 4)
        for name in ("labrador", "greyhound", "corgi"):
            dogs = [clip.dog(frame, Dog.of_breed(name)) for frame in frames]
            poses += film_strip(dogs, authored_coat(BREEDS[name].coat), 200)
    write_image(ROOT / "docs/images/learned_breeds.jpg", learned_sheet(), 88)
    for name, picture in {"breeds": tiled(breeds, 4), "coats": tiled(coats, 4), "poses": tiled(poses, 12)}.items():
        write_image(ROOT / "docs/images" / f"{name}.jpg", picture, 90)
