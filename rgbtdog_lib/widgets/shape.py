"""Shape, pose and orbit."""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.body.breeds import BREEDS, EAR_CARRIAGE, carriage
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.learned import learned_breeds
from rgbtdog_lib.body.skeleton import NECK_AND_HEAD, TAIL, YAW
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.coat.vertices import furred
from rgbtdog_lib.render.renderer import portrait
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, choice, slider

_DRAGGED = (
    "leg_length",
    "girth",
    "chest_depth",
    "muzzle",
    "skull",
    "ear_size",
    "tail_length",
    "coat_body",
    "coat_legs",
    "coat_skirt",
    "coat_plume",
    "youth",
)


def shape_explorer() -> Explorer:
    """An authored or a learned breed, with some of the named controls added to it."""

    def draw(orbit: float, breed: str, ears: str, look: float, wag: float, **controls: float) -> tuple[Picture, str]:
        dog = Dog.of_breed(breed)
        pose = dog.pose.copy() if ears == "the breed's" else carriage(ears)
        pose[TAIL] = dog.pose[TAIL]
        pose[TAIL, YAW] += wag / len(TAIL)
        pose[NECK_AND_HEAD, YAW] = look / len(NECK_AND_HEAD)
        dog = dog.but(shape=dog.shape + dog.body.shape(None, **controls), pose=pose)
        if breed in BREEDS:
            coat, line = authored_coat(BREEDS[breed].coat), f"An authored {breed} build."
        else:
            coat, line = furred(learned_breeds()[breed].colours, dog.body), f"A {breed}, learned from photos."
        return portrait(dog, coat, np.radians(orbit), size=440), line

    return Explorer(
        draw,
        orbit=slider(-180, 180, 60),
        breed=choice([*BREEDS, *sorted(learned_breeds())], "labrador"),
        ears=choice(["the breed's", *EAR_CARRIAGE]),
        look=slider(-2.0, 2.0),
        wag=slider(-2.0, 2.0),
        **{name: slider(-1.0 if name.startswith("coat") else -2.0, 2.0) for name in _DRAGGED},
    )
