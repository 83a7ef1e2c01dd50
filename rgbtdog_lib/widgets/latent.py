"""Walk through the prior's latent space."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import JOINTS, MOVING
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.labels.regions import REGIONS, region_of
from rgbtdog_lib.motion.prior import LATENTS, PosePrior
from rgbtdog_lib.render.renderer import portrait
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider

WAYS = (("back", "forward"), ("right", "left"), ("down", "up"))  # along the dog's X, Y and Z


def _name(dog: Dog, prior: PosePrior, latent: int, taken: Container[str]) -> str:
    """The region that a latent moves farthest and which way, such as `tail up`; or the next, if that is `taken`."""
    below, above = (dog.but(pose=prior.decode(sign * np.eye(LATENTS)[latent])).joints() for sign in (-1, 1))
    regions, moves = np.array(list(map(region_of, JOINTS))), {}
    for region in REGIONS:
        for ways, metres in zip(WAYS, (above - below)[regions == region].mean(0)):
            moves[f"{region} {ways[int(metres > 0)]}"] = abs(metres)
    return max((name for name in moves if name not in taken), key=moves.__getitem__)


def latent_explorer(prior: PosePrior) -> Explorer:
    """A slider for each of the six latents that move the most, named by what each moves."""
    dog = Dog.of_breed("labrador")
    _, slope = prior.angles(np.zeros(LATENTS), slope=True)
    strongest = np.argsort(-np.linalg.norm(slope, axis=0))[:6]
    sliders: dict[str, Any] = {}
    for latent in strongest:
        sliders[_name(dog, prior, latent, sliders)] = slider(-3.0, 3.0)

    def draw(sample: int, **amounts: float) -> tuple[Picture, str]:
        z = np.random.default_rng(sample).normal(size=LATENTS) * (sample > 0)
        z[strongest] += list(amounts.values())
        picture = portrait(dog.but(pose=prior.decode(z)), authored_coat("yellow"), size=420)
        line = f"{LATENTS} numbers of length {np.linalg.norm(z):.1f} set {3 * len(MOVING)} angles. Sample 0 is z = 0."
        return picture, line

    return Explorer(draw, sample=slider(0, 50), **sliders)
