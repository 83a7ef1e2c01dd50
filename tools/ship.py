"""Draw the docs' pictures: python tools/ship.py DATA"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from rgbtdog_lib import Body, Dog, authored_coat, portrait
from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.learned import learned_breeds
from rgbtdog_lib.coat.pca import COATS
from rgbtdog_lib.coat.vertices import furred
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.motion.clip import showing
from rgbtdog_lib.motion.gait import stride_time
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.report.pictures import film_strip, on_stage, tiled, with_label
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.sources import captured_dogs

ROOT = Path(__file__).parents[1]
TROTTERS = ("basset", "whippet", "bernese_mountain_dog", "boston_bull", "doberman", "samoyed", "beagle", "irish_setter")


def learned_sheet() -> np.ndarray:
    """Every learned breed in its own coat, over its name."""
    pictures = []
    for name, breed in sorted(learned_breeds().items()):
        picture = portrait(Dog.of_breed(name), furred(breed.colours, Body.load()), size=240)
        with_room = np.pad(picture, [(4, 26), (0, 0), (0, 0)], constant_values=255)
        pictures.append(with_label(with_room, name, (4, len(picture) + 6)))
    return tiled(pictures, 8)


def trotting(path: Path) -> None:
    """An animation of some learned breeds, through one stride of an authored trot."""
    trot = authored_clip("trot")
    times = np.arange(len(trot)) / trot.fps
    stride = round(stride_time(trot.joints, times, 0.5) * trot.fps)
    dogs = {name: (Dog.of_breed(name), furred(learned_breeds()[name].colours, Body.load())) for name in TROTTERS}
    frames = []
    for frame in range(stride):
        pictures = [
            with_label(on_stage(trot.dog(frame, dog), coat, 1.3, 300, steady=True)[40:240], name.replace("_", " "))
            for name, (dog, coat) in dogs.items()
        ]
        frames.append(Image.fromarray(tiled(pictures, 4)))
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=round(1500 / trot.fps), loop=0, quality=80)


if __name__ == "__main__":
    clips, _ = retarget_all(captured_dogs(Path(sys.argv[1])), Body.load(), 1)
    trotting(ROOT / "docs/images/trotting.webp")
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
