"""Mix two coats, and walk along the principal components."""

from __future__ import annotations

from functools import cache

import numpy as np

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_coat
from rgbtdog_lib.render.renderer import portrait
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, choice, slider


def coat_explorer() -> Explorer:
    """The authored coat space, on a labrador."""
    space, dog = CoatSpace.authored(), Dog.of_breed("labrador")
    code = cache(lambda name: space.gamma(authored_coat(name)))

    def draw(mix: float, first: str, second: str, **extra: float) -> tuple[Picture, str]:
        gamma = (1 - mix) * code(first) + mix * code(second)
        gamma[: len(extra)] += list(extra.values())
        return portrait(dog, space.texture(gamma), size=440), f"γ = {np.round(gamma.astype(float), 1).tolist()}"

    components = {f"component_{k}": slider(-2.0, 2.0) for k in range(1, 5)}
    return Explorer(
        draw, mix=slider(0.0, 1.0, 0.3), first=choice(COATS, "tricolour"), second=choice(COATS, "spotted"), **components
    )
