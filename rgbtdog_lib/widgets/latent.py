"""Walk through the prior's latent space."""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.skeleton import MOVING
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.motion.prior import LATENTS, PosePrior
from rgbtdog_lib.render.renderer import portrait
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider


def latent_explorer(prior: PosePrior) -> Explorer:
    """A slider for each of the six latents that move the most."""
    dog = Dog.of_breed("labrador")
    _, slope = prior.angles(np.zeros(LATENTS), slope=True)
    strongest = np.argsort(-np.linalg.norm(slope, axis=0))[:6]

    def draw(sample: int, **amounts: float) -> tuple[Picture, str]:
        z = np.random.default_rng(sample).normal(size=LATENTS) * (sample > 0)
        z[strongest] += list(amounts.values())
        picture = portrait(dog.but(pose=prior.decode(z)), authored_coat("yellow"), size=420)
        line = f"{LATENTS} numbers of length {np.linalg.norm(z):.1f} set {3 * len(MOVING)} angles. Sample 0 is z = 0."
        return picture, line

    return Explorer(draw, sample=slider(0, 50), **{f"z{k}": slider(-3.0, 3.0) for k in strongest})
